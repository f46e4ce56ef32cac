"""The inspector's grid, with a cursor."""

from collections.abc import Mapping
from typing import ClassVar

from rich.text import Text
from textual import events
from textual.binding import Binding, BindingType

from tuitune.display.drawing import wrapped
from tuitune.display.grid import Cell, Place, column_widths, columns_of, grid_lines, rows_of
from tuitune.engine.libraries.registry import DEFAULT_LIBRARY, library
from tuitune.ui.panes import Pane


class GridPane(Pane, can_focus=True):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up,k", "step(-1, 0)", show=False),
        Binding("down,j", "step(1, 0)", show=False),
        Binding("left,h", "step(0, -1)", show=False),
        Binding("right,l", "step(0, 1)", show=False),
    ]

    def __init__(self, id: str) -> None:
        super().__init__(id=id)
        self.cells: Mapping[Place, Cell] = {}
        self.notes: list[Text] = []  # below the grid, or in place of an empty one
        self.place: Place = library(DEFAULT_LIBRARY).first_cell
        self._first_line = 0

    def action_step(self, down: int, right: int) -> None:
        if self.cells:
            row, column = (
                rows_of(self.cells).index(self.place[0]),
                list(columns_of(self.cells)).index(self.place[1]),
            )
            self.action_go(row + down, column + right)

    async def on_click(self, event: events.Click) -> None:
        if self.cells and (offset := event.get_content_offset(self)):
            label, room = column_widths(self.cells, self.size.width)
            await self.run_action(f"go({self._first_line + offset.y - 1}, {(offset.x - label) // room})")
            if event.chain == 2:
                self.app.simulate_key("enter")

    async def on_mouse_scroll_down(self) -> None:
        await self.run_action("step(1, 0)")

    async def on_mouse_scroll_up(self) -> None:
        await self.run_action("step(-1, 0)")

    def draw(self, width: int, height: int) -> list[Text]:
        lines = grid_lines(self.cells, width) if self.cells else []
        y = rows_of(self.cells).index(self.place[0]) + 1 if lines else 0
        if lines:
            label, room = column_widths(self.cells, width)
            start = label + list(columns_of(self.cells)).index(self.place[1]) * room
            end = start + room
            cell = self.highlighted(Text.assemble(("▸", "cyan"), lines[y][start + 1 : end]))
            lines[y] = Text.assemble(lines[y][:start], cell, lines[y][end:])
        lines += [line for note in self.notes for line in wrapped(note, width)]
        self.want_lines(len(lines))
        self._first_line = max(0, y - height + 1) if self.cells else 0
        return lines[self._first_line :]

    def action_go(self, row: int, column: int) -> None:
        rows, columns = rows_of(self.cells), list(columns_of(self.cells))
        self.place = (
            rows[max(0, min(row, len(rows) - 1))],
            columns[max(0, min(column, len(columns) - 1))],
        )
