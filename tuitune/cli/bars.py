"""The progress bars that `tuitune tune` keeps below its lines, on a terminal."""

from rich.text import Text

from tuitune.display import formatting
from tuitune.display.drawing import bar, fitted
from tuitune.display.results import gain_text, run_tallies
from tuitune.engine.service.client import Watch
from tuitune.engine.store.database import Progress

_WIDEST = 100
_FIGURES_WIDTH = 42


def bar_lines(watch: Watch, width: int) -> list[Text]:
    """One for each routine, then one for the whole run."""
    database, live = watch.database, watch.live
    width = min(width - 1, _WIDEST)
    lines, tallies = [], run_tallies(database)
    label = max([6, *(len(tally.row) + 1 for tally in tallies)])
    for tally in tallies:
        rate = f"{formatting.rate(tally.gflops):>7} {tally.states[0].case.unit:7} "
        failed = (f"  {tally.failures:,} failed" * bool(tally.failures), "red")
        figures = Text.assemble(rate, fitted(gain_text(tally.gain), 6, right=True), failed)
        lines.append(_line(tally.row.ljust(label), tally.progress, figures, width))
    words = "paused" if watch.state == "paused" else formatting.time_left(live.seconds_left) if live else ""
    lines.append(_line("all".ljust(label), database.run_progress(), Text(f"  {words}", "bold"), width))
    return lines


def _line(name: str, progress: Progress, figures: Text, width: int) -> Text:
    colour = "green" if progress.complete else "cyan"
    drawn = bar(progress.percent / 100, max(4, width - _FIGURES_WIDTH - len(name) - 6), colour)
    counts = f"{int(progress.percent):4}% {f'{progress.done}/{progress.cases}':>7}"
    return fitted(Text.assemble((name, "bold"), drawn, counts, figures), width)
