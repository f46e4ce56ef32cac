"""The first screen: the devices, what they are, and how far each is tuned."""

from typing import TYPE_CHECKING, ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical

from tuitune.display.device_facts import facts
from tuitune.display.drawing import Row, bar, labelled
from tuitune.engine.errors import printable
from tuitune.engine.host.devices import INSTALL_ADVICE
from tuitune.kernels.model.problem import format_bytes
from tuitune.ui.model import Model
from tuitune.ui.panes import Reader, centred
from tuitune.ui.table import Column
from tuitune.ui.tracker import Card
from tuitune.ui.views.rows import HOST, ID, NAME, DeviceRow, DeviceTable, device_rows
from tuitune.ui.views.view import View

if TYPE_CHECKING:
    from tuitune.ui.views.device_panes import DevicePanes
    from tuitune.ui.views.health_pane import HealthPane


class DevicesView(View):
    FOLLOWS_DEVICE = False
    SCOPED_CSS = False
    DEFAULT_CSS = """
    #device-list {
        max-height: 50%;
    }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "plan", "plan a run", tooltip="plan a run on this device, or on those marked"),
        Binding("space", "mark", "mark", tooltip="mark a device, to tune several at once"),
        Binding(
            "a", "mark_all", "mark all", tooltip="mark the GPUs of all hosts; if there is none, the CPUs"
        ),
        Binding("tab", "app.focus_next", "details", tooltip="scroll the details"),
    ]

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        columns: list[Column[DeviceRow]] = [
            Column("", 3, lambda row, _: self._mark(row)),
            *[HOST] * (len(model.machines) > 1),
            ID,
            NAME,
            Column(
                "platform", 28, lambda row, _: row.card.listing.device.platform if row.card else "", needs=140
            ),
            Column(
                "type",
                4,
                lambda row, _: row.card.listing.device.type[:3].upper() if row.card else "",
                needs=96,
            ),
            Column("memory", 8, _memory, right=True, needs=110 if len(model.machines) > 1 else 70),
            Column("double", 6, _double, needs=96),
            Column("plan", 14, _plan),
            Column("library", 11, _coverage, grows=1),
        ]
        self._table = DeviceTable(model, columns, id="device-list", title="Devices")
        self._table.on_cursor = self._moved
        self._facts = Reader(self._draw_facts, id="device-facts")
        self._below, self._left = Horizontal(), Vertical()
        self._extras: tuple[DevicePanes, HealthPane] | None = None
        self._marking = False  # until a device is marked, the one under the cursor is the one picked

    def compose(self) -> ComposeResult:
        yield self._table
        with self._below, self._left:
            yield self._facts

    @property
    def wants_health(self) -> bool:
        return bool(self._extras and self._extras[1].display) and not self.model.is_at_rest

    def enter(self) -> None:
        self.screen.set_focus(self._table)

    def prepare(self) -> None:
        rows, machine = device_rows(self.model), self.model.machines[0]
        is_bare = len(self.model.machines) == 1 and not self.model.cards
        self._table.empty = (
            "Looking for OpenCL devices…" if machine.is_awaited else "No OpenCL device was found."
        )
        self._table.show_rows([] if is_bare and machine.link != "lost" else rows)
        self._marking |= len(self.model.picked) > 1
        row = self._table.selected
        self._facts.caption(row.name or row.machine.name if row else "")
        self._show_extras(row if row and row.tracker else None)

    def on_resize(self) -> None:
        self.redraw()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "mark_all" or len(self.model.cards) > 1

    def action_mark(self) -> None:
        if card := self._usable_selection():
            others = [one for one in self.model.picked if one is not card] if self._marking else []
            is_marked = self._marking and card in self.model.picked
            self.model.pick(others if is_marked and others else [*others, card])
            self._marking = bool(others) or not is_marked

    def action_mark_all(self) -> None:
        cards = [
            card
            for machine in self.model.machines
            if machine.inventory and machine.inventory.usable
            for card in self.model.cards_of(machine)
            if card.listing in machine.inventory.choose(["all"])
        ]
        self.model.pick([card for card in cards if not card.listing.device.is_cpu] or cards)
        self._marking = bool(cards)

    def action_plan(self) -> None:
        if not self._marking and not self.model.awaited:
            if not (card := self._usable_selection()):
                return
            self.model.pick([card])
        trackers = [card.tracker for card in self.model.picked if card.tracker]
        self.model.current = next(iter(trackers), self.model.current)
        if trackers and all(one.is_busy for one in trackers) and not self.model.wishes.queue:
            self.show("run" if len(trackers) == 1 else "overview")
        else:
            self.show("plan")

    def _show_extras(self, row: DeviceRow | None) -> None:
        """A large window has further panes. They are made only once a device is known."""
        is_wide, is_tall = self.screen.has_class("-wide"), self.screen.has_class("-tall")
        if row and (is_wide or is_tall) and not self._extras:
            from tuitune.ui.views.device_panes import DevicePanes
            from tuitune.ui.views.health_pane import HealthPane

            self._extras = DevicePanes(), HealthPane(id="device-health")
            self._below.mount(self._extras[0])
            self._left.mount(self._extras[1])
        if self._extras:
            panes, health = self._extras
            width = self.screen.size.width // (2 if is_wide else 1) - 4
            needed = len(self._draw_facts(width, 0))
            panes.display = bool(row) and is_wide
            health.display = bool(row) and self.size.height - len(self._table.items) - needed >= 13
            self._facts.want_lines(needed if health.display else None)
            if row:
                panes.show(row.tracker)
                health.show(row.machine, row.card, self.wants_health)

    def _usable_selection(self) -> Card | None:
        row = self._table.selected or DeviceRow(self.model.machines[0])
        machine, inventory = row.machine, row.machine.inventory
        if row.card and row.tracker:
            return row.card
        if row.card:
            self.say(f"{row.name} cannot be used: {row.card.listing.problem}", error=True)
        elif trouble := machine.trouble or (inventory and inventory.why_none_usable):
            self.say(machine.host.naming(trouble), error=True)
        return None

    def _moved(self) -> None:
        self._facts.top = 0
        if (row := self._table.selected) and row.card and row.tracker and not self._marking:
            self.model.pick([row.card])

    def _mark(self, row: DeviceRow) -> Text:
        if not row.tracker:
            return Text("" if row.machine.is_awaited else " ✗", "red")
        return Text("[x]", "green") if row.card in self.model.picked else Text("[ ]", "dim")

    def _draw_facts(self, width: int, height: int) -> list[Text]:
        machine, card, _ = self._table.selected or DeviceRow(self.model.machines[0])
        rows: list[Row] = [("Host", Text(machine.trouble, "red"))] * bool(machine.trouble)
        if not (inventory := machine.inventory):
            return labelled(rows, width) or centred(
                "Press Enter twice to tune the best device.", width, height
            )
        rows += [("Trouble", Text(trouble, "yellow")) for trouble in inventory.troubles]
        if not inventory.usable:
            if not inventory.listings and not inventory.troubles:
                rows.append(("Found", "no OpenCL driver"))
            rows.append(("What to do", Text(INSTALL_ADVICE, "bold")))
        if card and card.near_match:
            rows.append(("Near match", Text(printable(card.near_match), "yellow")))
        return labelled(rows + (facts(card.listing) if card else []), width)


def _memory(row: DeviceRow, room: int) -> str:
    return format_bytes(row.card.listing.device.global_memory) if row.card else ""


def _double(row: DeviceRow, room: int) -> str:
    return ("yes" if row.card.listing.device.has_double else "no") if row.card else ""


def _plan(row: DeviceRow, room: int) -> Text:
    """How much is done of all that was asked for."""
    tracker = row.tracker
    if not tracker or not tracker.loaded or not tracker.database.cases or row.machine.link == "lost":
        return row.state
    figures = tracker.figures
    if tracker.is_busy:
        word = tracker.state
    elif any(cell.standing == "stale" for cell in figures.cells.values()):
        word = "stale"
    else:
        word = "failures" if figures.plan.failed else "done"
    return Text(f"{int(figures.plan.percent)}% {word}")


def _coverage(row: DeviceRow, room: int) -> Text:
    """How much is done of all that could be asked for."""
    if not row.tracker or not row.tracker.loaded:
        return Text()
    done, cells = row.tracker.figures.coverage
    words = f"{done}/{cells} cells"
    drawn = bar(done / (cells or 1), min(56, room - 12), "green")
    return Text.assemble(drawn, " ", words) if room >= 18 else Text(words)
