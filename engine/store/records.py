"""What a database is made of. Stored files depend on every name here: see docs/database.md.

A variant is text: its family, then `name=value` for each parameter. `case` is a Case's key.
"""

from typing import Annotated, Literal, NamedTuple, get_args

from tuitune.engine.codec import OtherKeys, StoredAs, Then
from tuitune.kernels.history import upgraded
from tuitune.kernels.model.device import Device

Outcome = Literal["ok", "build", "launch", "wrong", "timeout", "crash"]
OUTCOMES: tuple[Outcome, ...] = get_args(Outcome)


VariantText = Annotated[str, Then(upgraded)]  # so that no reader ever sees a family's earlier parameters


class Case(NamedTuple):
    """The thing that gets a winner. Its key stays when it shrinks."""

    key: str
    row: Annotated[str, StoredAs("routine")]  # where it is shown in its library's grid
    column: Annotated[str, StoredAs("precision")]
    flops: float
    details: OtherKeys = b""  # what is to be run; only its library's Tunable reads them
    named: bool = False  # the user asked for this very size, so it may not shrink
    library: str = "tuitune"
    calls: int = 0  # how often the user's workload makes it
    after: tuple[str, ...] = ()  # the cases whose winners it builds on
    given: tuple[VariantText, ...] = ()  # those winners, once they are settled
    origin: str = ""  # a token for the user's files that it was made from; never a path
    unit: str = "GFLOP/s"  # of its rate; with GB/s, `flops` counts bytes

    @property
    def cell(self) -> str:
        """The name of its place in the grid."""
        return self.column + self.row

    def gflops(self, seconds: float | None) -> float | None:
        return self.flops / seconds / 1e9 if seconds else None


class Stamp(NamedTuple):
    """What a result depends on, apart from the device."""

    driver: str
    source: str


class Header(NamedTuple):
    device: Device


class Started(NamedTuple):
    """A run begins, on its own selection of the plan."""

    at: float
    device: Device
    host: str
    pid: int
    boot: str
    cases: tuple[str, ...]
    variants: int = 0  # for each case; 0: as many as the plan says
    budget: float | None = None
    store_kernels: bool = False
    may_leave: bool = False  # a case before its count of variants, once more have stopped helping
    ticket: str = ""  # under which it waited in the queue


class Queued(NamedTuple):
    """A request waits for the runs before it."""

    at: float
    ticket: str
    request: OtherKeys


class Unqueued(NamedTuple):
    """A request leaves the queue without a run."""

    at: float
    ticket: str
    reason: str = ""  # unless the user took it out


class Planned(NamedTuple):
    """A case joins the plan, or may try more variants."""

    case: Case
    variants: int
    stamp: Stamp
    afresh: bool = False  # earlier trials no longer count, though the winner stays in use
    kept: tuple[str, ...] = ()  # the families whose trials and bans outlive a change of the stamp
    may_leave: bool = False


class Resized(NamedTuple):
    at: float
    case: Case
    reason: str


class Mark(NamedTuple):
    """Written before a launch, to name the culprit should the whole machine go down."""

    case: str
    variant: VariantText


class Trial(NamedTuple):
    at: float
    case: str
    variant: VariantText
    outcome: Outcome
    seconds: float | None = None
    cause: str = ""  # one line
    log: str = ""  # the compiler's or the driver's own words
    calls: int = 0  # whose median is `seconds`
    spread: float | None = None  # half the range of the middle half of their times, as a share of that


class Disqualified(NamedTuple):
    """A variant that passed its trial has failed since."""

    at: float
    case: str
    variant: VariantText
    outcome: Outcome
    cause: str = ""
    log: str = ""


class Winner(NamedTuple):
    """The result of a rematch. Both times are from that rematch."""

    at: float
    case: Case
    variant: VariantText
    seconds: float
    default_seconds: float | None
    stamp: Stamp
    trials: int  # how many had been made
    exhausted: bool = False  # no variant is left to try
    imported: bool = False  # searched for elsewhere and checked here, so a better import may replace it
    settles: int = 0  # the case was left early, and counts as done for so many variants

    @property
    def gain(self) -> float | None:
        return self.default_seconds / self.seconds if self.default_seconds and self.seconds else None


class Demoted(NamedTuple):
    """A winner or an offer has lost to the default in a check. A later search may try it again."""

    at: float
    case: str
    variant: VariantText
    cause: str


class Offer(NamedTuple):
    """An imported winner for this device model. No call gets it until it has been checked here.

    It has no time of arrival, so that importing it again gives an equal record.
    """

    case: Case
    variant: VariantText
    seconds: float
    stamp: Stamp
    trials: int
    exhausted: bool = False
    settles: int = 0


class Seed(NamedTuple):
    """An imported winner for another device model, for searches to try early."""

    case: Case
    variant: VariantText


class Closed(NamedTuple):
    """A case is settled without a winner."""

    at: float
    case: str
    verdict: Literal["unsupported", "failed"]
    reason: str


class Binary(NamedTuple):
    fingerprint: str
    code: bytes


class Stored(NamedTuple):
    """All binaries of a case's winner are in the file."""

    case: str
    variant: VariantText


class Note(NamedTuple):
    at: float
    text: str
    log: str = ""


class HostRates(NamedTuple):
    """What the host's BLAS does on some of a run's cases."""

    blas: str
    gflops: dict[str, float]  # by the cases' keys
    load: float = 0.0  # the share of the cores that other programs were using


class Ended(NamedTuple):
    at: float
    reason: Literal["complete", "budget", "stopped", "fault"]
    seconds: float  # spent working
    message: str = ""
    host: HostRates | None = None


class Checkpoint(NamedTuple):
    """Ends a summary: how much of the log it sums up, and where the binaries are in it."""

    length: int
    tail_checksum: int
    binaries: dict[str, int]


Record = (
    Header
    | Started
    | Queued
    | Unqueued
    | Planned
    | Resized
    | Mark
    | Trial
    | Disqualified
    | Winner
    | Demoted
    | Offer
    | Seed
    | Closed
    | Binary
    | Stored
    | Note
    | Ended
    | Checkpoint
)
KINDS: dict[str, type[Record]] = {kind.__name__.lower(): kind for kind in get_args(Record)}
