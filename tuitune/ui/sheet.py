"""Textual's own table, for rows that do not change while they are on show.

It measures every row that it is given, which takes 100 ms for a case's trials, and sends all its lines
when one cell changes. So a list that follows a cursor or a run is a `Table` instead.
"""

from collections.abc import Sequence
from typing import ClassVar

from rich.text import Text
from textual.binding import Binding, BindingType
from textual.widgets import DataTable

from tuitune.engine.errors import printable


class Sheet(DataTable[Text]):
    """Its first and last columns are words, and those between are numbers."""

    DEFAULT_CSS = """
    Sheet, Sheet:focus {
        background: $background;
        background-tint: transparent;
        scrollbar-size: 1 1;

        & > .datatable--header, &:ansi > .datatable--header {
            background: $background;
            background-tint: transparent;
            text-style: dim;
        }

        & > .datatable--cursor {
            background: $foreground 15%;
        }

        &:ansi > .datatable--cursor {
            background: ansi_default;
            text-style: reverse;
        }
    }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("k", "cursor_up", show=False),
        Binding("j", "cursor_down", show=False),
        Binding("home,g", "scroll_top", show=False),
        Binding("end,G", "scroll_bottom", show=False),
    ]

    def __init__(self, id: str) -> None:
        super().__init__(id=id, cursor_type="row", cursor_foreground_priority="renderable")

    def start(self, title: str, headings: Sequence[str] = ()) -> None:
        self.border_title = Text(printable(title))
        self.clear(columns=True).add_columns(*_aligned([Text(heading) for heading in headings]))

    def append(self, cells: Sequence[Text]) -> None:
        self.add_row(*_aligned(cells))


def _aligned(cells: Sequence[Text]) -> list[Text]:
    """Text from a file or another host may hold anything."""
    return [
        Text.assemble(
            cell if cell.plain.isprintable() else " ".join(printable(cell.plain).split()),
            justify="right" if 0 < index < len(cells) - 1 else "left",
        )
        for index, cell in enumerate(cells)
    ]
