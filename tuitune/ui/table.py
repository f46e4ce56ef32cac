"""A table with a cursor. Only the rows on show are ever formatted, so its length costs nothing."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar

from rich.text import Text
from textual import events

from tuitune.display.drawing import fitted, wrapped
from tuitune.ui.panes import Scrolling, centred, clickable

T = TypeVar("T")
_GAP = Text("  ")
_LEAST_LEGIBLE, _ROOMY = 6, 30  # widths of a column that wraps


@dataclass(frozen=True)
class Column(Generic[T]):
    title: str
    width: int
    cell: Callable[[T, int], Text | str]  # from an item and the room for it
    right: bool = False
    grows: int = 0  # its share of the spare room
    shrinks: bool = False  # it gives up the room that the others lack
    needs: int = 0  # it is left out of a narrower table
    order: Callable[[T], Any] | None = None
    wraps: bool = False  # the last goes on in further lines: under the cursor, and wherever they fit


class Table(Scrolling, Generic[T]):
    def __init__(
        self,
        columns: Sequence[Column[T]],
        key: Callable[[T], Hashable],
        *,
        id: str,
        title: str = "",
    ) -> None:
        super().__init__(id=id, title=title)
        self.columns, self._key = columns, key
        self.on_cursor: Callable[[], None] = lambda: None  # called when the user has moved it
        self.items: Sequence[T] = ()
        self.cursor = 0
        self.empty = ""  # what it says when it has no rows
        self.leads = True  # other panes follow its cursor, so that is shown even without the focus
        self.sorted_by, self.reversed = "", False
        self.headings: dict[str, str] = {}  # in place of the columns' titles
        self.most_lines: int | None = None  # up to which it asks for the height that cuts nothing off
        self._lines_needed = 2
        self._row_at: list[int] = []  # for each line below the titles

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

    def set_width(self, title: str, width: int) -> None:
        width = max(len(title), width)
        self.columns = [replace(one, width=width) if one.title == title else one for one in self.columns]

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
        self.on_cursor()

    def action_sort_by(self, title: str) -> None:
        self.sorted_by, self.reversed, self.items = title, title == self.sorted_by and not self.reversed, ()

    def action_point(self, row: int) -> None:
        self.move(row - self.cursor)

    async def on_click(self, event: events.Click) -> None:
        if (offset := event.get_content_offset(self)) and 0 < offset.y <= len(self._row_at):
            await self.run_action(f"point({self._row_at[offset.y - 1]})")
            if event.chain == 2 and self.leads and "@click" not in event.style.meta:
                self.app.simulate_key("enter")

    def draw(self, width: int, height: int) -> list[Text]:
        lines = self._lines_on_show(width, height)
        if self.most_lines:
            self.want_lines(min(self._lines_needed, self.most_lines))
        return lines

    def _lines_on_show(self, width: int, height: int) -> list[Text]:
        room = max(1, height - 1)
        self.caption(note=f"{self.cursor + 1:,} of {len(self.items):,}" if len(self.items) > room else "")
        self._row_at, self._lines_needed = [], max(2, len(self.items) + 1)
        if not self.items:
            return centred(self.empty, width, height)
        layout = self._layout(width)
        rows = self._rows(layout, room)
        lines = [Text.assemble("  ", _GAP.join(self._title(*placed) for placed in layout), style="dim")]
        for index, row in rows.items():
            is_marked = index == self.cursor and self._shows_cursor
            for number, cells in enumerate(row):
                line = Text.assemble(("▸ ", "cyan") if is_marked and not number else "  ", cells)
                lines.append(self.highlighted(fitted(line, width)) if is_marked else line)
                self._row_at.append(index)
        return lines[height < 2 :]

    @property
    def _shows_cursor(self) -> bool:
        return self.has_focus or self.leads

    def _rows(self, layout: list[tuple[Column[T], int]], room: int) -> dict[int, list[Text]]:
        """Those on show, by their index."""
        marked = self._row(self.items[self.cursor], layout, wrap=self._shows_cursor)[: max(1, room // 2)]
        if len(self.items) <= (count := room - len(marked) + 1):
            return self._all_rows(layout, room)
        self._lines_needed += len(marked) - 1
        self.top = max(0, self.cursor - count + 1, min(self.top, self.cursor, len(self.items) - count))
        shown = range(self.top, min(len(self.items), self.top + count))
        return {i: marked if i == self.cursor else self._row(self.items[i], layout) for i in shown}

    def _all_rows(self, layout: list[tuple[Column[T], int]], room: int) -> dict[int, list[Text]]:
        """As many are given in full as there is room for, that under the cursor first."""
        rows = {index: self._row(item, layout, wrap=True) for index, item in enumerate(self.items)}
        self.top, self._lines_needed, spare = 0, 1 + sum(map(len, rows.values())), room - len(rows)
        for index in sorted(rows, key=lambda index: index != self.cursor):
            if (more := len(rows[index]) - 1) <= spare:
                spare -= more
            else:
                rows[index] = self._row(self.items[index], layout)
        return rows

    def _row(self, item: T, layout: list[tuple[Column[T], int]], wrap: bool = False) -> list[Text]:
        cells = [Text.assemble(column.cell(item, room)) for column, room in layout]
        (last, room), more = layout[-1], list[Text]()
        start = sum(its_room + len(_GAP) for _, its_room in layout[:-1])
        if wrap and last.wraps and cells[-1].cell_len > room:
            if room >= _ROOMY or cells[-1].cell_len < 2 * room:
                cells[-1], *more = wrapped(cells[-1], room)
            else:  # a narrow column would take many lines, so all of it goes below
                more, cells[-1], start = wrapped(cells[-1], start + room - 2), Text(), 2
        elif last.wraps and room < _LEAST_LEGIBLE:
            cells[-1] = Text()
        first = _GAP.join(fitted(cell, its, c.right) for cell, (c, its) in zip(cells, layout, strict=True))
        return [first, *(Text.assemble(" " * start, line) for line in more)]

    def _title(self, column: Column[T], room: int) -> Text:
        if column.wraps and room < _LEAST_LEGIBLE:
            return Text()
        arrow = ("↑" if self.reversed else "↓") * bool(column.title == self.sorted_by != "")
        title = fitted(self.headings.get(column.title, column.title) + arrow, room, column.right)
        return clickable(title, f"sort_by({column.title!r})") if column.order else title

    def _layout(self, width: int) -> list[tuple[Column[T], int]]:
        columns = [column for column in self.columns if column.needs <= width]
        spare = width - sum(column.width + len(_GAP) for column in columns)
        if spare < 0:
            return [
                (one, max(len(one.title), one.width + spare) if one.shrinks else one.width) for one in columns
            ]
        shares = sum(column.grows for column in columns) or 1
        return [(column, column.width + spare * column.grows // shares) for column in columns]
