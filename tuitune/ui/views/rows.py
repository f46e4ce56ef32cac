"""The rows of the lists of devices: each device, each database without one, and each host without either."""

from collections.abc import Sequence
from typing import NamedTuple

from rich.text import Text

from tuitune.ui.chrome import state_text
from tuitune.ui.machine import Machine
from tuitune.ui.model import Model
from tuitune.ui.table import Column, Table
from tuitune.ui.tracker import Card, Tracker


class DeviceRow(NamedTuple):
    machine: Machine
    card: Card | None = None
    tracker: Tracker | None = None

    @property
    def name(self) -> str:
        return self.card.listing.device.name if self.card else self.tracker.name if self.tracker else ""

    @property
    def title(self) -> str:
        return " · ".join(filter(None, [self.machine.name, self.name]))

    @property
    def is_twin(self) -> bool:
        """Cards of one model in one host share a database, and another of them does its runs."""
        return bool(self.card and self.tracker and self.tracker.card not in (None, self.card))

    @property
    def run(self) -> Tracker | None:
        """The database, if it has a run of this very device to tell of."""
        tracker = self.tracker
        has_run = tracker and tracker.loaded and tracker.database.started and not tracker.starting
        return tracker if has_run and not self.is_twin else None

    @property
    def state(self) -> Text:
        machine = self.machine
        if machine.link == "lost":
            return Text("✗ link lost" if self.card or self.tracker else "✗ no link", "red")
        if self.card and not self.tracker:
            return Text("✗ unusable", "red")
        if self.tracker:
            return Text("· idle", "dim") if self.is_twin else state_text(self.tracker)
        if not machine.is_awaited:
            return Text("✗ no device", "red")
        return Text("· connecting" if machine.link == "connecting" else "· looking", "dim")


def device_rows(model: Model, with_databases: bool = False) -> list[DeviceRow]:
    rows, databases = [], model.databases if with_databases else []
    for machine in model.machines:
        own = [DeviceRow(machine, card, card.tracker) for card in model.cards_of(machine)]
        listed = {row.tracker for row in own}
        own += [
            DeviceRow(machine, None, one) for one in databases if one.machine is machine and one not in listed
        ]
        rows += own or [DeviceRow(machine)]
    return rows


def _name(row: DeviceRow, room: int) -> Text:
    return Text(row.name, "bold" if row.tracker else "dim")


HOST: Column[DeviceRow] = Column(
    "host", 4, lambda row, _: row.machine.name, order=lambda row: row.machine.name
)
ID: Column[DeviceRow] = Column("id", 3, lambda row, _: row.card.listing.id if row.card else "", needs=70)
NAME: Column[DeviceRow] = Column("device", 6, _name, shrinks=True, order=lambda row: row.name)


class DeviceTable(Table[DeviceRow]):
    """Its cursor and the model's current database follow each other."""

    def __init__(self, model: Model, columns: Sequence[Column[DeviceRow]], id: str, title: str = "") -> None:
        super().__init__(columns, lambda row: row, id=id, title=title)
        self._model = model
        self._followed: object = None

    def show_rows(self, rows: Sequence[DeviceRow]) -> None:
        self.show(rows)
        current, selected = self._model.current, self.selected
        if self._followed != (current, len(rows)) and selected and selected.tracker is not current:
            self.select(next((row for row in rows if row.tracker is current and not row.is_twin), selected))
        self._followed = current, len(rows)
        longest_host = max((len(row.machine.name) for row in rows), default=0)
        self.set_width(HOST.title, min(longest_host, self.screen.size.width // 7))
        self.set_width(NAME.title, max((len(row.name) for row in rows), default=0))
        self.want_lines(max(2, len(rows) + 1))

    def move(self, lines: int) -> None:
        super().move(lines)
        if self.selected and self.selected.tracker:
            self._model.current = self.selected.tracker
        self._followed = self._model.current, len(self.items)
