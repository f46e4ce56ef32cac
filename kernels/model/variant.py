"""A variant is a family with a value for each of its parameters. Records hold it as text."""

from collections.abc import Mapping
from types import SimpleNamespace
from typing import NamedTuple, Self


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
            if not (value.isascii() and value.isdigit() and len(value) < 10):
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
