"""`tuitune tune`: starts the engines, and follows them until they end."""

import contextlib
import os
import signal
import sys
import time
from argparse import Namespace
from collections.abc import Sequence

from tuitune.cli.arguments import selection_of
from tuitune.cli.exits import Exit
from tuitune.cli.reporting import Reporter, reporter_for
from tuitune.engine.client import Watch, logout_warning
from tuitune.engine.database import Progress
from tuitune.engine.errors import TuituneError
from tuitune.engine.folder import database_folder, database_path
from tuitune.engine.messages import Command
from tuitune.engine.plan import Request
from tuitune.engine.starting import begin
from tuitune.engine.survey import survey

_LOOK_EVERY = 0.2


def run(arguments: Namespace) -> int:
    selection, folder = selection_of(arguments), database_folder(arguments.db)
    # Every request is made before any run starts, so that a bad one changes nothing.
    requests = [(listing, selection.request(listing.device)) for listing in survey().choose(arguments.device)]
    detach = arguments.detach
    if detach and "SLURM_JOB_ID" in os.environ:
        _warn("Slurm ends a job's processes when its script ends, so this stays in the foreground")
        detach = False
    if warning := logout_warning():
        _warn(warning)

    signals: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda number, frame: signals.append(number))
    with contextlib.ExitStack() as stack:
        reporter = stack.enter_context(reporter_for(arguments.json, several=len(requests) > 1, detach=detach))
        statuses, following = [], {}
        for listing, request in requests:
            watch = stack.enter_context(Watch(database_path(folder, listing.device, selection.shard)))
            try:
                beginning = begin(watch, listing, request, engines=len(requests))
            except TuituneError as error:
                if len(requests) == 1:
                    raise
                _warn(str(error))
                statuses.append(Exit.ERROR)
                continue
            reporter.began(watch, listing, request, beginning)
            if beginning != "complete" and not detach:
                following[watch] = request
        statuses += _follow(following, reporter, signals)
    return Exit.ERROR if Exit.ERROR in statuses else max(statuses, default=Exit.DONE)


def _follow(following: dict[Watch, Request], reporter: Reporter, signals: Sequence[int]) -> list[Exit]:
    statuses = []
    while following:
        if len(signals) > 2:
            return [Exit.STOPPED]  # the engines do not answer, and the user has had enough
        for watch, request in list(following.items()):
            if signals:
                with contextlib.suppress(TuituneError):  # it has ended already
                    watch.send(Command("stop"))
            for record in watch.news():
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


def _warn(text: str) -> None:
    print(f"tuitune: {text}", file=sys.stderr)
