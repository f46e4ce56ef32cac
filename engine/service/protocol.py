"""What an engine and those who start, watch and steer it say to each other.

A viewer may meet an engine of any release, so `Command` and `Live` only ever gain fields with defaults.
"""

from typing import Annotated, Literal, NamedTuple

from tuitune.engine.codec import StoredAs
from tuitune.engine.host.devices import Listing
from tuitune.engine.libraries.registry import DEFAULT_LIBRARY, LIBRARIES
from tuitune.engine.planning.plan import Request
from tuitune.engine.service.hook import Hook
from tuitune.engine.store.records import Queued
from tuitune.engine.workers.messages import Activity, Limits

PAUSED, RESUMED = "paused", "resumed"  # the notes that a run leaves in its database


class Job(NamedTuple):
    """To a new engine."""

    path: bytes
    listing: Listing
    request: Request
    tunable: str = LIBRARIES[DEFAULT_LIBRARY]
    engines: int = 1  # started together
    limits: Limits = Limits()
    version: str = ""  # of whoever made the request; `start_engine` fills it in
    ticket: str = ""  # that the request has in the queue, if it is there
    hook: Hook | None = None


class Greeting(NamedTuple):
    """From a new engine, once it listens or has given up."""

    error: str = ""
    busy: bool = False


class Command(NamedTuple):
    """From a viewer."""

    action: Literal["pause", "resume", "stop", "focus", "queue", "unqueue", "hook"]
    row: Annotated[str, StoredAs("routine")] = ""  # to focus on
    queued: Queued | None = None
    ticket: str = ""  # to unqueue; none stands for all
    hook: Hook | None = None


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
    version: str = ""  # the first release sends none
    is_run: bool = True  # otherwise a `check` or an `import`, which can only be stopped
    device: str = ""  # the id of its listing: cards of one model share the database
