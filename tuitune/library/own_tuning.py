"""A run that a program starts and waits for."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from tuitune.display import formatting
from tuitune.display.results import best_rate
from tuitune.engine.errors import TuituneError
from tuitune.engine.host.devices import Listing
from tuitune.engine.libraries.own.from_program import Call
from tuitune.engine.libraries.own.scope import KernelScope
from tuitune.engine.planning.plan import Selection
from tuitune.engine.service.client import Watch
from tuitune.engine.service.protocol import Command
from tuitune.engine.service.starting import begin
from tuitune.engine.store.database import CaseState
from tuitune.engine.store.logfile import Busy
from tuitune.engine.store.records import Trial

_LOOK_EVERY = 0.1  # seconds


def tuned(call: Call, selection: Selection, listing: Listing, path: Path, quiet: bool) -> CaseState:
    """Raises TuituneError unless the case ends with a winner."""
    with Watch(path) as watch:
        watch.update()
        run = watch.database.started
        # A run that an earlier call has left is joined, and its workers must keep their arrays.
        if not (watch.state != "idle" and run and call.key in run.cases):
            call.save_arrays(path)
        request = selection._replace(scope=KernelScope(given=call.spec(path))).request(listing.device)
        try:
            how = begin(watch, listing, request)
        except Busy:
            raise Busy(
                f"{path} is held by {watch.owner}; wait for it, or end it with `tuitune stop`"
            ) from None
        if how != "complete":
            with _stopping_if_interrupted(watch):
                _follow(watch, call.key, request.variants, quiet)
        state, ended = watch.database.cases.get(call.key), watch.database.ended
    if state and state.closed:
        raise TuituneError(f"{call.key}: {state.closed.reason}{_log_of_last_failure(watch, call.key)}")
    is_cut_short = ended and ended.reason in ("budget", "stopped")
    if not (state and state.confirmed and (state.is_settled(request.variants) or is_cut_short)):
        why = formatting.event_line(ended) if ended else "the engine was killed"
        raise TuituneError(f"{call.key}: {why}; nothing is lost, and the same call goes on from here")
    return state


def _log_of_last_failure(watch: Watch, key: str) -> str:
    database = watch.database
    offsets = [offset for offset, event in database.events if isinstance(event, Trial) and event.case == key]
    return f"\n\n{database.log_at(offsets[-1])}".rstrip() if offsets else ""


@contextlib.contextmanager
def _stopping_if_interrupted(watch: Watch) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        with contextlib.suppress(TuituneError):
            watch.insist(Command("stop"))
        while watch.state != "idle":  # or the next call would join a run that is ending
            watch.update(wait=_LOOK_EVERY)
        raise


def _follow(watch: Watch, key: str, variants: int, quiet: bool) -> None:
    name = TextColumn("{task.description}", markup=False)
    figures = TextColumn("{task.fields[figures]}", markup=False)
    columns = name, BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), figures
    with Progress(*columns, console=Console(stderr=True), disable=quiet, refresh_per_second=2) as progress:
        task = progress.add_task(key, total=variants, figures="")
        watch.update()
        while True:
            if state := watch.database.cases.get(key):
                total = len(state.trials) if state.is_settled(variants) else variants
                progress.update(
                    task, completed=len(state.trials), total=total, figures=_figures(watch, state)
                )
            if watch.state == "idle":
                return
            watch.update(wait=_LOOK_EVERY)


def _figures(watch: Watch, state: CaseState) -> str:
    if watch.live and watch.live.state == "paused":
        return f"paused: {watch.live.reason or '`tuitune resume` goes on'}"
    failed = sum(trial.outcome != "ok" for trial in state.trials.values())
    parts = [f"{formatting.rate(rate)} {state.case.unit}"] if (rate := best_rate(state)) else []
    parts += [formatting.against_default(state.winner.gain)] if state.winner else []
    return ", ".join(parts + [f"{failed} failed"] * bool(failed))
