"""The first screen: the devices, what they are, and how far each is tuned."""

from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical

from tuitune.display import formatting
from tuitune.display.device_facts import facts
from tuitune.display.drawing import Row, bar, labelled
from tuitune.display.grid import grid_lines
from tuitune.engine.errors import printable
from tuitune.engine.host.devices import INSTALL_ADVICE, Listing
from tuitune.kernels.model.problem import format_bytes
from tuitune.ui.chrome import state_text
from tuitune.ui.model import Model
from tuitune.ui.panes import Pane, Reader, centred
from tuitune.ui.table import Column, Table
from tuitune.ui.tracker import Tracker
from tuitune.ui.views.view import View


class DevicesView(View):
    FOLLOWS_DEVICE = False
    SCOPED_CSS = False
    DEFAULT_CSS = """
    #device-list {
        max-height: 50%;
    }

    #device-side {
        display: none;
        width: 100;
        max-width: 50%;
    }

    #device-facts {
        width: 1fr;
    }

    .-wide #device-side {
        display: block;
    }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "plan", "plan a run", tooltip="plan a run on this device, or on those marked"),
        Binding("space", "mark", "mark", tooltip="mark a device, to tune several at once"),
        Binding("tab", "app.focus_next", "details", tooltip="scroll the details"),
    ]

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        columns: list[Column[Listing]] = [
            Column("", 3, lambda one, _: self._mark(one)),
            Column("id", 3, lambda one, _: one.id, needs=70),
            Column(
                "device", 21, lambda one, _: Text(one.device.name, "bold" if one.usable else "dim"), grows=3
            ),
            Column("platform", 28, lambda one, _: one.device.platform, needs=125),
            Column("type", 4, lambda one, _: one.device.type.upper().replace("ACCELERATOR", "ACC")),
            Column("memory", 8, lambda one, _: format_bytes(one.device.global_memory), right=True, needs=60),
            Column("double", 6, lambda one, _: "yes" if one.device.has_double else "no", needs=70),
            Column("database", 13, self._completeness, grows=1),
        ]
        self._table = Table(
            columns, lambda one: one.id, id="device-list", title="Devices", on_move=self._moved
        )
        self._facts = Reader(self._draw_facts, id="device-facts")
        self._marking = False  # until a device is marked, the one under the cursor is the one picked

    def compose(self) -> ComposeResult:
        yield self._table
        with Horizontal():
            yield self._facts
            with Vertical(id="device-side"):
                yield Pane(self._draw_grid, id="device-grid", title="Database", fit=True)
                yield Pane(self._draw_last_run, id="device-run", title="Last run")

    def enter(self) -> None:
        self.prepare()
        self._marking |= len(self.model.picked) > 1
        if self.model.picked:
            self._table.select(self.model.picked[0].id)
        self.screen.set_focus(self._table)

    def prepare(self) -> None:
        inventory = self.model.inventory
        self._table.empty = "No OpenCL device was found." if inventory else "Looking for OpenCL devices…"
        self._table.show(inventory.listings if inventory else ())
        self._table.want_lines(max(2, len(self._table.items) + 1))
        selected = self._table.selected
        self._facts.caption(selected.device.name if selected else "")

    def action_mark(self) -> None:
        if not (listing := self._usable_selection()):
            return
        if not self._marking:
            self.model.picked = []
        if listing in self.model.picked:
            self.model.picked.remove(listing)
        else:
            self.model.pick(listing)
        self._marking = bool(self.model.picked)
        self._moved()

    def action_plan(self) -> None:
        if self.model.inventory and not self._marking and not self._usable_selection():
            return
        trackers = [self.model.tracker_of(listing) for listing in self.model.picked]
        if trackers:
            self.model.current = trackers[0]
        self.show("run" if trackers and all(one.is_busy for one in trackers) else "plan")

    def _usable_selection(self) -> Listing | None:
        listing = self._table.selected
        if listing and listing.problem:
            self.say(f"{listing.device.name} cannot be used: {listing.problem}", error=True)
        elif not listing and self.model.inventory:
            self.say(self.model.inventory.why_none_usable, error=True)
        return listing if listing and listing.usable else None

    def _moved(self) -> None:
        self._facts.top = 0
        if (listing := self._table.selected) and listing.usable:
            self.model.current = self.model.tracker_of(listing)
            if not self._marking:
                self.model.picked = []
                self.model.pick(listing)

    def _mark(self, listing: Listing) -> Text:
        if not listing.usable:
            return Text(" ✗", "red")
        return Text("[x]", "green") if listing in self.model.picked else Text("[ ]", "dim")

    def _completeness(self, listing: Listing, room: int) -> Text:
        if not listing.usable:
            return Text(f"unusable: {listing.problem}", "red")
        tracker = self.model.tracker_of(listing)
        if not tracker.loaded or not tracker.database.cases:
            return state_text(tracker)
        progress = tracker.figures.plan
        stale = any(cell.standing == "stale" for cell in tracker.figures.cells.values())
        word = (
            tracker.state
            if tracker.is_busy
            else "stale"
            if stale
            else "failures"
            if progress.failed
            else "tuned"
        )
        words = f"{int(progress.percent)}% {word}"
        return (
            Text.assemble(bar(progress.percent / 100, room - 15, "green"), " ", words)
            if room > 20
            else Text(words)
        )

    def _selected_tracker(self) -> Tracker | None:
        tracker = self.model.tracker_of(listing) if (listing := self._table.selected) else None
        return tracker if tracker and tracker.loaded else None

    def _draw_facts(self, width: int, height: int) -> list[Text]:
        inventory, listing = self.model.inventory, self._table.selected
        if not inventory:
            return centred("Press Enter twice to tune the best device.", width, height)
        rows: list[Row] = [("Trouble", Text(trouble, "yellow")) for trouble in inventory.troubles]
        if not inventory.usable:
            if not inventory.listings and not inventory.troubles:
                rows.append(("Found", "no OpenCL driver"))
            rows.append(("What to do", Text(INSTALL_ADVICE, "bold")))
        if listing and (unused := self.model.near_match(listing.device)):
            rows.append(("Near match", Text(printable(unused), "yellow")))
        return labelled(rows + (facts(listing) if listing else []), width)

    def _draw_grid(self, width: int, height: int) -> list[Text]:
        tracker = self._selected_tracker()
        return grid_lines(tracker.figures.cells if tracker else {}, width)

    def _draw_last_run(self, width: int, height: int) -> list[Text]:
        tracker = self._selected_tracker()
        if not tracker or not (run := tracker.database.started):
            return centred("There has been none. Enter plans the first.", width, height)
        rows: list[Row] = [
            ("State", Text.assemble(state_text(tracker), f", begun {formatting.moment(run.at)}"))
        ]
        return labelled(rows + tracker.figures.summary, width)
