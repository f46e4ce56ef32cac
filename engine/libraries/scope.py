"""Which of a library's cases the user asks for. Each kind of library has a kind of scope."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from tuitune.kernels.model.device import Device


class Field(NamedTuple):
    """One line of the plan's screen. It has either options or a parser."""

    name: str  # of the attribute that it edits
    label: str
    hint: str
    options: tuple[tuple[str, str], ...] = ()  # values and their labels
    parse: Callable[[str], Any] | None = None  # raises ValueError with the cause
    show: Callable[[Any], str] = str
    blank: str = ""  # what it means to leave it empty
    usual: tuple[str, ...] = ()  # the options that choosing none stands for, unless that is all
    endings: tuple[str, ...] = ()  # if it takes the path of a file, those to offer; "" offers all


@dataclass(frozen=True)
class Scope(ABC):
    """A field with options holds those that are chosen; an empty tuple stands for the usual ones."""

    fields: ClassVar[Sequence[Field]]

    @property
    def file(self) -> Path | None:
        """Where its cases come from, if the fields only filter them."""
        return None

    def notes(self, device: Device) -> list[str]:
        """What the user should know of how its file was read, and of what is left out."""
        return []

    def facts(self, device: Device) -> list[tuple[str, str]]:
        """Labelled lines on what its file asks for. Raises TuituneError."""
        return []

    @property
    def enclosure(self) -> bytes:
        """What another host needs, beside the cases, to run them."""
        return b""

    @abstractmethod
    def check(self, field: str | None = None) -> None:
        """Raises UsageError if the scope, or just that field of it, selects nothing."""
