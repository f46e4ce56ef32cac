"""Plots made of characters."""

import math
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from rich.text import Text

from tuitune.display import formatting
from tuitune.display.drawing import fitted, spread

_EIGHTHS = " ▁▂▃▄▅▆▇█"
_AXIS_WIDTH = 8
_Canvas = list[list[tuple[str, str]]]  # characters and their styles, the lowest row first


class Pair(NamedTuple):
    label: str
    tuned: float
    default: float | None


def round_up(value: float) -> float:
    """To a round number. An axis that moves in steps leaves most of a plot as it was."""
    power = 10.0 ** math.floor(math.log10(value))
    return next(
        step * power for step in (1, 1.2, 1.6, 2, 2.4, 3, 4, 5, 6, 8, 10, 12) if step * power >= value
    )


def plottable(rate: float | None) -> float | None:
    return rate if rate and 1e-12 < rate < 1e12 else None


def best_over_time(
    points: Sequence[tuple[float, float]], default: float | None, width: int, height: int
) -> list[Text]:
    """A dot for each (seconds, rate), under a line for the best so far."""
    rows, columns = max(2, height - 1), max(2, width - _AXIS_WIDTH)
    start = min(points)[0]
    span, top = _round_span(max(points)[0] - start), round_up(max(rate for _, rate in points))
    canvas: _Canvas = [[(" ", "")] * columns for _ in range(rows)]
    highest: dict[int, int] = {}
    across, up = (columns - 1) / span, (rows - 1) / top
    if default:
        canvas[round(default * up)] = [("╌", "dim")] * columns
    for x, y in {(int((at - start) * across), round(rate * up)) for at, rate in points}:
        canvas[y][x] = ("•", "blue")
        highest[x] = max(y, highest.get(x, 0))
    level = highest[0]
    for x in range(max(highest) + 1):
        below, level = level, max(level, highest.get(x, 0))
        for y in range(below, level + 1):
            piece = "─" if below == level else "╯" if y == below else "╭" if y == level else "│"
            canvas[y][x] = (piece, "green")
    canvas[level][max(highest)] = ("●", "green")
    times = spread(Text("0"), Text(f"{formatting.duration(span)} of tuning"), columns)
    return [*_with_axis(canvas, top, rows - 1, " ┤"), Text.assemble(" " * _AXIS_WIDTH, times, style="dim")]


def paired_bars(pairs: Sequence[Pair], width: int, height: int) -> list[Text]:
    """For each label, the default's bar and the tuned one, with their rates above."""
    rows, columns = max(2, height - 1), max(4, width - _AXIS_WIDTH)
    room = min(24, columns // len(pairs))
    thick = max(1, min(7, (room - 2) // 2))
    top = round_up(max(max(pair.tuned, pair.default or 0) for pair in pairs))
    top_row = rows - 1 - (rows - 1) % _steps(rows - 1)  # so that every tick falls on a row
    canvas: _Canvas = [[(" ", "")] * columns for _ in range(rows)]
    for index, pair in enumerate(pairs):
        left = index * room + max(0, room - 2 * thick - 1) // 2
        for x, rate, tuned in ((left, pair.default, False), (left + thick + (room > 4), pair.tuned, True)):
            if rate and x + thick <= columns:
                _draw_bar(canvas, x, thick, rate / top * top_row, formatting.rate(rate), tuned)
    labels = Text().join(fitted(pair.label.center(room - 1), room) for pair in pairs)
    # Bars rise from the foot of the lowest row, so a tick is at the foot of its row too.
    return [*_with_axis(canvas, top, top_row, "_│"), Text.assemble(" " * _AXIS_WIDTH, labels)]


def history(
    shares: Sequence[float | None], steps: int, width: int, height: int, colour: str
) -> tuple[list[Text], int]:
    """An area for the latest of `steps` shares, and how many of them its width stands for.

    It fills up from the left and then scrolls in jumps, so that most steps change one column only.
    """
    thick = next(thick for thick in (8, 4, 2, 1) if steps * thick <= width or thick == 1)
    room, jump = max(1, width // thick), max(1, width // 4)
    count = steps - max(0, math.ceil((steps - room) / jump) * jump)
    eighths = [0 if share is None else max(1, round(share * 8 * height)) for share in shares[-count:]]
    rows = (
        "".join(_EIGHTHS[max(0, min(8, top - 8 * y))] * thick for top in eighths)
        for y in reversed(range(height))
    )
    lines = [Text.assemble((row, colour)) for row in rows]
    lines[-1].append("·" * (width - lines[-1].cell_len), "dim")
    return lines, room


def level(share: float) -> str:
    return _EIGHTHS[max(1, min(8, round(share * 8)))]


def _draw_bar(canvas: _Canvas, x: int, thick: int, rows: float, label: str, tuned: bool) -> None:
    """To the nearest eighth of a row. Shade has no eighths, so both kinds end in a solid cap."""
    whole, eighths = divmod(max(1, round(rows * 8)), 8)
    pieces = ("█" if tuned else "▒") * whole + _EIGHTHS[eighths].strip()
    for y, piece in enumerate(pieces):
        canvas[y][x : x + thick] = [(piece, "green" if tuned else "dim")] * thick
    if len(label) <= thick and len(pieces) < len(canvas):
        canvas[len(pieces)][x : x + thick] = [(c, "bold" if tuned else "dim") for c in label.center(thick)]


def _steps(top_row: int) -> int:
    """Between the ticks of an axis."""
    return 4 if top_row >= 12 else 2 if top_row >= 6 else 1


def _tick(value: float) -> str:
    """In six characters at most."""
    if value < 1e5:
        return formatting.rate(value)
    scale, prefix = next(pair for pair in ((1e9, "G"), (1e6, "M"), (1e3, "k")) if value >= pair[0])
    return f"{value / scale:.4g}{prefix}"


def _with_axis(canvas: _Canvas, top: float, top_row: int, mark: str) -> list[Text]:
    shares = [step / _steps(top_row) for step in range(_steps(top_row) + 1)]
    ticks = {round(top_row * share): _tick(top * share) for share in shares}
    lines = []
    for y, row in reversed(list(enumerate(canvas))):
        tick = ticks[y] + mark if y in ticks else "│"
        runs = [("".join(c for c, _ in run), style) for style, run in groupby(row, lambda cell: cell[1])]
        lines.append(Text.assemble((f"{tick:>{_AXIS_WIDTH}}"[-_AXIS_WIDTH:], "dim"), *runs))
    return lines


def _round_span(seconds: float) -> float:
    steps = (1, 2, 3, 5, 7, 10, 15, 20, 30, 45, 60, 90, 120, 180, 240, 300, 420, 600, 900, 1200, 1800, 2700)
    return next((step for step in steps if step >= seconds), math.ceil(seconds / 1800) * 1800)
