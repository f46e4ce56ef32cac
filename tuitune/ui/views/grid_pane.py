"""The inspector's grid, with a cursor."""

from collections.abc import Mapping
from typing import ClassVar

from rich.text import Text
from textual import events
from textual.binding import Binding, BindingType

from tuitune.display.drawing import wrapped
from tuitune.display.grid import Cell, Place, blocks_of, grid_lines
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

    def lines(self, width: int) -> list[Text]:
        return grid_lines(self.cells, width) + [line for note in self.notes for line in wrapped(note, width)]

    def action_step(self, down: int, right: int) -> None:
        """To the nearest cell in that direction."""
        spots = self._spots(self.size.width or 80)
        if self.place in spots:
            y, x, _ = spots[self.place]
            ahead = [
                (abs(its_y - y), abs(its_x - x), place)
                for place, (its_y, its_x, _) in spots.items()
                if ((its_y - y) * down > 0 if down else its_y == y and (its_x - x) * right > 0)
            ]
            self.place = min(ahead, default=(0, 0, self.place))[2]

    def action_point(self, x: int, y: int) -> None:
        for place, (line, start, room) in self._spots(self.size.width).items():
            if line == y and start <= x < start + room:
                self.place = place

    async def on_click(self, event: events.Click) -> None:
        if offset := event.get_content_offset(self):
            await self.run_action(f"point({offset.x}, {self._first_line + offset.y})")
            if event.chain == 2:
                self.app.simulate_key("enter")

    async def on_mouse_scroll_down(self) -> None:
        await self.run_action("step(1, 0)")

    async def on_mouse_scroll_up(self) -> None:
        await self.run_action("step(-1, 0)")

    def draw(self, width: int, height: int) -> list[Text]:
        lines, y = self.lines(width), 0
        if spot := self._spots(width).get(self.place):
            y, start, room = spot
            cell = self.highlighted(Text.assemble(("▸", "cyan"), lines[y][start + 1 : start + room]))
            lines[y] = Text.assemble(lines[y][:start], cell, lines[y][start + room :])
        self._first_line = max(0, y - height + 1)
        return lines[self._first_line :]

    def _spots(self, width: int) -> dict[Place, tuple[int, int, int]]:
        """Each cell's line, where it starts, and its width."""
        spots: dict[Place, tuple[int, int, int]] = {}
        y = 0
        for rows, columns, label, room in blocks_of(self.cells, width):
            for line, row in enumerate(rows, y + 1):
                spots |= {(row, column): (line, label + x * room, room) for x, column in enumerate(columns)}
            y += len(rows) + 1
        return {place: spot for place, spot in spots.items() if place in self.cells}
