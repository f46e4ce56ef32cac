"""What happens when someone asks for a run: the app and `tuitune tune` both come through here."""

import contextlib
import os
import time
from collections.abc import Callable
from typing import Literal

from tuitune.engine.errors import TuituneError
from tuitune.engine.host.caches import refuse_unfit_tmpdir
from tuitune.engine.host.devices import Listing
from tuitune.engine.libraries.registry import LIBRARIES, library
from tuitune.engine.libraries.tunable import Tunable
from tuitune.engine.planning.plan import Request, is_satisfied
from tuitune.engine.service import queueing
from tuitune.engine.service.client import Watch, start_engine
from tuitune.engine.service.hook import Hook
from tuitune.engine.service.protocol import Command, Job
from tuitune.engine.store.logfile import Busy
from tuitune.engine.store.records import Queued
from tuitune.engine.store.writer import DatabaseWriter

Beginning = Literal["started", "attached", "complete", "queued"]

_TRIES = 3
_PATIENCE = 15.0  # with an engine that has been told to change its queue


def renewed(request: Request, listing: Listing) -> Request:
    """As the user's files have it now. Raises TuituneError if it cannot be run on this machine."""
    if cause := library(request.library).why_missing():
        raise TuituneError(cause)
    return request._replace(cases=tuple(map(library(request.library)(listing.device).renewed, request.cases)))


def foresee(watch: Watch, listing: Listing, request: Request, queue: bool = False) -> Beginning:
    """What `begin` would do now. Raises Busy if the engine there has other work, and `queue` is not set."""
    if cause := library(request.library).why_missing():
        raise TuituneError(cause)
    path, tunable = watch.database.path, library(request.library)(listing.device)
    _settle(watch)
    if watch.state == "idle":
        return "complete" if is_satisfied(watch.database, request, tunable) else "started"
    _ensure_run_in_reach(watch)
    has_budget = watch.database.started and watch.database.started.budget  # so it may leave work undone
    if _covers(watch, request, tunable) and not (queue and has_budget):
        return "attached"
    if not queue:
        advice = "add --queue to go next, watch it with `tuitune`, or end it with `tuitune stop`"
        raise Busy(f"{path} is busy with another selection, held by {watch.owner}; {advice}")
    if len(watch.database.queue) >= queueing.MOST_QUEUED:
        raise Busy(f"{queueing.MOST_QUEUED} selections wait for {path} already; let some of them run first")
    return "queued"


def begin(
    watch: Watch,
    listing: Listing,
    request: Request,
    engines: int = 1,
    queue: bool = False,
    hook: Hook | None = None,
) -> Beginning:
    """Starts an engine on the watched database, unless one is at this work already or none is needed.

    If it starts one, the watch is left just before the run's first record.
    """
    path, record = watch.database.path, queueing.queued(request)
    request = renewed(request, listing)
    job = Job(os.fsencode(path), listing, request, LIBRARIES[request.library], engines)
    for _ in range(_TRIES):
        how = foresee(watch, listing, request, queue)
        if how == "complete" and record.ticket in watch.database.queue:  # only an engine moves the queue on
            how = "started"
        if how == "started":
            refuse_unfit_tmpdir(listing.device)
            with contextlib.suppress(Busy):  # another start came first
                start_engine(job._replace(ticket=record.ticket, hook=hook))
                return how
        elif how != "queued" or _enqueue(watch, record):
            if hook and how != "complete":
                watch.send(Command("hook", hook=hook))
            return how
    raise Busy(f"{path} is held by {watch.owner}, which is out of reach; wait, or stop it there")


def withdraw(watch: Watch, ticket: str = "") -> int:
    """Takes a request out of the queue, or without a ticket all of them. Returns how many that were."""
    _settle(watch)
    records, device = queueing.withdrawals(watch.database, ticket), watch.database.device
    if records and watch.state != "idle":
        _ensure_run_in_reach(watch)
        command = Command("unqueue", ticket=ticket)
        if _is_obeyed(watch, command, lambda: not queueing.withdrawals(watch.database, ticket)):
            return len(records)
    if records and device:
        with contextlib.closing(DatabaseWriter(watch.database.path, device)) as writer:
            writer.write(*records)
    return len(records)


def _settle(watch: Watch) -> None:
    watch.update()
    if watch.state != "idle" and not watch.live:
        watch.reach()
        watch.update()


def _ensure_run_in_reach(watch: Watch) -> None:
    path = watch.database.path
    if watch.is_answering and not watch.live:
        raise Busy(f"{path} is held by {watch.owner}; wait for it, or end it with `tuitune stop`")
    if not watch.live:
        raise Busy(f"{path} is held by {watch.owner}, which is out of reach; wait, or stop it there")
    if watch.other_version:
        raise Busy(watch.other_version)


def _enqueue(watch: Watch, record: Queued) -> bool:
    before = len(watch.database.events)

    def is_written() -> bool:  # it may have left the queue again at once
        news = (event for _, event in watch.database.events[before:])
        return any(isinstance(event, Queued) and event.ticket == record.ticket for event in news)

    return _is_obeyed(watch, Command("queue", queued=record), is_written)


def _is_obeyed(watch: Watch, command: Command, shows: Callable[[], bool]) -> bool:
    """False if the engine has ended first."""
    with contextlib.suppress(TuituneError):
        watch.send(command)
    deadline = time.monotonic() + _PATIENCE
    while not shows() and watch.state != "idle":
        if time.monotonic() > deadline:
            cause = (watch.live and watch.live.reason) or "see `tuitune status`"
            raise TuituneError(f"{watch.owner} did not change its queue; {cause}")
        watch.update(wait=0.1)
    return shows()


def _covers(watch: Watch, request: Request, tunable: Tunable) -> bool:
    run, cases = watch.database.started, watch.database.cases
    if not run or request.rebuild or (request.store_kernels and not run.store_kernels):
        return False
    if run.may_leave and not request.may_leave:
        return False
    running = set(run.cases) & cases.keys()
    return all(
        case.key in running
        and cases[case.key].goal(run.variants) >= request.variants
        and tunable.covers(cases[case.key].case, case)
        for case in request.cases
    )
