"""Every host and device at once, with the keys that steer one run or all."""

import heapq
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import Any, ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal

from tuitune.display import formatting
from tuitune.display.drawing import bar, fitted, labelled, wrapped
from tuitune.display.logbook import Filter
from tuitune.display.results import gain_text
from tuitune.engine.service.protocol import Command
from tuitune.ui.dialogs import Question
from tuitune.ui.log_lines import latest_lines
from tuitune.ui.messages import Steer
from tuitune.ui.model import Model
from tuitune.ui.panes import Pane, centred
from tuitune.ui.table import Column
from tuitune.ui.tracker import Tracker
from tuitune.ui.views import progress
from tuitune.ui.views.health_pane import HealthPane, health_cell
from tuitune.ui.views.rows import HOST, ID, NAME, DeviceRow, DeviceTable, device_rows
from tuitune.ui.views.steering import SteeringView, obeys


class OverviewView(SteeringView):
    FOLLOWS_DEVICE = False
    SCOPED_CSS = False
    DEFAULT_CSS = """
    #overview-list {
        max-height: 100%;
    }

    #overview-run, #overview-health, #overview-events {
        width: 1fr;
    }

    #overview-health, OverviewView.-cramped #overview-below, OverviewView.-full #overview-run {
        display: none;
    }

    .-wide #overview-health {
        display: block;
    }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "open", "open", tooltip="open this device's run, or plan its first"),
        Binding("P", "steer_all('pause')", "pause all", tooltip="pause all runs"),
        Binding("R", "steer_all('resume')", "resume all", tooltip="resume all paused runs"),
        Binding("S", "steer_all('stop')", "stop all", tooltip="stop all runs; nothing is lost"),
    ]

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        columns: list[Column[DeviceRow]] = [
            HOST,
            replace(ID, needs=110),
            NAME,
            Column("state", 11, _state, order=lambda row: row.state.plain),
            Column("", 4, _of_run(_bar), grows=4, needs=110),
            Column("done", 4, _of_run(_percent), right=True),
            Column("cases", 9, _of_run(_cases), right=True, needs=140),
            Column("left", 5, _of_run(_left), right=True),
            Column("gain", 5, _of_run(_gain), right=True),
            Column("fail", 4, _of_run(_failures), right=True),
            Column(
                "queue", 5, _of_run(lambda run, _: str(len(run.database.queue) or "")), right=True, needs=110
            ),
            Column("health", 10, lambda row, room: health_cell(row.card, room), grows=4, needs=60),
        ]
        self._table = DeviceTable(model, columns, id="overview-list")
        self._run = Pane(self._draw_run, id="overview-run", fit=True)
        self._health = HealthPane(id="overview-health")

    def compose(self) -> ComposeResult:
        yield self._table
        yield self._run
        with Horizontal(id="overview-below"):
            yield Pane(self._draw_events, id="overview-events", title="Latest on all hosts")
            yield self._health

    @property
    def tracker(self) -> Tracker | None:
        row = self._table.selected
        return row.tracker if row and row.tracker and row.tracker.loaded and not row.is_twin else None

    @property
    def wants_health(self) -> bool:
        return not self.model.is_at_rest

    def enter(self) -> None:
        self.screen.set_focus(self._table)

    def prepare(self) -> None:
        rows = [row for row in device_rows(self.model, with_databases=True) if row.tracker or not row.card]
        self._table.show_rows(rows)
        self._table.set_width("state", max((len(_state(row, 0)) for row in rows), default=0))
        states = Counter(_state(row, 0).plain[2:] for row in rows)
        self._table.caption("Overview: " + ", ".join(f"{count} {state}" for state, count in states.items()))
        if row := self._table.selected:
            self._run.caption(row.title)
            self._health.show(row.machine, row.card, self.wants_health)
        height = self.screen.size.height
        spare = height - len(rows) - 5
        self.set_class(spare < 14, "-cramped")
        self.set_class(spare < 3, "-full")

    def on_resize(self) -> None:
        self.redraw()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "steer_all":
            return bool(self._obeying(str(parameters[0])))
        return super().check_action(action, parameters)

    def action_open(self) -> None:
        if not (row := self._table.selected):
            return
        if row.tracker and row.tracker.exists and not row.is_twin:
            self.show("run")
        elif row.card:
            self.model.pick([row.card])
            self.show("plan")
        else:
            self.say(row.machine.host.naming(_why_no_run(row).plain), error=bool(row.machine.trouble))

    def action_steer_all(self, action: Any) -> None:
        def steer(answer: str | None = "yes") -> None:
            if answer:
                self.post_message(Steer(self._obeying(action), Command(action)))

        if action != "stop":
            return steer()
        # Each would have to be continued by itself.
        text = f"Stop {formatting.count(len(self._obeying(action)), 'run')}? Nothing is lost."
        self.app.push_screen(Question("Stop all", text, {"s": "stop"}), steer)
        return None

    def _obeying(self, action: str) -> list[Tracker]:
        return [tracker for tracker in self.model.busy if obeys(tracker, action)]

    def _draw_run(self, width: int, height: int) -> list[Text]:
        if not (row := self._table.selected):
            return []
        if not (tracker := self.tracker) or not tracker.exists:
            return wrapped(_why_no_run(row), width)
        lines = progress.progress_lines(
            tracker, width, not self.screen.has_class("-wide"), is_tall=self.screen.has_class("-tall")
        )
        return lines if tracker.is_busy else lines + labelled(tracker.figures.summary[:3], width)

    def _draw_events(self, width: int, height: int) -> list[Text]:
        groups = [
            (group, one) for one in self.model.databases for group in one.logbook.groups(Filter())[-height:]
        ]
        latest = heapq.nlargest(height, groups, key=lambda pair: pair[0][-1].at)
        if not latest:
            return centred("No run has begun.", width, height)
        room = min(28, width // 4) * (len(self.model.databases) > 1)
        return latest_lines([(group, _origin(one, room)) for group, one in reversed(latest)], width, height)


def _origin(tracker: Tracker, room: int) -> Text:
    name = fitted(f"{tracker.machine.name} {tracker.name}", room)
    return Text.assemble((name.plain, "blue"), " ") if room else Text()


def _why_no_run(row: DeviceRow) -> Text:
    machine = row.machine
    if machine.trouble:
        return Text(machine.trouble, "red")
    if row.is_twin and row.tracker and row.tracker.card:
        return Text(f"It shares its database with {row.tracker.card.listing.id}, a card of its model.")
    if row.tracker:
        return Text("Nothing has been tuned yet. Enter plans a run." if row.tracker.loaded else "Reading…")
    return Text(machine.inventory.why_none_usable if machine.inventory else "Waiting for its answer…")


def _of_run(cell: Callable[[Tracker, int], Text | str]) -> Callable[[DeviceRow, int], Text | str]:
    return lambda row, room: cell(row.run, room) if row.run else ""


def _state(row: DeviceRow, room: int) -> Text:
    """Failed cases are counted in a column of their own."""
    return row.state.split(",")[0]


def _bar(run: Tracker, room: int) -> Text:
    return bar(run.figures.run.percent / 100, room, progress.bar_colour(run))


def _percent(run: Tracker, room: int) -> str:
    return f"{int(run.figures.run.percent)}%"


def _cases(run: Tracker, room: int) -> str:
    return f"{run.figures.run.done}/{run.figures.run.cases}"


def _left(run: Tracker, room: int) -> str:
    if not (live := run.watch.live) or live.seconds_left is None or not 0 <= live.seconds_left < 1e8:
        return ""
    minutes = round(live.seconds_left / 60)
    if minutes >= 60:
        return f"{minutes // 60}h{minutes % 60 // 10}0m" if minutes < 600 else f"{minutes // 60}h"
    return f"{minutes}m" if minutes > 1 else f"{max(1, round(live.seconds_left / 5)) * 5}s"


def _gain(run: Tracker, room: int) -> Text:
    return gain_text(run.figures.gain)


def _failures(run: Tracker, room: int) -> Text:
    """Variants that did not work, and cases in which none did."""
    count = run.figures.run.failed + sum(tally.failures for tally in run.figures.tallies)
    return Text(str(count) if count < 10_000 else f"{count // 1000}k", "red" if count else "dim")
