"""Notices what the user should hear of even when looking elsewhere: a run's end, and faults."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence

from tuitune.display import formatting
from tuitune.engine.service.host import host_flag
from tuitune.ui.machine import Machine
from tuitune.ui.tracker import Tracker

_WORDS = {
    "finished": "The run is complete",
    "failed": "Every case of the run has failed",
    "budget spent": "The time budget is spent",
    "fault": "The run had to stop",
    "interrupted": "The run was killed",
}
_MOST_NAMED = 6


class Announcer:
    def __init__(self) -> None:
        self._told: dict[Tracker, float] = {}  # the start of the latest run whose end is no news
        self._holds: dict[Tracker, str] = {}
        self._has_link: dict[Machine, bool] = {}  # of those that have had one

    def news(self, trackers: Sequence[Tracker]) -> Iterator[tuple[Tracker, str]]:
        for tracker in (one for one in trackers if one.loaded):
            run, live = tracker.database.started, tracker.watch.live
            begun = run.at if run else -math.inf
            told = self._told.setdefault(tracker, -math.inf if live else begun)
            if begun > told and not tracker.is_busy and tracker.state != "link lost":
                self._told[tracker] = begun
                if tracker.state in _WORDS:
                    yield tracker, _ending(tracker)
            hold = live.reason if live else ""
            if hold and not self._holds.get(tracker):
                yield tracker, f"The run has paused itself on {tracker.full_name}: {hold}"
            self._holds[tracker] = hold

    def links(self, machines: Sequence[Machine]) -> Iterator[tuple[Machine, str]]:
        for machine in machines:
            is_up = machine.link == "up"
            if self._has_link.get(machine, is_up) != is_up:
                lost = f"{machine.trouble}. Runs there go on, and the app keeps trying"
                yield machine, f"{machine.name}: {'the link is back' if is_up else lost}."
            if is_up or machine in self._has_link:
                self._has_link[machine] = is_up


def window_title(trackers: Sequence[Tracker], last_ended: Tracker | None) -> str:
    """What matters comes first, since a tab shows only the beginning."""
    if not (runs := [one for one in trackers if one.watch.live]):
        return f"{last_ended.state} - tuitune" if last_ended else "tuitune"
    percent = int(sum(one.figures.run.percent for one in runs) / len(runs))
    return f"{percent}% {runs[0].state if len(runs) == 1 else f'of {len(runs)} runs'} - tuitune"


def before_leaving(runs: Sequence[Tracker]) -> str:
    lines = [f"{run.full_name}: {run.state}" for run in runs]
    if len(runs) > _MOST_NAMED:
        lines = [f"{count} {state}" for state, count in Counter(run.state for run in runs).items()]
    warnings = dict.fromkeys(run.machine.logout_warning for run in runs if run.machine.host.is_local)
    return "\n".join(lines) + "".join(f"\n\nTake care: {warning}." for warning in warnings if warning)


def farewell(runs: Sequence[Tracker]) -> str:
    """About the runs that were going when the user asked to quit, as they are now."""
    going = [run for run in runs if run.is_busy and run.state != "stopping"]
    flags = _host_flags(going or runs)
    if going:
        start, it = ("The run is", "it") if len(going) == 1 else (f"{len(going)} runs are", "them")
        return f"{start} still there. `tuitune{flags}` shows {it} again, and `tuitune stop{flags}` ends {it}."
    lines = [f"{_ending(run)}." for run in runs if run.state in _WORDS]
    if len(lines) < len(runs):
        one, several = (
            ("is stopping", "are stopping")
            if any(run.is_busy for run in runs)
            else ("has stopped", "have stopped")
        )
        start = f"The run {one}" if len(runs) == 1 else f"The runs {several}"
        lines.append(f"{start}, and nothing is lost. `tuitune{flags}` goes on from here.")
    return "\n".join(lines)


def _host_flags(runs: Sequence[Tracker]) -> str:
    names = dict.fromkeys("local" if run.machine.host.is_local else run.machine.name for run in runs)
    return "".join(host_flag(name) for name in names if list(names) != ["local"])


def _ending(tracker: Tracker) -> str:
    ended, gain = tracker.database.ended, tracker.figures.gain
    outcome = (ended and ended.message) or (gain and formatting.against_default(gain))
    return f"{_WORDS[tracker.state]} on {tracker.full_name}" + (f": {outcome}" if outcome else "")
