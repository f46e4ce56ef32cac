"""A table with a cursor. Only the rows on show are ever formatted, so its length costs nothing."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar

from rich.text import Text
from textual import events

from tuitune.display.drawing import fitted
from tuitune.ui.panes import Scrolling, app_of, centred

T = TypeVar("T")
_GAP = 2


@dataclass(frozen=True)
class Column(Generic[T]):
    title: str
    width: int
    cell: Callable[[T, int], Text | str]  # from an item and the room for it
    right: bool = False
    grows: int = 0  # its share of the spare room
    needs: int = 0  # it is left out of a narrower table
    order: Callable[[T], Any] | None = None


class Table(Scrolling, Generic[T]):
    def __init__(
        self,
        columns: Sequence[Column[T]],
        key: Callable[[T], Hashable],
        *,
        id: str,
        title: str = "",
        on_move: Callable[[], None] = lambda: None,
    ) -> None:
        super().__init__(id=id, title=title)
        self.columns, self._key, self._on_move = columns, key, on_move
        self.items: Sequence[T] = ()
        self.cursor = 0
        self.empty = ""  # what it says when it has no rows
        self.leads = True  # other panes follow its cursor, so that is shown even without the focus
        self.sorted_by, self.reversed = "", False

    @property
    def selected(self) -> T | None:
        return self.items[self.cursor] if self.items else None

    def show(self, items: Sequence[T]) -> None:
        """The cursor stays on its item, or else goes to the first."""
        selected = self.selected
        if order := next((c.order for c in self.columns if c.title == self.sorted_by), None):
            items = sorted(items, key=order, reverse=self.reversed)
        self.items = items
        if selected is None:
            self.cursor = 0
        elif self.cursor >= len(items) or self._key(items[self.cursor]) != self._key(selected):
            self.select(self._key(selected))

    def widen_first_column(self, width: int) -> None:
        first, *others = self.columns
        self.columns = [replace(first, width=max(len(first.title), width)), *others]

    def select(self, key: Hashable) -> None:
        self.cursor = next((index for index, item in enumerate(self.items) if self._key(item) == key), 0)

    def sort_by_next(self) -> None:
        """Goes through the sortable columns, and then back to the order given."""
        titles = [*(column.title for column, _ in self._layout(self.size.width) if column.order), ""]
        index = titles.index(self.sorted_by) + 1 if self.sorted_by in titles else 0
        self.sorted_by, self.reversed, self.items = titles[index % len(titles)], False, ()

    def reverse(self) -> None:
        if not self.sorted_by:
            self.sort_by_next()
        self.reversed, self.items = not self.reversed, ()

    def move(self, lines: int) -> None:
        self.cursor = max(0, min(self.cursor + lines, len(self.items) - 1))
        self._on_move()

    def on_click(self, event: events.Click) -> None:
        if (offset := event.get_content_offset(self)) and 0 <= self.top + offset.y - 1 < len(self.items):
            self.move(self.top + offset.y - 1 - self.cursor)
            app_of(self).repaint()

    def draw(self, width: int, height: int) -> list[Text]:
        rows = max(1, height - 1)
        self.caption(note=f"{self.cursor + 1:,} of {len(self.items):,}" if len(self.items) > rows else "")
        if not self.items:
            return centred(self.empty, width, height)
        self.top = max(0, self.cursor - rows + 1, min(self.top, self.cursor, len(self.items) - rows))
        layout, gap = self._layout(width), Text(" " * _GAP)
        titles = gap.join(fitted(self._title(column), room, column.right) for column, room in layout)
        lines = [Text.assemble("  ", titles, style="dim")]
        for index in range(self.top, min(len(self.items), self.top + rows)):
            cells = gap.join(fitted(c.cell(self.items[index], room), room, c.right) for c, room in layout)
            if index == self.cursor and (self.has_focus or self.leads):
                lines.append(self.highlighted(fitted(Text.assemble(("▸ ", "cyan"), cells), width)))
            else:
                lines.append(Text.assemble("  ", cells))
        return lines[height < 2 :]

    def _title(self, column: Column[T]) -> str:
        return column.title + ("↑" if self.reversed else "↓") * bool(column.title == self.sorted_by != "")

    def _layout(self, width: int) -> list[tuple[Column[T], int]]:
        columns = [column for column in self.columns if column.needs <= width]
        spare = max(0, width - sum(column.width + _GAP for column in columns))
        shares = sum(column.grows for column in columns) or 1
        return [(column, column.width + spare * column.grows // shares) for column in columns]
