"""`tuitune tune`: starts the engines, and follows them until they end."""

import contextlib
import os
import signal
import sys
import time
from argparse import ArgumentParser, Namespace
from pathlib import Path

from tuitune.cli.exits import Exit, warn
from tuitune.cli.flags import add_json
from tuitune.cli.reporting import Reporter, reporter_for
from tuitune.cli.selection import add_selection, selection_of
from tuitune.engine.errors import TuituneError
from tuitune.engine.host.discovery import discover
from tuitune.engine.planning.plan import Request
from tuitune.engine.service.client import Watch, logout_warning
from tuitune.engine.service.protocol import Command
from tuitune.engine.service.starting import begin
from tuitune.engine.store.database import Progress
from tuitune.engine.store.folder import database_folder, database_path, near_match

_LOOK_EVERY = 0.2
_ENOUGH_SIGNALS = 3


class _Stopper:
    """Turns Ctrl-C and SIGTERM into a stop. It acts in the handler, since printing may be stuck."""

    def __init__(self) -> None:
        self.paths: list[Path] = []
        self.signals = 0
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, self._on_signal)

    def stop_if_asked(self) -> None:
        for path in self.paths if self.signals else ():
            with Watch(path) as watch, contextlib.suppress(TuituneError):  # it has ended already
                watch.reach()  # it may be replacing a socket that was removed
                watch.send(Command("stop"))

    def _on_signal(self, number: int, frame: object) -> None:
        self.signals += 1
        if self.signals >= _ENOUGH_SIGNALS:  # the engines do not answer
            raise KeyboardInterrupt
        self.stop_if_asked()


def add_flags(parser: ArgumentParser) -> None:
    add_json(parser)
    parser.add_argument("--detach", action="store_true", help="start the run, and return at once")
    add_selection(parser)


def run(arguments: Namespace) -> int:
    selection, folder = selection_of(arguments), database_folder(arguments.db)
    # Every request is made before any run starts, so that a bad one changes nothing.
    requests = [
        (listing, selection.request(listing.device)) for listing in discover().choose(arguments.device)
    ]
    notes = (note for listing, _ in requests for note in selection.scope.notes(listing.device))
    for note in dict.fromkeys(notes):
        warn(f"{selection.scope.file}: {note}")
    detach = arguments.detach
    if detach and "SLURM_JOB_ID" in os.environ:
        warn("Slurm ends a job's processes when its script ends, so this stays in the foreground")
        detach = False
    if warning := logout_warning():
        warn(warning)
    for listing, _ in requests:
        is_new = not os.path.lexists(database_path(folder, listing.device))
        if is_new and (unused := near_match(folder, listing.device)):
            warn(unused)

    stopper = _Stopper()
    with contextlib.ExitStack() as stack:
        reporter = stack.enter_context(reporter_for(arguments.json, several=len(requests) > 1, detach=detach))
        statuses, runs = [], []
        # Nothing is printed until all have started, so that a closed output starts no fewer.
        for listing, request in requests:
            if stopper.signals:
                statuses.append(Exit.STOPPED)
                break
            watch = stack.enter_context(Watch(database_path(folder, listing.device, selection.shard)))
            try:
                runs.append((watch, listing, request, begin(watch, listing, request, engines=len(requests))))
                stopper.paths.append(watch.database.path)
            except TuituneError as error:
                if len(requests) == 1:
                    raise
                warn(str(error))
                statuses.append(Exit.ERROR)
        stopper.stop_if_asked()
        try:
            for watch, listing, request, beginning in runs:
                reporter.began(watch, listing, request, beginning)
                if watch.state == "paused":
                    warn(f"the run on {listing.device.name} is paused; `tuitune resume` continues it")
            if not detach or stopper.signals:
                following = {watch: request for watch, _, request, how in runs if how != "complete"}
                statuses += _follow(following, reporter)
        except OSError as error:  # a closed pipe or terminal, or a full disk
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            if stopper.signals:
                return Exit.STOPPED
            warn(f"cannot print: {error.strerror}; the run goes on, and `tuitune` attaches to it")
            return Exit.ERROR
    return Exit.ERROR if Exit.ERROR in statuses else max(statuses, default=Exit.DONE)


def _follow(following: dict[Watch, Request], reporter: Reporter) -> list[Exit]:
    statuses, databases = [], {watch: watch.database for watch in following}
    while following:
        for watch, request in list(following.items()):
            for record in watch.news():
                if watch.database is databases[watch]:  # not a file that has taken its place
                    reporter.record(watch, record)
            reporter.tick(watch)
            if watch.state == "idle":
                statuses.append(status := _status(watch, request))
                reporter.ended(watch, request, status)
                del following[watch]
        if following:
            time.sleep(_LOOK_EVERY)
    return statuses


def _status(watch: Watch, request: Request) -> Exit:
    ended = watch.database.ended
    progress = Progress.of(watch.database.select(case.key for case in request.cases), request.variants)
    if progress.failed or (ended and ended.reason == "fault"):
        return Exit.ERROR
    return Exit.DONE if progress.complete or (ended and ended.reason == "budget") else Exit.STOPPED
