"""What a run has achieved: in figures while it goes, and in words at its end."""

import math
import os
from collections import Counter
from collections.abc import Iterable, Sequence
from statistics import geometric_mean
from typing import NamedTuple, Self

from rich.text import Text

from tuitune.display import formatting
from tuitune.display.against_host import host_rows
from tuitune.display.drawing import Row
from tuitune.engine.libraries.registry import LIBRARIES, by_row, describe, library
from tuitune.engine.planning.plan import Request
from tuitune.engine.planning.workload import untimed_cases, workload_times
from tuitune.engine.store.database import CaseState, Database, Progress
from tuitune.engine.store.folder import database_folder

_MOST_REASONS = 2


class Tally(NamedTuple):
    """Of the cases in one row of the grid."""

    row: str
    states: list[CaseState]
    progress: Progress
    gflops: float | None
    gain: float | None
    failures: int  # of trials

    @classmethod
    def of(cls, row: str, states: list[CaseState], variants: int) -> Self:
        best = max(filter(None, map(best_rate, states)), default=None)
        failures = sum(trial.outcome != "ok" for state in states for trial in state.trials.values())
        return cls(row, states, Progress.of(states, variants), best, mean_gain(states), failures)


def run_tallies(database: Database) -> list[Tally]:
    """For each row of the latest run."""
    if not (run := database.started):
        return []
    keys = set(run.cases)
    groups = {
        name: [s for s in states if s.case.key in keys]
        for name, states in by_row(database.cases.values()).items()
    }
    return [Tally.of(row, states, run.variants) for row, states in groups.items() if states]


def default_rate(state: CaseState) -> float | None:
    return state.winner.case.gflops(state.winner.default_seconds) if state.winner else None


def best_rate(state: CaseState) -> float | None:
    """The winner's or, before the first rematch, the best trial's."""
    if state.winner:
        return state.winner.case.gflops(state.winner.seconds)
    return next((state.case.gflops(trial.seconds) for trial in state.ranking()), None)


def gain_of(state: CaseState) -> float | None:
    gain = state.winner.gain if state.winner else None
    return gain if gain and 0 < gain < math.inf else None


def mean_gain(states: Iterable[CaseState]) -> float | None:
    """Geometric, since gains are ratios."""
    gains = list(filter(None, map(gain_of, states)))
    return geometric_mean(gains) if gains else None


def gain_text(gain: float | None) -> Text:
    return Text(formatting.gain(gain), "green" if gain and gain >= 1.005 else "dim")


def latest_request(database: Database) -> Request:
    run = database.started
    return Request(tuple(s.case for s in database.select(run.cases)), run.variants) if run else Request(())


def summary(database: Database, request: Request) -> list[Row]:
    """What was tuned and gained, what was not and why, and how to use the result."""
    states = database.select(case.key for case in request.cases)
    tuned = [state for state in states if state.winner and not state.closed]
    progress = Progress.of(states, request.variants)
    rows: list[Row] = [("Tuned", _what_was_tuned(tuned, states))]
    if gains := _gains(tuned):
        rows.append(("Gained", gains))
    rows += host_rows(database.ended, tuned)
    if checked := next((describe(state.case).checked for state in states), ""):
        rows.append(("Checked", checked))
    if times := workload_times(database, request):
        rows.append(("Workload", _workload(*times, untimed_cases(database, request))))
    if left := progress.cases - progress.done:
        rows.append(("Left", f"{formatting.count(left, 'case')} to finish; nothing is lost"))
    if database.ended and database.ended.message:
        rows.append(("Stopped", Text(database.ended.message, "red")))
    rows += _reasons("Failed", "failed", states) + _reasons("Skipped", "unsupported", states)
    failures = Counter(t.outcome for state in states for t in state.trials.values() if t.outcome != "ok")
    if failures:
        kinds = ", ".join(f"{number:,} {outcome}" for outcome, number in failures.most_common())
        rows.append(
            ("Dropped", f"{formatting.count(failures.total(), 'variant')} that did not work: {kinds}")
        )
    rows.append(("Database", formatting.path(database.path)))
    if tuned:
        rows.append(("Use it", Text("\n".join(usage_lines(database, tuned)), "yellow")))
    return rows


def usage_lines(database: Database, tuned: Sequence[CaseState]) -> list[str]:
    name, folder = tuned[0].case.library, database.path.parent
    unusual = os.fspath(folder) if folder != database_folder() else None
    return library(name).usage([state.case.row for state in tuned], unusual) if name in LIBRARIES else []


def _what_was_tuned(tuned: Sequence[CaseState], states: Sequence[CaseState]) -> str:
    trials = formatting.count(sum(len(state.trials) for state in states), "trial")
    text = f"{len(tuned):,} of {formatting.count(len(states), 'case')} in {trials}"
    names = dict.fromkeys(state.case.cell for state in tuned)
    if len(names) > 5:
        names = dict.fromkeys(state.case.row for state in tuned)
    return f"{text}: {', '.join(names)}" if names else text


def _gains(tuned: Sequence[CaseState]) -> Text | None:
    if not (mean := mean_gain(tuned)):
        return None
    best = max(tuned, key=lambda state: gain_of(state) or 0)
    if (gain_of(best) or 0) < 1.005:
        return Text("nothing: no variant has beaten the default by more than the noise")
    if len(tuned) == 1:
        rate = f"{formatting.rate(best_rate(best))} {best.case.unit}"
        return Text.assemble(gain_text(mean), f" the default, at {rate}")
    most = gain_text(gain_of(best))
    return Text.assemble(gain_text(mean), " the default on average, ", most, f" on {best.case.key}")


def _workload(before: float, after: float, untimed: int) -> str:
    text = f"{formatting.call_time(before)} with the defaults, {formatting.call_time(after)} now"
    return text + f", without {formatting.count(untimed, 'case')} not yet timed" * bool(untimed)


def _reasons(label: str, verdict: str, states: Sequence[CaseState]) -> list[Row]:
    by_reason: dict[str, list[str]] = {}
    for state in states:
        if state.closed and state.closed.verdict == verdict:
            by_reason.setdefault(state.closed.reason, []).append(state.case.key)
    lines = [
        f"{keys[0]}{f' and {len(keys) - 1} more' * (len(keys) > 1)}: {reason}"
        for reason, keys in by_reason.items()
    ]
    if len(lines) > _MOST_REASONS:
        lines[_MOST_REASONS:] = [f"and {formatting.count(len(lines) - _MOST_REASONS, 'other cause')}"]
    return [(label, Text("\n".join(lines), "red" if verdict == "failed" else ""))] if lines else []
