"""The one interface through which the engine tunes: space, build, run, check.

A `Tunable` lives in the engine and touches no driver. Its `Bench` lives in the workers.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import lru_cache, reduce
from operator import and_
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from tuitune.engine.libraries.scope import Scope
from tuitune.engine.store.database import CaseState
from tuitune.engine.store.records import Case, Outcome, Planned, Stamp
from tuitune.kernels.model.device import Device
from tuitune.kernels.model.family import Parameterised, Target, Values

if TYPE_CHECKING:  # a Space brings NumPy, which only a search needs
    from tuitune.engine.search.space import Space

OF_ANOTHER_LIBRARY = "of another library, which import leaves out; copy the file instead"


class Failure(Exception):
    """A variant did not work. `too_large` says that the shape may be to blame instead."""

    def __init__(self, outcome: Outcome, cause: str, log: str = "", too_large: bool = False) -> None:
        super().__init__(cause)
        self.outcome, self.cause, self.log, self.too_large = outcome, cause, log, too_large


class Description(NamedTuple):
    """A case as people and JSON get it."""

    title: str  # with its present size, which its key need not have
    series: str  # the same for cases that differ only in size
    size: str
    short_size: str  # for an axis
    facts: Mapping[str, Any]
    calls: tuple[str, ...] = ()  # that are timed for it, where its title does not say
    checked: str = ""  # how its results are judged, where the user decides that


class Allowance(NamedTuple):
    """What a run may spend unless the user says otherwise."""

    variants: int  # for each case
    seconds: float | None = None


class Tunable(ABC):
    bench: ClassVar[str]  # where the workers find the Bench, as module:class
    title: ClassVar[str]
    rows: ClassVar[Mapping[str, Sequence[str]]]  # of its grid, each with the routines that it serves
    columns: ClassVar[Mapping[str, str]]  # each with its heading
    first_cell: ClassVar[tuple[str, str]]  # the one that most people want to see
    whole_scope: ClassVar[Scope]  # what is selected if the user names nothing
    unfit_flags: ClassVar[Sequence[tuple[str, str]]] = ()  # fields of a Selection, each with the reason
    is_shareable: ClassVar[bool] = False  # its winners go into an export, and come from one
    is_private: ClassVar[bool] = False  # its sources are the user's, and go into no report
    needs_default: ClassVar[bool] = False  # a case fails as soon as its default does

    def __init__(self, device: Device) -> None:
        self.device = device

    @classmethod
    def why_missing(cls) -> str | None:
        """With the remedy. While it is missing, there are no stamps and no Bench."""
        return None

    @classmethod
    def has_row(cls, row: str) -> bool:
        """A library may have rows beyond `rows`, which come and go with its cases."""
        return row in cls.rows

    @classmethod
    def has_cell(cls, row: str, column: str) -> bool:
        return True

    @classmethod
    def is_usual(cls, row: str, column: str) -> bool:
        """Whether the whole scope has the cell. A small grid shows the others only once they have cases."""
        return True

    @classmethod
    @abstractmethod
    def usage(cls, rows: Sequence[str], folder: str | None) -> list[str]:
        """Lines that show how a program gets the winners, from a folder that is not the usual one."""

    # From a selection to cases, and back.

    @abstractmethod
    def cases(self, scope: Any, sizes: int, shard: tuple[int, int] | None) -> list[Case]:
        """For a scope of its own kind, in `sizes` sizes unless that names some. Raises TuituneError."""

    def notes(self, scope: Any) -> list[str]:
        """What the user should know of how the scope is read, and of what is left out."""
        return list(scope.notes(self.device))

    def allowance(self, scope: Any, variants: int) -> Allowance:
        """For an effort with that many variants."""
        return Allowance(variants)

    def receive(self, enclosure: bytes) -> None:  # noqa: B027
        """Keeps a scope's enclosure on the host of the run. It must come from the user, never a database."""

    def renewed(self, case: Case) -> Case:
        """A stored case, as the user's files have it now. Raises TuituneError if it cannot be run here."""
        return case

    @classmethod
    @abstractmethod
    def scope_of(cls, cases: Sequence[Case]) -> Scope:
        """The nearest to those cases, for showing them and as a start for editing."""

    @classmethod
    @abstractmethod
    def scope_of_cell(cls, scope: Scope, row: str, column: str) -> Scope:
        """That cell of its grid, at the sizes of the scope if it has any."""

    # What a case is.

    @classmethod
    @abstractmethod
    def knows(cls, case: Case) -> bool:
        """Whether a case from a database makes sense. The other methods take only those."""

    @classmethod
    def case_with_key(cls, key: str) -> Case | None:
        """The case as it was planned, if the key says enough."""
        return None

    @classmethod
    def why_not_imported(cls, case: Case) -> str | None:
        """From a database. With the remedy, in words that follow "cases"."""
        return None if cls.is_shareable else OF_ANOTHER_LIBRARY

    @classmethod
    def validated(cls, case: Case) -> Case:
        """An imported case, with what it only claims worked out anew. Raises ValueError with the cause."""
        raise ValueError(f"the results for {cls.title} cannot be imported")

    @classmethod
    @abstractmethod
    def describe(cls, case: Case) -> Description: ...

    @abstractmethod
    def distance(self, case: Case, other: Case) -> float:
        """How unlike two cases are. Infinite if the winner of one says nothing of the other."""

    @abstractmethod
    def shrunk(self, case: Case, factor: int) -> Case:
        """The case with every size divided by the factor, and the same key."""

    def joined(self, planned: Case, asked: Case) -> Case:
        """What a case of the plan becomes when its key is asked for again."""
        return asked

    def is_other_work(self, planned: Case, asked: Case) -> bool:
        """Whether the trials of a planned case say nothing of what is asked under its key."""
        return asked.named and asked.details != planned.details  # it had shrunk, and the user insists

    def covers(self, planned: Case, asked: Case) -> bool:
        """Whether a run on the planned case does all that is asked under its key."""
        return True

    def why_column_unsupported(self, column: str) -> str | None:
        return None

    def why_unsupported(self, case: Case) -> str | None:
        return self.why_column_unsupported(case.column)

    @abstractmethod
    def why_too_large(self, case: Case) -> str | None:
        """By the limits that the device reports."""

    # Its variants.

    @abstractmethod
    def first_variants(self, case: Case) -> list[str]:
        """The default, then the variants most worth trying before anything is known."""

    def stand_ins(self, case: Case) -> list[str]:
        """To try in turn if the driver will not launch the default, until one variant has worked."""
        return []

    def patience(self, case: Case, variants: int) -> int:
        """The trials without a gain after which a case with that many variants is left early; 0: never."""
        return 0

    @abstractmethod
    def spaces(self, case: Case) -> list["Space"]:
        """One for each family."""

    @abstractmethod
    def validate(self, case: Case, variant: str) -> None:
        """Raises ValueError, with the cause, for a variant that must not be built."""

    def accepts(self, case: Case, variant: str) -> bool:
        try:
            self.validate(case, variant)
        except ValueError:
            return False
        return True

    def may_try(self, case: Case, variant: str) -> bool:
        """Whether a run may give it a trial, or let it win."""
        return self.accepts(case, variant)

    @abstractmethod
    def sources(self, case: Case, variant: str) -> list[tuple[list[str], str]]:
        """The options and the exact source of each program that a variant builds."""

    def fingerprints(self, case: Case, variant: str) -> list[str]:
        """Of the binaries that its Bench gives for the variant."""
        return []

    def admission_races(self, case: Case) -> Mapping[str, Case]:
        """Cases of the same key, by name, on none of which a winner may be slower than the default."""
        return {}

    def admission_checks(self, case: Case) -> Mapping[str, Case]:
        """Cases of the same key, by name, that a winner must get right, and that are too dear for trials."""
        return {}

    # Whether results still hold.

    @abstractmethod
    def stamp(self, case: Case) -> Stamp:
        """What a result that is found now gets."""

    def has_same_source(self, case: Case, variant: str, stamp: Stamp) -> bool:
        """Whether the variant, or the family of that name, is built and run as when it got the stamp."""
        return stamp.source == self.stamp(case).source

    def is_current(self, case: Case, variant: str, stamp: Stamp) -> bool:
        return stamp.driver == self.device.driver and self.has_same_source(case, variant, stamp)

    def is_incomplete(self, case: Case, stamp: Stamp) -> bool:
        """Whether a search with that stamp lacked the family that should win, and so is to be made again."""
        return False

    def current_families(self, state: CaseState) -> list[str]:
        """Those of a case's families whose trials and bans still hold."""
        stamp = state.stamp
        families = state.families if self.knows(state.case) else []
        return [one for one in families if not stamp or self.is_current(state.case, one, stamp)]

    def is_outdated(self, state: CaseState) -> bool:
        return bool(state.stamp) and self.current_families(state) != state.families

    def plan(self, case: Case, state: CaseState | None, variants: int, afresh: bool = False) -> Planned:
        """The record that puts a case under today's stamp, and keeps all of its state that still holds."""
        stamp = self.stamp(case)
        kept = self.current_families(state) if state and state.stamp not in (None, stamp) else ()
        return Planned(case=case, variants=variants, stamp=stamp, afresh=afresh, kept=tuple(kept))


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


@lru_cache(maxsize=64)
def family_space(family: Parameterised, target: Target, pinned: tuple[tuple[str, int], ...] = ()) -> "Space":
    from tuitune.engine.search.space import Space  # only now, since the app starts sooner without NumPy

    def accepts(columns: dict[str, Any]) -> Any:
        return reduce(and_, (holds for holds, _ in family.constraints(Values(**columns), target)), True)

    return Space(family.name, family.choices(target) | {name: (value,) for name, value in pinned}, accepts)
