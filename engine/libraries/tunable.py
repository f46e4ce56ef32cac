"""The one interface through which the engine tunes: space, build, run, check.

A `Tunable` lives in the engine and touches no driver. Its `Bench` lives in the workers.
"""

import pkgutil
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import lru_cache, reduce
from operator import and_
from typing import TYPE_CHECKING, Any, ClassVar

from tuitune.engine.store.records import Case, Outcome, Stamp
from tuitune.kernels.model.device import Device
from tuitune.kernels.model.family import Parameterised, Target, Values
from tuitune.kernels.model.precision import PRECISIONS

if TYPE_CHECKING:  # a Space brings NumPy, which only a search needs
    from tuitune.engine.search.space import Space

# By the name that `--library` takes. A path is never read from a database.
LIBRARIES = {
    "tuitune": "tuitune.engine.libraries.builtin:BuiltinKernels",
    "clblast": "tuitune.engine.libraries.clblast.tunable:CLBlast",
}


class Failure(Exception):
    """A variant did not work. `too_large` says that the shape may be to blame instead."""

    def __init__(self, outcome: Outcome, cause: str, log: str = "", too_large: bool = False) -> None:
        super().__init__(cause)
        self.outcome, self.cause, self.log, self.too_large = outcome, cause, log, too_large


class Tunable(ABC):
    bench: ClassVar[str]  # where the workers find the Bench, as module:class
    title: ClassVar[str]
    groups: ClassVar[Mapping[str, Sequence[str]]]  # that its cases are shown under, and the routines served
    unfit_flags: ClassVar[Sequence[tuple[str, str]]] = ()  # fields of a Selection, each with the reason

    def __init__(self, device: Device) -> None:
        self.device = device

    @classmethod
    def why_missing(cls) -> str | None:
        """With the remedy. While it is missing, there are no stamps and no Bench."""
        return None

    @classmethod
    @abstractmethod
    def usage(cls, routines: Sequence[str], folder: str | None) -> list[str]:
        """Lines that show how a program gets the winners, from a folder that is not the usual one."""

    def knows(self, case: Case) -> bool:
        """Whether a case from a database makes sense. The other methods take only those."""
        return case.problem.is_real

    def cases(self, asked: Sequence[Case]) -> list[Case]:
        """From one for each call that the user selected, those that get a winner."""
        return list(asked)

    def joined(self, planned: Case, asked: Case) -> Case:
        """What a case of the plan becomes when its key is asked for again."""
        return asked

    def parts(self, case: Case) -> list[Case]:
        """Cases of the same key, on none of which a winner may be slower than the default."""
        return []

    def admission_checks(self, case: Case) -> list[Case]:
        """Cases of the same key that a winner must get right, but that cost too much for every trial."""
        return []

    def why_unsupported(self, case: Case) -> str | None:
        return (
            None if self.device.supports(PRECISIONS[case.precision]) else "the device has no double precision"
        )

    @abstractmethod
    def stamp(self, case: Case) -> Stamp: ...

    @abstractmethod
    def first_variants(self, case: Case) -> list[str]:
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

    def binaries(self, case: Case, variant: str) -> dict[str, bytes]:
        """What a program would need, by fingerprint, to run the variant without compiling."""
        return {}


def library(name: str) -> type[Tunable]:
    kind: type[Tunable] = pkgutil.resolve_name(LIBRARIES[name])
    return kind


def load_tunable(path: str, device: Device) -> Tunable:
    tunable: Tunable = pkgutil.resolve_name(path)(device)
    return tunable


def tunable_for(case: Case, device: Device) -> Tunable | None:
    """None for a case that this release does not know."""
    tunable = _tunable(LIBRARIES[case.library], device) if case.library in LIBRARIES else None
    return tunable if tunable and tunable.knows(case) else None


_tunable = lru_cache(maxsize=32)(load_tunable)


@lru_cache(maxsize=64)
def family_space(family: Parameterised, target: Target, pinned: tuple[tuple[str, int], ...] = ()) -> "Space":
    from tuitune.engine.search.space import Space  # only now, since the app starts sooner without NumPy

    def accepts(columns: dict[str, Any]) -> Any:
        return reduce(and_, (holds for holds, _ in family.constraints(Values(**columns), target)), True)

    return Space(family.name, family.choices(target) | {name: (value,) for name, value in pinned}, accepts)
