"""The fifth screen: a database from its grid down to single trials. It needs no device."""

from typing import ClassVar

from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical

from tuitune.display import formatting
from tuitune.display.grid import KDB_NOTE, legends, library_with
from tuitune.display.results import best_rate
from tuitune.engine.errors import TuituneError
from tuitune.engine.libraries.registry import (
    describe,
    library,
    library_of,
)
from tuitune.engine.planning.plan import Request, one_library
from tuitune.engine.store.records import Case
from tuitune.ui import plots
from tuitune.ui.dialogs import Question
from tuitune.ui.model import Model
from tuitune.ui.panes import Pane, centred
from tuitune.ui.tracker import Tracker
from tuitune.ui.views.cases import case_table, default_rate
from tuitune.ui.views.grid_pane import GridPane
from tuitune.ui.views.trials import TrialTable
from tuitune.ui.views.view import View

_GRID, _CASES, _TRIALS = range(3)


class InspectorView(View):
    SCOPED_CSS = False
    DEFAULT_CSS = """
    #inspector-grid {
        max-height: 100%;
    }

    #inspector-plot, #inspector-trials, #inspector-trial {
        display: none;
    }

    InspectorView.-cases {
        #inspector-grid {
            display: none;
        }

        #inspector-plot {
            display: block;
        }
    }

    InspectorView.-trials {
        #inspector-grid, #inspector-cases, #inspector-left {
            display: none;
        }

        #inspector-trials, #inspector-trial {
            display: block;
        }
    }

    #inspector-right {
        display: none;
    }

    InspectorView.-cases #inspector-right, InspectorView.-trials #inspector-right {
        display: block;
    }

    .-wide.-tall InspectorView.-level {
        layout: horizontal;

        #inspector-left, #inspector-right, #inspector-grid, #inspector-cases {
            display: block;
        }

        #inspector-plot, #inspector-trials, #inspector-trial {
            display: block;
        }
    }

    #inspector-trial {
        height: 6;
    }

    #inspector-plot {
        max-height: 16;
    }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "level(1)", "open", tooltip="down to the cases, then to a case's trials"),
        Binding("enter", "open_failure", "log", tooltip="on a trial that failed, its log and source"),
        Binding("escape,backspace", "level(-1)", "back", key_display="esc", tooltip="up a level"),
        Binding("s", "sort", "sort", tooltip="sort by the next column"),
        Binding("S", "reverse", "reverse the order", show=False),
        Binding("m", "tune_missing", "tune missing", tooltip="tune what is unfinished, stale or failed"),
        Binding("r", "retune", "retune", tooltip="tune this cell, or this case, from the start"),
    ]

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self.add_class("-level")
        self._grid = GridPane(id="inspector-grid")
        self._cases = case_table(self, id="inspector-cases")
        self._trials = TrialTable(id="inspector-trials")
        self._plot = Pane(self._draw_plot, id="inspector-plot")
        self._levels: list[Pane] = [self._grid, self._cases, self._trials]
        self._level = _GRID
        self._opened: Tracker | None = None

    def compose(self) -> ComposeResult:
        with Vertical(id="inspector-left"):
            yield self._grid
            yield self._cases
        with Vertical(id="inspector-right"):
            yield self._plot
            yield self._trials
            yield Pane(self._trials.details, id="inspector-trial", title="Trial")

    def _open_case(self, case: Case) -> None:
        if library_of(case):
            self._opened, self._grid.place, self._level = self.tracker, (case.row, case.column), _CASES
            self.prepare()
            self._cases.select(case.key)

    def enter(self) -> None:
        if self.about:
            self._open_case(self.about)
            self.about = ()
        self.set_class(self._level == _CASES, "-cases")
        self.set_class(self._level == _TRIALS, "-trials")
        self.screen.set_focus(self._levels[self._level])

    def on_descendant_focus(self, event: events.DescendantFocus) -> None:
        focused = self.screen.focused
        if isinstance(focused, Pane) and focused in self._levels and focused is not self._levels[self._level]:
            self._level = self._levels.index(focused)
            self.enter()

    def prepare(self) -> None:
        tracker, grid = self.tracker, self._grid
        grid.cells = tracker.figures.cells if tracker and tracker.figures.plan.cases else {}
        if grid.cells and (tracker is not self._opened or grid.place not in grid.cells):
            self._opened = tracker
            if grid.place not in grid.cells or not grid.cells[grid.place].cases:
                grid.place = min(grid.cells, key=lambda place: not grid.cells[place].cases)
        grid.notes = _notes(tracker) if tracker and grid.cells else [Text(self.why_empty, "dim")]
        grid.caption(
            tracker.name if tracker else "Database", _totals(tracker) if tracker and grid.cells else ""
        )
        row, column = grid.place
        states = tracker.database.cases.values() if tracker else ()
        here = [state for state in states if (state.case.row, state.case.column) == grid.place]
        self._cases.show(sorted(here, key=lambda state: (describe(state.case).series, state.case.flops)))
        self._cases.caption(f"Cases of {column}{row}")
        self._cases.empty = self._why_no_cases()
        selected = self._cases.selected
        self._trials.show_case(selected, tracker.standings if tracker else None)
        series = f" of {describe(selected.case).series}" if selected else ""
        self._plot.caption(f"GFLOP/s{series} by size", "▒ default  █ tuned")

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        trial = self._trials.selected
        if action == "level":
            return (
                self._level > _GRID
                if parameters == (-1,)
                else self._level < _TRIALS and bool(self._cases.items)
            )
        if action == "open_failure":
            return self._level == _TRIALS and bool(trial and trial.outcome != "ok")
        if action in ("sort", "reverse"):
            return self._level > _GRID
        return action not in ("tune_missing", "retune") or bool(self._grid.cells)

    def action_level(self, step: int) -> None:
        self._level += step
        self.enter()

    def action_sort(self) -> None:
        (self._cases if self._level == _CASES else self._trials).sort_by_next()

    def action_reverse(self) -> None:
        (self._cases if self._level == _CASES else self._trials).reverse()

    def action_open_failure(self) -> None:
        if (tracker := self.tracker) and (trial := self._trials.selected):
            same = [e for e in tracker.logbook.entries if (e.case, e.variant) == (trial.case, trial.variant)]
            if same:
                self.show("entry", same)

    def action_tune_missing(self) -> None:
        if (
            not (tracker := self.tracker)
            or not self.can_tune(tracker)
            or not (standings := tracker.standings)
        ):
            return
        states = [
            s for s in tracker.database.cases.values() if standings.standing(s) not in ("done", "unsupported")
        ]
        # A run is for one library, so the one under the cursor goes first.
        first = library_with(self._grid.place[0])
        states.sort(key=lambda state: state.case.library != first)
        if cases := one_library(tracker.database, states):
            run = tracker.database.started
            self.tune(tracker, Request(cases, store_kernels=bool(run and run.store_kernels)))
        else:
            self.say("Nothing in the plan is missing. r tunes a cell that was not asked for.")

    def action_retune(self) -> None:
        if not (tracker := self.tracker) or not self.can_tune(tracker):
            return None
        selected = self._cases.selected
        cases = one_library(
            tracker.database, [selected] if selected and self._level > _GRID else self._cases.items
        )
        if not cases:
            return self._tune_new_cell(tracker)
        what = cases[0].key if len(cases) == 1 else f"{len(cases)} cases of {cases[0].cell}"
        text = f"Tune {what} from the start? The trials so far are set aside; the winners serve until beaten."
        request = Request(cases, rebuild=True)
        question = Question("Retune", text, {"r": "retune"})
        self.app.push_screen(question, lambda answer: self.tune(tracker, request) if answer else None)
        return None

    def _why_no_cases(self) -> str:
        if not self.tracker or not self._grid.cells:
            return ""
        if self.tracker.kdb_file:
            return self.why_empty
        (row, column), device = self._grid.place, self.tracker.device
        cause = device and library(library_with(row))(device).why_column_unsupported(column)
        return f"{cause.capitalize()}." if cause else "Not asked for. r tunes it."

    def _tune_new_cell(self, tracker: Tracker) -> None:
        """With the effort and sizes on the plan's screen."""
        assert tracker.device
        (row, column), selection = self._grid.place, self.model.draft.selection
        name = library_with(row)
        scope = library(name).scope_of_cell(selection.scope, row, column)
        try:
            request = selection._replace(library=name, scope=scope).request(tracker.device)
            if not (cases := tuple(case for case in request.cases if case.row == row)):
                raise TuituneError(f"None of the plan's sizes runs {row}; change them on screen 2.")
            self.tune(tracker, request._replace(cases=cases))
        except TuituneError as error:
            self.say(str(error), error=True)

    def _draw_plot(self, width: int, height: int) -> list[Text]:
        selected = self._cases.selected
        series = selected and describe(selected.case).series
        alike = [
            state for state in self._cases.items if state.winner and describe(state.case).series == series
        ]
        pairs = [
            plots.Pair(describe(state.case).short_size, rate, plots.plottable(default_rate(state)))
            for state in sorted(alike, key=lambda state: state.case.flops)
            if (rate := plots.plottable(best_rate(state)))
        ]
        return plots.paired_bars(pairs, width, height) if pairs else centred("No winner yet.", width, height)


def _totals(tracker: Tracker) -> str:
    plan, trials = tracker.figures.plan, formatting.count(tracker.database.outcomes.total(), "trial")
    return f"{plan.percent:g}% · {plan.done:,} of {formatting.count(plan.cases, 'case')}" + f" · {trials}" * (
        not tracker.kdb_file
    )


def _notes(tracker: Tracker) -> list[Text]:
    notes = [Text(note, "yellow") for note in (KDB_NOTE, *tracker.kdb_file.notes)] if tracker.kdb_file else []
    notes += legends(tracker.figures.cells)
    if any(cell.standing == "stale" for cell in tracker.figures.cells.values()):
        notes.append(Text("! stale: tuned with another driver or older kernels. m renews it.", "magenta"))
    if damage := tracker.database.damage:
        notes.append(
            Text(f"{formatting.count(len(damage), 'damaged place')} skipped; the rest is intact.", "yellow")
        )
    return notes
