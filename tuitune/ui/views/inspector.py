"""The fifth screen: a database from its grid down to single parameters. It needs no device."""

from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container, Vertical

from tuitune.display import formatting
from tuitune.display.grid import KDB_NOTE, legends, library_with, served_by
from tuitune.display.results import best_rate, default_rate
from tuitune.engine.errors import TuituneError
from tuitune.engine.libraries.registry import describe, library, library_of
from tuitune.engine.planning.plan import Request, one_library
from tuitune.engine.store.records import Case
from tuitune.ui import plots
from tuitune.ui.model import Model
from tuitune.ui.panes import Pane, centred
from tuitune.ui.tracker import Tracker
from tuitune.ui.views import retuning
from tuitune.ui.views.cases import CaseTable
from tuitune.ui.views.grid_pane import GridPane
from tuitune.ui.views.parameters import ParametersPane
from tuitune.ui.views.trials import TrialTable
from tuitune.ui.views.view import View

_GRID, _CASES, _TRIALS, _PARAMETERS = range(4)


class InspectorView(View):
    """A large window shows all levels at once, and a small one the level at hand with the next."""

    SCOPED_CSS = False
    DEFAULT_CSS = """
    #inspector-grid, #inspector-plot, #inspector-trials, #inspector-variant {
        width: 1fr;
    }

    #inspector-top, .-wide.-tall #inspector-bottom {
        layout: horizontal;
    }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding(
            "enter", "level(1)", "open", tooltip="down to the cases, a case's trials and their parameters"
        ),
        Binding("enter", "open_failure", "log", tooltip="on a trial that failed, its log and source"),
        Binding("escape,backspace", "level(-1)", "back", key_display="esc", tooltip="up a level"),
        Binding("b", "bench", "bench", tooltip="time this cell or case beside the host's BLAS and CLBlast"),
        Binding("c", "compare", "compare", tooltip="compare with another database, or an export"),
        Binding("s", "sort", "sort", tooltip="sort by the next column"),
        Binding("S", "reverse", "reverse the order", show=False),
        Binding("m", "tune_missing", "tune missing", tooltip="tune what is unfinished, stale or failed"),
        Binding("r", "retune", "retune", tooltip="tune this cell, or this case, from the start"),
        Binding("a", "all_rows", "all rows", tooltip="all routines and precisions, or only those in use"),
    ]

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self._grid = GridPane(id="inspector-grid")
        self._plot = Pane(self._draw_plot, id="inspector-plot")
        self._cases = CaseTable(id="inspector-cases")
        self._trials = TrialTable(id="inspector-trials")
        self._trial = Pane(self._trials.details, id="inspector-trial", title="Trial", fit=True)
        self._parameters = ParametersPane(id="inspector-parameters")
        self._top, self._bottom = Container(id="inspector-top"), Container(id="inspector-bottom")
        self._variant = Vertical(id="inspector-variant")
        self._levels: list[Pane] = [self._grid, self._cases, self._trials, self._parameters]
        self._level, self._shows_all_rows = _GRID, False
        self._opened: Tracker | None = None

    def compose(self) -> ComposeResult:
        with self._top:
            yield self._grid
            yield self._plot
        yield self._cases
        with self._bottom:
            yield self._trials
            with self._variant:
                yield self._trial
                yield self._parameters

    def enter(self) -> None:
        if (case := self.about) and library_of(case):
            self._opened, self._grid.place, self._level = self.tracker, (case.row, case.column), _CASES
            self.prepare()
            self._cases.select(case.key)
        self.about = ()
        self._share_room()
        self.screen.set_focus(self._levels[self._level])

    def on_descendant_focus(self) -> None:
        focused = self.screen.focused
        if isinstance(focused, Pane) and focused in self._levels and focused is not self._levels[self._level]:
            self._level = self._levels.index(focused)
            self.enter()

    def on_resize(self) -> None:
        self.redraw()

    def prepare(self) -> None:
        tracker = self.tracker
        self._prepare_grid(tracker if tracker and tracker.figures.plan.cases else None)
        row, column = self._grid.place
        states = tracker.database.cases.values() if tracker else ()
        here = [state for state in states if (state.case.row, state.case.column) == (row, column)]
        here.sort(key=lambda state: (describe(state.case).series, state.case.flops))
        standings = tracker.standings if tracker else None
        before = self._cases.selected
        self._cases.show_cases(here, standings)
        is_other_cell = not before or (before.case.row, before.case.column) != (row, column)
        if is_other_cell and (tried := next((one for one in self._cases.items if one.trials), None)):
            self._cases.select(tried.case.key)  # so that the panes below have something to show
        self._cases.caption(f"Cases of {column}{row}")
        self._cases.empty = self._why_no_cases()
        state = self._cases.selected
        self._trials.show_case(state, standings)
        self._parameters.show(state, self._trials.selected)
        title = f"{state.case.unit} of {describe(state.case).series} by size" if state else "By size"
        self._plot.caption(title, "▒ default  █ tuned")
        self._share_room()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        trial = self._trials.selected
        is_failure = self._level == _TRIALS and bool(trial and trial.outcome != "ok")
        has_cases = bool(self.tracker and self.tracker.database.cases)
        if action == "level" and parameters == (1,):
            below = self._trials if self._level == _TRIALS else self._cases
            return self._level < _PARAMETERS and bool(below.items) and not is_failure
        return {
            "level": self._level > _GRID,
            "open_failure": is_failure,
            "sort": self._level in (_CASES, _TRIALS),
            "reverse": self._level in (_CASES, _TRIALS),
            "all_rows": self._level == _GRID and has_cases,
            "bench": has_cases,
            "compare": has_cases,
        }.get(action, bool(self._grid.cells))

    def action_level(self, step: int) -> None:
        self._level += step
        self.enter()

    def action_all_rows(self) -> None:
        self._shows_all_rows = not self._shows_all_rows

    def action_sort(self) -> None:
        (self._cases if self._level == _CASES else self._trials).sort_by_next()

    def action_reverse(self) -> None:
        (self._cases if self._level == _CASES else self._trials).reverse()

    def action_open_failure(self) -> None:
        if (tracker := self.tracker) and (trial := self._trials.selected):
            same = [e for e in tracker.logbook.entries if (e.case, e.variant) == (trial.case, trial.variant)]
            if same:
                self.show("entry", same)

    def action_compare(self) -> None:
        self.show("compare")

    def action_bench(self) -> None:
        if not served_by(self._grid.place[0]):
            from tuitune.display.benchmark import NO_PEER  # `tuitune inspect` starts sooner without it

            self.say(f"{formatting.capitalised(NO_PEER)}.")
        elif (tracker := self.tracker) and self.can_use_device(tracker):
            request = None if (cases := self._cases_at_hand(tracker)) else self._new_cell(tracker, "quick")
            if cases := request.cases if request else cases:
                self.show("bench", (tracker.card, cases))

    def action_tune_missing(self) -> None:
        if (tracker := self.tracker) and self.can_use_device(tracker):
            if (request := retuning.for_missing(tracker, self._grid.place[0])).cases:
                self.tune(tracker, request)
            else:
                self.say("Nothing in the plan is missing. r tunes a cell that was not asked for.")

    def action_retune(self) -> None:
        if not (tracker := self.tracker) or not self.can_use_device(tracker):
            return
        if cases := self._cases_at_hand(tracker):
            from tuitune.ui.dialogs import Question  # `tuitune inspect` starts sooner without it

            what = cases[0].key if len(cases) == 1 else f"{len(cases)} cases of {cases[0].cell}"
            text = f"Tune {what} from the start? Its trials are set aside, and winners serve until beaten."
            again, question = Request(cases, rebuild=True), Question("Retune", text, {"r": "retune"})
            self.app.push_screen(question, lambda answer: self.tune(tracker, again) if answer else None)
        elif request := self._new_cell(tracker, self.model.draft.selection.effort):
            self.tune(tracker, request)

    def _cases_at_hand(self, tracker: Tracker) -> tuple[Case, ...]:
        selected = self._cases.selected
        return one_library(
            tracker.database, [selected] if selected and self._level > _GRID else self._cases.items
        )

    def _new_cell(self, tracker: Tracker, effort: str) -> Request | None:
        """If there is none, says why."""
        assert tracker.device
        try:
            selection = self.model.draft.selection._replace(effort=effort)
            return retuning.for_new_cell(selection, tracker.device, self._grid.place)
        except TuituneError as error:
            self.say(str(error), error=True)
            return None

    def _prepare_grid(self, tracker: Tracker | None) -> None:
        grid = self._grid
        if not tracker:
            grid.cells, grid.notes = {}, [Text(self.why_empty, "dim")]
            return grid.caption(self.model.current.name if self.model.current else "Database", "")
        grid.cells = cells = tracker.figures.all_cells if self._shows_all_rows else tracker.figures.cells
        if cells and (
            grid.place not in cells or (tracker is not self._opened and not cells[grid.place].cases)
        ):
            grid.place = min(cells, key=lambda place: not cells[place].cases)
        self._opened, grid.notes = tracker, _notes(tracker)
        return grid.caption(tracker.name, _totals(tracker))

    def _share_room(self) -> None:
        (width, height), level = self.screen.size, self._level
        is_large = self.screen.has_class("-wide") and self.screen.has_class("-tall")
        for pane, levels in (
            (self._top, (_GRID, _CASES)),
            (self._grid, (_GRID,)),
            (self._plot, (_CASES,)),
            (self._cases, (_GRID, _CASES)),
            (self._bottom, (_TRIALS, _PARAMETERS)),
            (self._trials, (_TRIALS,)),
            (self._parameters, (_PARAMETERS,)),
        ):
            pane.display = is_large or level in levels
        grid = len(self._grid.lines((width // 2 if is_large else width) - 4)) + 2
        top = max(grid, height // 4) if is_large else grid if level == _GRID else height // 2
        self._top.styles.height = min(top, height - 6)
        self._cases.most_lines = height // 5 if is_large else None
        if not is_large:
            self._cases.want_lines(None)
        self._variant.styles.height = "1fr" if self._parameters.display else "auto"

    def _why_no_cases(self) -> str:
        if not self.tracker or not self._grid.cells:
            return ""
        if self.tracker.kdb_file:
            return self.why_empty
        (row, column), device = self._grid.place, self.tracker.device
        cause = device and library(library_with(row))(device).why_column_unsupported(column)
        return f"{formatting.capitalised(cause)}." if cause else "Not asked for. r tunes it."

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
    cases = f"{plan.percent:g}% · {plan.done:,} of {formatting.count(plan.cases, 'case')}"
    return cases if tracker.kdb_file else f"{cases} · {trials}"


def _notes(tracker: Tracker) -> list[Text]:
    notes = [Text(note, "yellow") for note in (KDB_NOTE, *tracker.kdb_file.notes)] if tracker.kdb_file else []
    notes += legends(tracker.figures.cells)
    if any(cell.standing == "stale" for cell in tracker.figures.cells.values()):
        notes.append(Text("! stale: tuned with another driver or older kernels. m renews it.", "magenta"))
    if damage := tracker.database.damage:
        places = formatting.count(len(damage), "damaged place")
        notes.append(Text(f"{places} skipped; the rest is intact.", "yellow"))
    return notes
