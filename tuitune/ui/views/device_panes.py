"""What a device's database holds, beside its facts in a wide window."""

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Vertical

from tuitune.display import formatting
from tuitune.display.drawing import Row, labelled, wrapped
from tuitune.display.grid import grid_lines
from tuitune.display.results import gain_of
from tuitune.ui.chrome import state_text
from tuitune.ui.panes import Pane
from tuitune.ui.tracker import Tracker
from tuitune.ui.views.cases import CaseTable

_ROOM_FOR_ALL_ROWS = 44


class DevicePanes(Vertical):
    def __init__(self) -> None:
        super().__init__()
        self._tracker: Tracker | None = None
        self._figures: object = None
        self._winners = CaseTable(id="device-winners", title="Greatest gains")
        self._winners.leads, self._winners.empty = False, "There is no winner yet."

    def compose(self) -> ComposeResult:
        yield Pane(self._draw_grid, id="device-grid", title="Library", fit=True)
        yield Pane(self._draw_last_run, id="device-run", title="Last run", fit=True)
        yield self._winners

    def show(self, tracker: Tracker | None) -> None:
        self._tracker = tracker = tracker if tracker and tracker.loaded else None
        if self._figures is not (figures := tracker and tracker.figures):
            self._figures = figures
            states = (state for state in tracker.database.cases.values() if state.winner) if tracker else ()
            if not self._winners.has_focus:
                self._winners.show([])  # back to the first
            ranked = sorted(states, key=lambda state: -(gain_of(state) or 0))
            self._winners.show_cases(ranked, tracker.standings if tracker else None)

    def _draw_grid(self, width: int, height: int) -> list[Text]:
        if not (tracker := self._tracker):
            return []
        has_room = self.screen.size.height >= _ROOM_FOR_ALL_ROWS
        return grid_lines(tracker.figures.all_cells if has_room else tracker.figures.cells, width)

    def _draw_last_run(self, width: int, height: int) -> list[Text]:
        if not (tracker := self._tracker) or not (run := tracker.database.started):
            return wrapped(Text("There has been none. Enter plans the first.", "dim"), width)
        rows: list[Row] = [
            ("State", Text.assemble(state_text(tracker), f", begun {formatting.moment(run.at)}"))
        ]
        return labelled(rows + tracker.figures.summary, width)
