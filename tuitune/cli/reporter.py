"""What `tune` and `wait` have to tell about a run, in whichever form."""

from abc import ABC, abstractmethod
from typing import Self

from tuitune.cli.exits import Exit
from tuitune.engine.host.devices import Listing
from tuitune.engine.planning.plan import Request
from tuitune.engine.service.client import Watch
from tuitune.engine.service.starting import Beginning
from tuitune.engine.store.database import Progress
from tuitune.engine.store.records import Record


class Reporter(ABC):
    def __init__(self) -> None:
        self.is_of_several = False  # runs, so that each line names its own
        self._states: dict[Watch, tuple[str, str]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:  # noqa: B027
        """Gives back whatever of the terminal it has taken."""

    @abstractmethod
    def began(self, watch: Watch, listing: Listing, request: Request, beginning: Beginning) -> None: ...

    @abstractmethod
    def record(self, watch: Watch, record: Record) -> None:
        """Called once the record has taken effect, and before the next has."""

    @abstractmethod
    def state_changed(self, watch: Watch, state: str, reason: str) -> None: ...

    @abstractmethod
    def ended(self, watch: Watch, request: Request, status: Exit) -> None: ...

    @abstractmethod
    def never_ran(self, watch: Watch, why: str, status: Exit) -> None:
        """Of a request that was queued."""

    def tick(self, watch: Watch) -> None:
        now = (watch.live.state, watch.live.reason) if watch.live else None
        if now and now != self._states.get(watch, ("running", "")):
            self._states[watch] = now
            self.state_changed(watch, *now)


def exit_status(watch: Watch, request: Request) -> Exit:
    """Of a run that has ended."""
    ended, progress = watch.database.ended, progress_of(watch, request)
    if progress.failed or (ended and ended.reason == "fault"):
        return Exit.ERROR
    return Exit.DONE if progress.complete or (ended and ended.reason == "budget") else Exit.STOPPED


def progress_of(watch: Watch, request: Request) -> Progress:
    return Progress.of(watch.database.select(case.key for case in request.cases), request.variants)
