"""The one interface through which the engine tunes: space, build, run, check.

A `Tunable` lives in the engine and touches no driver. Its `Bench` lives in the workers.
"""

import pkgutil
from abc import ABC, abstractmethod
from typing import TYPE_CHECKING

from tuitune.engine.records import Case, Outcome, Stamp
from tuitune.kernels.device import Device

if TYPE_CHECKING:  # a Space brings NumPy, which only a search needs
    from tuitune.engine.space import Space

# By the name that `--library` takes. A path is never read from a database.
LIBRARIES = {"tuitune": "tuitune.engine.native:NativeKernels"}


class Failure(Exception):
    """A variant did not work. `too_large` says that the shape may be to blame instead."""

    def __init__(self, outcome: Outcome, cause: str, log: str = "", too_large: bool = False) -> None:
        super().__init__(cause)
        self.outcome, self.cause, self.log, self.too_large = outcome, cause, log, too_large


class Tunable(ABC):
    bench: str  # where the workers find the Bench, as module:class

    def __init__(self, device: Device) -> None:
        self.device = device

    @abstractmethod
    def stamp(self, case: Case) -> Stamp: ...

    @abstractmethod
    def why_unsupported(self, case: Case) -> str | None: ...

    @abstractmethod
    def openings(self, case: Case) -> list[str]:
        """The default, then the variants most worth trying before anything is known."""

    @abstractmethod
    def spaces(self, case: Case) -> list["Space"]:
        """One for each family."""

    @abstractmethod
    def accepts(self, case: Case, variant: str) -> bool: ...

    @abstractmethod
    def shrunk(self, case: Case, factor: int) -> Case:
        """The case with every size divided by the factor, and the same key."""

    @abstractmethod
    def sources(self, case: Case, variant: str) -> list[tuple[list[str], str]]:
        """The options and the exact source of each program that a variant builds."""


class Bench(ABC):
    """Made with (listing, scratch folder). Every method may raise Failure."""

    @abstractmethod
    def build(self, case: Case, variant: str) -> None:
        """Compiles a variant, and leaves the result where another worker's `load` finds it."""

    @abstractmethod
    def prepare(self, case: Case) -> None:
        """Sets up the operands, and shows that the device and the means of checking work."""

    @abstractmethod
    def load(self, case: Case, variant: str) -> None:
        """Does all that may be slow, short of running the variant."""

    @abstractmethod
    def check(self, case: Case, variant: str) -> float:
        """Runs the variant and checks its results. Returns the seconds of its one full-size call."""

    @abstractmethod
    def time(self, case: Case, variant: str) -> float:
        """The seconds of one whole call."""

    @abstractmethod
    def binaries(self, case: Case, variant: str) -> dict[str, bytes]:
        """What a program would need, by fingerprint, to run the variant without compiling."""


def load_tunable(path: str, device: Device) -> Tunable:
    tunable: Tunable = pkgutil.resolve_name(path)(device)
    return tunable
