"""A variant is a family with a value for each of its parameters. Records hold it as text."""

import re
from collections.abc import Mapping
from types import SimpleNamespace
from typing import NamedTuple, Self

_VALUE = re.compile("[0-9]{1,9}")
_TEXT = re.compile(rf"\w+(?: \w+={_VALUE.pattern})*")


class Variant(NamedTuple):
    family: str
    settings: tuple[tuple[str, int], ...]

    def __str__(self) -> str:
        return " ".join([self.family, *(f"{name}={value}" for name, value in self.settings)])

    @classmethod
    def of(cls, family: str, parameters: Mapping[str, int]) -> Self:
        return cls(family, tuple(sorted(parameters.items())))

    @classmethod
    def parse(cls, text: str) -> Self:
        """The inverse of `str`. Raises ValueError unless every parameter is a whole number."""
        family, *words = text.split(" ")
        parameters = {}
        for word in words:
            name, _, value = word.partition("=")
            if not _VALUE.fullmatch(value):
                raise ValueError(f"parameter {name[:40]!r} is {value[:40]!r}, not a whole number")
            parameters[name] = int(value)
        return cls.of(family, parameters)

    @property
    def parameters(self) -> dict[str, int]:
        return dict(self.settings)

    @property
    def values(self) -> SimpleNamespace:
        return SimpleNamespace(**self.parameters)


def family_of(variant: str) -> str:
    return variant.partition(" ")[0]


def in_order(text: str) -> str | None:
    """What `str` gives for that variant, without the cost of making one. None for text that is no variant."""
    if not _TEXT.fullmatch(text):
        return None
    # A tab sorts before any letter of a name, as its end does.
    family, *settings = text.replace("=", "\t").split(" ")
    return " ".join([family, *sorted(settings)]).replace("\t", "=")
