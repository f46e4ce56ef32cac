"""A comparison in words, for `tuitune compare` and the app."""

from collections.abc import Sequence

from rich.text import Text

from tuitune.display import formatting
from tuitune.display.drawing import Row
from tuitune.engine.benchmark.comparison import NOISE, Change, Comparison, Side, Trend
from tuitune.engine.store.records import Winner

HEADINGS = "case", "before", "after", "ratio", ""


def ratio_text(ratio: float | None) -> Text:
    colour = "dim" if not ratio else "green" if ratio > NOISE else "red" if ratio < 1 / NOISE else ""
    return Text(formatting.gain(ratio), colour)


def cells(change: Change) -> tuple[Text, ...]:
    before, after = map(_figure, (change.before, change.after), change.rates)
    return Text(change.key), before, after, ratio_text(change.ratio), Text(_remark(change), "dim")


def worst_first(changes: Sequence[Change]) -> list[Change]:
    return sorted(changes, key=lambda change: (change.ratio is None, change.ratio or 0))


def summary(comparison: Comparison) -> list[Row]:
    changes = comparison.changes
    rows: list[Row] = [("Before", _side(comparison.before)), ("After", _side(comparison.after))]
    if not (trend := Trend.of([ratio for change in changes if (ratio := change.ratio)])):
        return [*rows, ("Ratio", "none: no case has a winner on both sides")]
    alike = trend.cases - trend.faster - trend.slower
    counts = f"{trend.faster:,} faster, {trend.slower:,} slower, {alike:,} within {NOISE - 1:.0%}"
    text = f" on average over {formatting.count(trend.cases, 'case')}: {counts}"
    rows.append(("Ratio", Text.assemble(ratio_text(trend.mean), text)))
    if alone := sum(not (change.before and change.after) for change in changes):
        rows.append(("Left out", f"{formatting.count(alone, 'case')} with a winner on one side only"))
    is_same_model = comparison.before.device.identity == comparison.after.device.identity
    if is_same_model and trend.cases > 1 and trend.has_all_slowed:
        advice = "which points to the driver or the machine; see `tuitune health`"
        if sum(change.is_other_variant for change in changes) > trend.cases / 2:
            advice = "but most cases have another variant, so a shorter search may be the cause"
        rows.append(("Note", Text(f"everything has slowed, {advice}", "yellow")))
    return rows


def _side(side: Side) -> str:
    drivers = " and ".join(side.drivers[:3]) or "unknown"
    return (
        f"{side.device.name}: {formatting.count(len(side.winners), 'winner')}, tuned under driver {drivers}"
    )


def _figure(winner: Winner | None, rate: float | None) -> Text:
    if not (winner and rate):
        return Text(formatting.call_time(winner and winner.seconds))
    return Text.assemble(formatting.rate(rate), (f" {winner.case.unit}", "dim"))


def _remark(change: Change) -> str:
    if not (change.before and change.after):
        return "only before" if change.before else "only after"
    if change.is_other_size:
        return "at another size"
    return "another variant" * change.is_other_variant
