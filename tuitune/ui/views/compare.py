"""The database on show beside another, or an export: before and after an upgrade, or two hosts."""

import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import ClassVar, NamedTuple

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from tuitune.display import comparison, formatting
from tuitune.display.drawing import labelled, wrapped
from tuitune.engine.benchmark.comparison import Change, Comparison, comparisons
from tuitune.engine.errors import TuituneError
from tuitune.engine.sharing.viewing import read_results
from tuitune.engine.store.database import Database
from tuitune.ui.background import in_background
from tuitune.ui.dialogs import Prompt
from tuitune.ui.model import Model
from tuitune.ui.panes import Pane
from tuitune.ui.sheet import Sheet
from tuitune.ui.tracker import Tracker
from tuitune.ui.views.view import View

_ORDERS = "worst first", "best first", "by case"


class Source(NamedTuple):
    name: str
    databases: Sequence[Database]
    tracker: Tracker | None = None


class CompareView(View):
    FOLLOWS_DEVICE = False
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "app.show('inspector')", "back"),
        Binding("o", "open", "open a file", tooltip="compare with a database, an export or a folder"),
        Binding("n", "next", "next database", tooltip="compare with the next device's database"),
        Binding("x", "swap", "swap", tooltip="swap before and after"),
        Binding("s", "sort", "sort", tooltip="the worst first, the best first, or by case"),
    ]

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self._sheet = Sheet(id="compare-cases")
        self._summary = Pane(self._draw_summary, id="compare-summary", title="Compare", fit=True)
        self._other: Source | None = None
        self._found: Comparison | None = None
        self._notice = Text()
        self._is_swapped, self._order = False, 0

    def compose(self) -> ComposeResult:
        yield self._summary
        yield self._sheet

    def enter(self) -> None:
        self.screen.set_focus(self._sheet)
        if not self._other or self._other.tracker is self.tracker:
            self._other = None
            self.action_next()
        self._compare()
        if not self._other:
            self.action_open()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "next":
            return any(not self._other or one is not self._other.tracker for one in self._candidates())
        return action == "open" or bool(self._found)

    def action_next(self) -> None:
        if candidates := self._candidates():
            now = self._other and self._other.tracker
            self._other = _source(
                candidates[(candidates.index(now) + 1) % len(candidates) if now in candidates else 0]
            )
            self._compare()

    def action_open(self) -> None:
        def accept(name: str) -> None:
            if not os.path.lexists(path := os.path.expanduser(name.strip())):  # noqa: PTH111
                raise TuituneError(f"there is no {path or 'name'}; name a database, an export or a folder")
            self.run_worker(self._read(Path(path).absolute()), exclusive=True)

        hint = "A database, an export, or a folder of databases on this machine. It counts as before."
        self.app.push_screen(Prompt("Compare with", hint, "", accept, takes_path=True))

    def action_swap(self) -> None:
        self._is_swapped = not self._is_swapped
        self._compare()

    def action_sort(self) -> None:
        self._order = (self._order + 1) % len(_ORDERS)
        self._compare()

    def on_data_table_header_selected(self, event: Sheet.HeaderSelected) -> None:
        self._order = 2 if event.column_index == 0 else int(self._order == 0)
        self._compare()

    async def _read(self, path: Path) -> None:
        self._notice = Text(f"Reading {formatting.path(path)}…", "yellow")
        self.redraw()
        try:
            self._other = Source(formatting.path(path), await in_background(partial(read_results, path)))
            self._is_swapped = False
            self._compare()
        except TuituneError as error:
            self._notice = Text(f"✗ {error}", "red")
        self.redraw()

    def _candidates(self) -> list[Tracker]:
        """Those of the same model first."""
        others = [one for one in self.model.databases if one is not self.tracker and one.database.cases]
        name = self.tracker and self.tracker.name
        return sorted(others, key=lambda one: one.name != name)

    def _sources(self) -> tuple[Source, Source] | None:
        if not self._other or not self.tracker:
            return None
        return (
            (_source(self.tracker), self._other) if self._is_swapped else (self._other, _source(self.tracker))
        )

    def _compare(self) -> None:
        sources = self._sources()
        found = comparisons(sources[0].databases, sources[1].databases) if sources else []
        self._found = next(iter(found), None)
        empty = "That holds no results. " * bool(sources)
        self._notice = Text(
            "" if self._found else f"{empty}Press o to name a database or an export.", "yellow"
        )
        self._sheet.start(f"Cases, {_ORDERS[self._order]}", comparison.HEADINGS)
        for change in self._sorted(self._found.changes if self._found else []):
            self._sheet.append(comparison.cells(change))

    def _sorted(self, changes: list[Change]) -> list[Change]:
        if _ORDERS[self._order] == "best first":
            return sorted(changes, key=lambda change: -(change.ratio or 0))
        return changes if _ORDERS[self._order] == "by case" else comparison.worst_first(changes)

    def _draw_summary(self, width: int, height: int) -> list[Text]:
        lines = wrapped(self._notice, width) if self._notice else []
        if self._found and (sources := self._sources()):
            rows = comparison.summary(self._found)
            rows[:2] = [
                (label, Text.assemble((source.name, "bold"), ": ", text))
                for source, (label, text) in zip(sources, rows, strict=False)
            ]
            lines += labelled(rows, width)
        return lines


def _source(tracker: Tracker) -> Source:
    host = tracker.machine.host
    return Source(tracker.path.name if host.is_local else tracker.machine.name, [tracker.database], tracker)
