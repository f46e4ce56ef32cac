"""The details of a case that is a user's kernel at one size: enough to show it, and nothing to run."""

import math
from functools import lru_cache
from typing import NamedTuple, Self

from tuitune.engine import codec
from tuitune.engine.store.records import Case

LIBRARY = "own"


class Details(NamedTuple):
    names: tuple[str, ...]  # of its sizes
    shape: tuple[int, ...]
    default: str  # a variant
    checked: str
    form: str  # always empty, but to the first release a case without one is damage

    @classmethod
    def of(cls, size: dict[str, int], default: str, checked: str) -> Self:
        return cls(tuple(size), tuple(size.values()), default, checked, form="")

    @property
    def size(self) -> dict[str, int]:
        return dict(zip(self.names, self.shape, strict=False))


def row_of(name: str) -> str:
    """With brackets, so that a kernel called gemm is not taken for the routine."""
    return f"{name}()"


def name_of(row: str) -> str:
    return row.removesuffix("()")


def key_of(name: str, size: dict[str, int]) -> str:
    return f"{name}({format_size(size)})"


def format_size(size: dict[str, int]) -> str:
    return ", ".join(f"{name}={number}" for name, number in size.items())


def remoteness(size: dict[str, int], other: dict[str, int]) -> float:
    """In doublings."""
    if size.keys() != other.keys():
        return math.inf
    return math.hypot(*(math.log2(size[name] / other[name]) for name in size))


def details_of(case: Case) -> Details:
    """Details that make no sense have no default."""
    return _unpacked(case.details)


@lru_cache(maxsize=1024)
def _unpacked(details: bytes) -> Details:
    try:
        found = codec.from_plain(Details, codec.unpack(details))
        if all(number > 0 for number in found.shape):
            return found
    except codec.Malformed:
        pass
    return Details.of({}, "", "")
