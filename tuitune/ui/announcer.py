"""Notices what the user should hear of even when looking elsewhere: a run's end, and faults."""

import math
from collections.abc import Iterator, Sequence

from tuitune.display import formatting
from tuitune.display.results import mean_gain
from tuitune.ui.tracker import Tracker

_WORDS = {
    "finished": "The run is complete",
    "failed": "Every case of the run has failed",
    "budget spent": "The time budget is spent",
    "fault": "The run had to stop",
    "interrupted": "The run was killed",
}


class Announcer:
    def __init__(self) -> None:
        self._told: dict[Tracker, float] = {}  # the start of the latest run whose end is no news
        self._holds: dict[Tracker, str] = {}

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
                yield tracker, f"The run has paused itself on {tracker.name}: {hold}"
            self._holds[tracker] = hold


def window_title(trackers: Sequence[Tracker], last_ended: Tracker | None) -> str:
    """What matters comes first, since a tab shows only the beginning."""
    if not (runs := [one for one in trackers if one.watch.live]):
        return f"{last_ended.state} - tuitune" if last_ended else "tuitune"
    percent = int(sum(one.figures.run.percent for one in runs) / len(runs))
    return f"{percent}% {runs[0].state if len(runs) == 1 else f'of {len(runs)} runs'} - tuitune"


def farewell(runs: Sequence[Tracker]) -> str:
    """About the runs that were going when the user asked to quit, as they are now."""
    if going := sum(run.is_busy for run in runs):
        if going == 1:
            return "The run is still there. `tuitune` shows it again, and `tuitune stop` ends it."
        return f"{going} runs are still there. `tuitune` shows them again, and `tuitune stop` ends them."
    lines = [f"{_ending(run)}." for run in runs if run.state in _WORDS]
    if len(lines) < len(runs):
        which = "The run has" if len(runs) == 1 else "The runs have"
        lines.append(f"{which} stopped, and nothing is lost. `tuitune` goes on from here.")
    return "\n".join(lines)


def _ending(tracker: Tracker) -> str:
    ended, gain = tracker.database.ended, mean_gain(tracker.figures.run_states)
    outcome = (ended and ended.message) or (gain and formatting.against_default(gain))
    return f"{_WORDS[tracker.state]} on {tracker.name}" + (f": {outcome}" if outcome else "")
