"""A device's sensors and its host's load: as charts where there is room, and otherwise a line for each."""

from itertools import cycle

from rich.text import Text

from tuitune.display import formatting, health
from tuitune.display.drawing import fitted, labelled, spread, wrapped
from tuitune.kernels.model.problem import format_bytes
from tuitune.ui import plots
from tuitune.ui.machine import Machine
from tuitune.ui.panes import Pane, centred
from tuitune.ui.tracker import Card

_NARROWEST_CHART, _GOOD_HEIGHT, _GAP = 34, 5, 3
_LINES_BELOW = 3  # kept for remarks, so that the charts do not jump when one comes
_COLOURS = "magenta", "green", "yellow", "cyan", "blue"


class HealthPane(Pane):
    def __init__(self, id: str) -> None:
        super().__init__(id=id)
        self._machine: Machine | None = None
        self._card: Card | None = None

    def show(self, machine: Machine, card: Card | None, is_live: bool = True) -> None:
        self._machine, self._card = machine, card
        is_live = is_live and machine.link != "lost"
        self.caption(
            f"Health of {card.listing.device.name}" if card else "Health", "" if is_live else "not live"
        )

    def draw(self, width: int, height: int) -> list[Text]:
        machine, card = self._machine, self._card
        if not machine or not machine.load:
            return centred(machine.trouble or "No reading yet." if machine else "", width, height)
        host = wrapped(host_load(machine, brief=False), width)
        history = machine.health.get(card.listing.id) if card else None
        if not history or not history.latest:
            return host + (
                wrapped(Text("No sensor of this device has answered.", "dim"), width) if card else []
            )
        below = labelled(health.remarks(history.latest), width) + host
        charts = _charts(history, width, height - max(len(below), _LINES_BELOW))
        return charts + below if charts else health.lines(history, width) + host


def health_cell(card: Card | None, width: int) -> Text:
    history = card and card.machine.link != "lost" and card.machine.health.get(card.listing.id)
    return health.brief(history.latest, width) if history else Text()


def host_load(machine: Machine, brief: bool = True) -> Text:
    if not (load := machine.load):
        return Text()
    if brief:
        return Text(f"CPU {load.cpu:.0%}  memory {load.memory:.0%}", "dim")
    cores, memory = formatting.count(load.cores, "core"), format_bytes(load.memory_total)
    return Text(f"{machine.name}: CPU {load.cpu:.0%} of {cores}, memory {load.memory:.0%} of {memory}", "dim")


def _charts(history: health.History, width: int, height: int) -> list[Text]:
    """One below the other if there is room, or else two abreast. Nothing if they would be too low."""
    traces = list(zip(history.traces(), cycle(_COLOURS)))
    is_low = height < len(traces) * _GOOD_HEIGHT
    abreast = 2 if is_low and width >= 2 * _NARROWEST_CHART + _GAP else 1
    rows = [traces[start : start + abreast] for start in range(0, len(traces), abreast)]
    if not rows or (each := height // len(rows)) < 3:
        return []
    room, lines = (width + _GAP) // abreast - _GAP, []
    for row in rows:
        charts = (_chart(trace, colour, history.steps, room, each) for trace, colour in row)
        lines += [Text(" " * _GAP).join(parts) for parts in zip(*charts, strict=True)]
    return lines


def _chart(trace: health.Trace, colour: str, steps: int, width: int, height: int) -> list[Text]:
    shares = [None if value is None else value / trace.top for value in trace.values]
    area, columns = plots.history(shares, steps, width, height - 1, f"dim {colour}")
    span = Text(f"{formatting.rough_duration(columns * health.STEP)} across" * (width >= 50), "dim")
    heading = spread(Text.assemble((trace.label, f"bold {colour}"), " ", trace.figure), span, width)
    return [heading, *(fitted(line, width) for line in area)]
