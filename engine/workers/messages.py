"""What the processes say to each other."""

from typing import Literal, NamedTuple

from tuitune.engine.host.devices import Listing
from tuitune.engine.libraries.tunable import LIBRARIES
from tuitune.engine.planning.plan import Request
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


class Job(NamedTuple):
    """To a new engine."""

    path: bytes
    listing: Listing
    request: Request
    tunable: str = LIBRARIES["tuitune"]
    engines: int = 1  # started together
    limits: Limits = Limits()


class Greeting(NamedTuple):
    """From a new engine, once it listens or has given up."""

    error: str = ""
    busy: bool = False


class Command(NamedTuple):
    """From a viewer."""

    action: Literal["pause", "resume", "stop", "focus"]
    routine: str = ""


class Activity(NamedTuple):
    case: str
    variant: str  # empty during a rematch


class Live(NamedTuple):
    """To viewers. Each replaces the one before; everything that lasts is in the database."""

    state: Literal["running", "paused"]
    pid: int
    length: int  # of the database, as far as it is safely on disk
    seconds: float  # spent working
    seconds_left: float | None = None
    reason: str = ""  # for a pause that nobody asked for
    focus: str = ""
    building: tuple[Activity, ...] = ()
    timing: Activity | None = None


class Setup(NamedTuple):
    """To a new worker."""

    bench: str
    listing: Listing
    scratch: bytes


class Yardstick(NamedTuple):
    """A variant whose time is on record, and against which another's is taken."""

    variant: str
    seconds: float


class Order(NamedTuple):
    """To a worker."""

    action: Action
    case: Case
    variants: tuple[str, ...] = ()
    best: float | None = None  # seconds that a trial has to beat
    yardstick: Yardstick | None = None

    @property
    def field(self) -> tuple[str, ...]:
        """All that may run."""
        return (*self.variants, self.yardstick.variant) if self.yardstick else self.variants


class Reply(NamedTuple):
    outcome: Outcome = "ok"
    cause: str = ""
    log: str = ""
    too_large: bool = False
    times: Times = ()
    binaries: dict[str, bytes] | None = None
    killed: bool = False  # from outside, which says nothing about the variant

    @property
    def ok(self) -> bool:
        return self.outcome == "ok"
