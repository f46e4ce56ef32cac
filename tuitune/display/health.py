"""A device's sensors as text, with their history. What has no sensor is left out."""

from collections import deque
from collections.abc import Callable
from typing import NamedTuple

from rich.text import Text

from tuitune.display.drawing import Row, fitted, labelled
from tuitune.engine.host.sensors.reading import POWER_LIMIT, Process, Reading
from tuitune.kernels.model.problem import format_bytes

STEP = 5.0  # seconds to a column. A graph is sent anew whenever it moves, so it should not move often.
_MOST_COLUMNS = 240
_LEVELS = "▁▂▃▄▅▆▇█"
_FIGURE_WIDTH, _NARROWEST_GRAPH = 23, 8
_NEAR_THE_LIMIT = 0.95


class _Sensor(NamedTuple):
    label: str
    field: str
    words: Callable[[float], str]
    usual_limit: float = 0  # the top of its graph, where the device names none
    is_harmful: bool = False  # near its limit

    def value(self, reading: Reading) -> float | None:
        value: float | None = getattr(reading, self.field)
        return value if value is not None and 0 <= value < 1e15 else None  # another host may send any

    def limit(self, reading: Reading) -> float | None:
        return self._replace(field=f"{self.field}_limit").value(reading) if self.field != "load" else None

    def text(self, reading: Reading) -> Text:
        value, limit = self.value(reading) or 0, self.limit(reading)
        is_high = self.is_harmful and limit and value >= _NEAR_THE_LIMIT * limit
        return Text(self.words(value), "yellow" if is_high else "")


# As an overview gives them up, from the last.
_SENSORS = (
    _Sensor("Temperature", "temperature", "{:.0f} C".format, 100, is_harmful=True),
    _Sensor("Load", "load", "{:.0f}%".format, 100),
    _Sensor("Power", "power", "{:.0f} W".format),
    _Sensor("Clock", "clock", "{:,.0f} MHz".format),
    _Sensor("Memory", "memory", format_bytes, is_harmful=True),
)


class Trace(NamedTuple):
    """One sensor's past."""

    label: str
    figure: Text  # the latest, with its limit
    top: float  # for a graph that starts at zero
    values: list[float | None]  # one for each STEP, the oldest first


class History:
    """Of one device."""

    def __init__(self) -> None:
        self.latest: Reading | None = None
        self.past: deque[Reading] = deque(maxlen=_MOST_COLUMNS)  # one for each STEP
        self.steps = 0  # that there have ever been

    def add(self, reading: Reading) -> None:
        self.latest = reading
        if not self.past or reading.at // STEP != self.past[-1].at // STEP:
            self.past.append(reading)
            self.steps += 1

    def traces(self) -> list[Trace]:
        traces, latest = [], self.latest or Reading()
        for sensor in _SENSORS:
            if sensor.value(latest) is not None:
                figure, limit = sensor.text(latest), sensor.limit(latest)
                figure.append(f" of {sensor.words(limit)}" if limit else "", "dim")
                values = list(map(sensor.value, self.past))
                top = max([limit or sensor.usual_limit, *filter(None, values)]) or 1
                traces.append(Trace(sensor.label, figure, top, values))
        return traces


def brief(reading: Reading | None, width: int) -> Text:
    """One line, with what is wrong first."""
    if not reading:
        return Text()
    parts = [Text("no answer", "red")] * bool(reading.trouble)
    parts += [Text("throttled", _severity(reading))] * bool(reading.throttled_by)
    parts += [Text("shared", "yellow")] * bool(reading.others)
    parts += (sensor.text(reading) for sensor in _SENSORS if sensor.value(reading) is not None)
    while len(parts) > 1 and sum(part.cell_len + 2 for part in parts) - 2 > width:
        parts.pop()
    return Text("  ").join(parts)


def lines(history: History, width: int) -> list[Text]:
    """A line for each sensor, with a graph if there is room and a past. Then the remarks."""
    if not (reading := history.latest):
        return []
    room = width - max(len(sensor.label) for sensor in _SENSORS) - 2 - _FIGURE_WIDTH
    has_graphs = room >= _NARROWEST_GRAPH and len(history.past) > 1
    rows: list[Row] = [
        (
            one.label,
            fitted(one.figure, _FIGURE_WIDTH) + _graph(one, history, room) if has_graphs else one.figure,
        )
        for one in history.traces()
    ]
    return labelled(rows + remarks(reading), width)


def _graph(trace: Trace, history: History, width: int) -> Text:
    """Throttling shows in colour."""
    graph = Text()
    for value, reading in list(zip(trace.values, history.past, strict=True))[-width:]:
        level = " " if value is None else _LEVELS[round(value / trace.top * (len(_LEVELS) - 1))]
        graph.append(level, _severity(reading) if reading.throttled_by else "cyan")
    return graph


def remarks(reading: Reading) -> list[Row]:
    """What is wrong, and who uses the device."""
    rows: list[Row] = []
    if reading.trouble:
        rows.append(("Sensors", Text(reading.trouble, "red")))
    if reading.throttled_by:
        rows.append(("Throttled", Text(f"by {' and '.join(reading.throttled_by)}", _severity(reading))))
    if reading.processes:
        is_only_run = sum(one.is_tuitune for one in reading.processes) == 1
        rows.append(("Used by", Text(", ").join(_user(one, is_only_run) for one in reading.processes)))
    return rows


def _severity(reading: Reading) -> str:
    """A card under full load is at its power limit by design."""
    return "yellow" if reading.throttled_by == (POWER_LIMIT,) else "red"


def _user(process: Process, is_only_run: bool) -> Text:
    share = (
        f" {format_bytes(process.memory)}"
        if process.memory
        else f" {process.load:.0f}%"
        if process.load
        else ""
    )
    name = "tuitune" if process.is_tuitune and is_only_run else process
    return Text(f"{name}{share}", "" if process.is_tuitune else "yellow")
