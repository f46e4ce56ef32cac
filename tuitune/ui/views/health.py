"""Every device's sensors, and the history of one."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from tuitune.ui.model import Model
from tuitune.ui.table import Column
from tuitune.ui.views.health_pane import HealthPane, health_cell
from tuitune.ui.views.rows import HOST, ID, NAME, DeviceRow, DeviceTable, device_rows
from tuitune.ui.views.view import View


class HealthView(View):
    FOLLOWS_DEVICE = False
    SCOPED_CSS = False
    DEFAULT_CSS = """
    #health-list {
        max-height: 40%;
    }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "open", "its run", tooltip="open this device's run")
    ]

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        columns: list[Column[DeviceRow]] = [
            HOST,
            ID,
            NAME,
            Column("state", 14, lambda row, _: row.state, needs=100),
            Column("now", 24, lambda row, room: health_cell(row.card, room), grows=1),
        ]
        self._table = DeviceTable(model, columns, id="health-list", title="Devices")
        self._health = HealthPane(id="health-history")

    def compose(self) -> ComposeResult:
        yield self._table
        yield self._health

    @property
    def wants_health(self) -> bool:
        return True

    def enter(self) -> None:
        self.screen.set_focus(self._table)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "open" or bool(self._table.selected and self._table.selected.tracker)

    def action_open(self) -> None:
        self.show("run")

    def prepare(self) -> None:
        self._table.show_rows([row for row in device_rows(self.model) if row.tracker or not row.card])
        if row := self._table.selected:
            self._health.show(row.machine, row.card)
