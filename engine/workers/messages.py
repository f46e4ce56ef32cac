"""What the engine and its workers say to each other."""

from typing import Literal, NamedTuple

from tuitune.engine.host.devices import Listing
from tuitune.engine.store.records import Case, Outcome

Action = Literal["build", "prepare", "load", "check", "call", "trial", "time", "race", "binaries"]
Times = tuple[tuple[float, ...], ...]  # for each of an order's field, its time in each round


class Limits(NamedTuple):
    """Times are in seconds. The first two are floors: they grow with what has been measured."""

    build: float = 90.0
    run: float = 10.0
    start: float = 120.0
    slowest_call: float = 1.0  # for a default shape; display drivers reset the card after 2
    back_off: tuple[float, ...] = (1.0, 5.0, 20.0)  # between tries on a device that has stopped working
    leak: int = 2**29  # bytes that a worker may grow by, its operands aside, before it is replaced
    host_blas: float = 4.0  # for timing the host's BLAS at the end of a run


class Activity(NamedTuple):
    case: str
    variant: str  # empty during a rematch


class Setup(NamedTuple):
    """To a new worker."""

    bench: str
    listing: Listing
    scratch: bytes


class Baseline(NamedTuple):
    """A variant whose time is on record, and against which another's is taken."""

    variant: str
    seconds: float


class Order(NamedTuple):
    """To a worker."""

    action: Action
    case: Case
    variants: tuple[str, ...] = ()
    best: float | None = None  # seconds that a trial has to beat
    baseline: Baseline | None = None

    @property
    def field(self) -> tuple[str, ...]:
        """All that may run."""
        return (*self.variants, self.baseline.variant) if self.baseline else self.variants


class Reply(NamedTuple):
    outcome: Outcome = "ok"
    cause: str = ""
    log: str = ""
    too_large: bool = False
    times: Times = ()
    binaries: dict[str, bytes] | None = None
    killed: bool = False  # from outside, which says nothing about the variant
    lost_scratch: bool = False  # since the worker started; nor does that
    internal: bool = False  # an exception in our own Python; nor does that
    version: str = ""  # of the code that a new worker has loaded

    @property
    def ok(self) -> bool:
        return self.outcome == "ok"

    @property
    def is_accident(self) -> bool:
        """Whether it failed through no fault of the variant or the device."""
        return self.killed or self.lost_scratch or self.internal
