"""The fourth screen: what has gone wrong."""

from collections.abc import Sequence
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from tuitune.display import formatting
from tuitune.display.grid import row_noun
from tuitune.display.logbook import KINDS, Filter, Group
from tuitune.engine.libraries.registry import all_rows
from tuitune.ui.dialogs import Prompt
from tuitune.ui.evidence import Evidence
from tuitune.ui.log_lines import kind_text
from tuitune.ui.model import Model
from tuitune.ui.panes import Reader
from tuitune.ui.table import Column, Table
from tuitune.ui.views.view import View

_WIDEST_ROW = 16


class LogView(View):
    SCOPED_CSS = False
    DEFAULT_CSS = """
    #log-preview {
        display: none;
    }

    .-tall #log-preview {
        display: block;
    }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "open", "open", tooltip="the variant, the compiler's log and the source"),
        Binding("slash", "search", "search", tooltip="search causes, cases and variants"),
        Binding("t", "kind", "kind", tooltip="only one kind of entry; again for the next"),
        Binding("r", "routine", "routine", tooltip="only one routine; again for the next"),
        Binding("f", "follow(False)", "hold", tooltip="hold the lines still"),
        Binding("f", "follow(True)", "follow", tooltip="follow the newest line"),
        Binding("escape", "clear", "show all", tooltip="drop the filters and the search"),
        Binding("u", "group", "ungroup", tooltip="a line for every repeat; again to group them"),
    ]

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        columns: list[Column[Group]] = [
            Column("last", 15, lambda group, _: Text(formatting.moment(group[-1].at), "dim"), needs=70),
            Column("kind", 7, lambda group, _: kind_text(group[-1].kind)),
            Column("count", 5, lambda group, _: f"{len(group):,}" * (group[0].kind != "run"), right=True),
            Column("routine", 7, lambda group, _: _routines(group), needs=60),
            Column("last case", 28, lambda group, _: group[-1].case, needs=110),
            Column("cause", 10, lambda group, _: group[-1].cause, grows=1, wraps=True),
        ]
        self._table = Table(columns, lambda group: group[0].offset, id="log-lines")
        self._table.on_cursor = self._hold
        self._filter, self._following = Filter(), True
        self._shown: object = None
        self._evidence: Evidence | None = None

    def compose(self) -> ComposeResult:
        yield self._table
        yield Reader(self._draw_preview, id="log-preview", title="Latest of this cause")

    def enter(self) -> None:
        self.screen.set_focus(self._table)

    def prepare(self) -> None:
        tracker, table = self.tracker, self._table
        groups = tracker.logbook.groups(self._filter) if tracker else []
        if self._following or self._shown != (tracker, self._filter):
            table.show(groups)
            table.cursor = max(0, len(groups) - 1)
        else:  # held: lines keep their places, and new causes go below
            held = {group[0].offset for group in table.items}
            table.show([*table.items, *(group for group in groups if group[0].offset not in held)])
        self._shown = tracker, self._filter
        rows = tracker.logbook.rows if tracker else set()
        table.headings["routine"] = row_noun(rows)
        table.set_width("routine", min(_WIDEST_ROW, max(map(len, rows), default=0)))
        kind, row, search, grouped = self._filter
        table.empty = "Nothing has gone wrong." if tracker and tracker.database.cases else self.why_empty
        if kind or row or search:
            table.empty = "No entry matches. Esc shows all."
        words = [kind and f"kind {kind}", row, search and f'"{search}"', "" if grouped else "ungrouped"]
        title = f"Log of {tracker.name}" if tracker and len(self.model.databases) > 1 else "Log"
        table.caption(" · ".join(filter(None, [title, "following" if self._following else "held", *words])))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "follow":
            return parameters != (self._following,)
        return {"open": bool(self._table.items), "clear": self._filter != Filter()}.get(action, True)

    def action_open(self) -> None:
        if self.tracker and (group := self._table.selected):
            self.show("entry", list(group))

    def action_search(self) -> None:
        def search(text: str) -> None:
            self._filter = self._filter._replace(search=text.strip())
            self.redraw()

        self.app.push_screen(Prompt("Search", "In causes, cases and variants.", self._filter.search, search))

    def action_kind(self) -> None:
        self._filter = self._filter._replace(kind=self._next("kind", KINDS))

    def action_routine(self) -> None:
        self._filter = self._filter._replace(row=self._next("row", all_rows()))

    def action_group(self) -> None:
        self._filter = self._filter._replace(grouped=not self._filter.grouped)

    def action_clear(self) -> None:
        self._filter = Filter()

    def action_follow(self, following: bool) -> None:
        self._following = following

    def _hold(self) -> None:
        self._following = False

    def _next(self, name: str, known: Sequence[str]) -> str:
        """The next value that occurs in the log; after the last, all."""
        present = {getattr(entry, name) for entry in self.tracker.logbook.entries} if self.tracker else set()
        values = ["", *(value for value in known if value in present), *sorted(present - {"", *known}), ""]
        now = getattr(self._filter, name)
        return values[values.index(now) + 1] if now in values else ""

    def _draw_preview(self, width: int, height: int) -> list[Text]:
        if not self.tracker or not (group := self._table.selected):
            return []
        if not self._evidence or self._evidence.entry is not group[-1]:
            self._evidence = Evidence(self.tracker, group[-1])
        return self._evidence.report(width)


def _routines(group: Group) -> str:
    routines = {entry.row for entry in group}
    return "several" if len(routines) > 1 else routines.pop()
