"""What happens when someone asks for a run: the app and `tuitune tune` both come through here."""

import contextlib
import os
from typing import Literal

from tuitune.engine.errors import TuituneError
from tuitune.engine.host.caches import refuse_unfit_tmpdir
from tuitune.engine.host.devices import Listing
from tuitune.engine.libraries.registry import LIBRARIES, library
from tuitune.engine.libraries.tunable import Tunable
from tuitune.engine.planning.plan import Request, is_satisfied
from tuitune.engine.service.client import Watch, start_engine
from tuitune.engine.service.protocol import Job
from tuitune.engine.store.logfile import Busy

Beginning = Literal["started", "attached", "complete"]

_TRIES = 3


def begin(watch: Watch, listing: Listing, request: Request, engines: int = 1) -> Beginning:
    """Starts an engine on the watched database, unless one is at this work already or none is needed.

    The watch is left just before the run's first record. Raises Busy if the engine there has other work.
    """
    if cause := library(request.library).why_missing():
        raise TuituneError(cause)
    path, tunable = watch.database.path, library(request.library)(listing.device)
    for _ in range(_TRIES):
        watch.update()
        if watch.state != "idle" and not watch.live:
            watch.reach()
            watch.update()
        if watch.state != "idle":
            break
        if is_satisfied(watch.database, request, tunable):
            return "complete"
        refuse_unfit_tmpdir(listing.device)
        with contextlib.suppress(Busy):  # another start came first
            start_engine(
                Job(
                    path=os.fsencode(path),
                    listing=listing,
                    request=request,
                    tunable=LIBRARIES[request.library],
                    engines=engines,
                )
            )
            return "started"
    if watch.is_answering and not watch.live:
        raise Busy(f"{path} is held by {watch.owner}; wait for it, or end it with `tuitune stop`")
    if not watch.live:
        raise Busy(f"{path} is held by {watch.owner}, which is out of reach; wait, or stop it there")
    if watch.other_version:
        raise Busy(watch.other_version)
    if not _covers(watch, request, tunable):
        advice = "watch it with `tuitune`, or end it with `tuitune stop`"
        raise Busy(f"{path} is busy with another selection, held by {watch.owner}; {advice}")
    return "attached"


def _covers(watch: Watch, request: Request, tunable: Tunable) -> bool:
    run, cases = watch.database.started, watch.database.cases
    if not run or request.rebuild or (request.store_kernels and not run.store_kernels):
        return False
    running = set(run.cases) & cases.keys()
    return all(
        case.key in running
        and cases[case.key].goal(run.variants) >= request.variants
        and tunable.covers(cases[case.key].case, case)
        for case in request.cases
    )
