"""The table of cases, which the plan, the run and the inspector all show."""

from rich.text import Text

from tuitune.display import formatting
from tuitune.display.grid import marked
from tuitune.display.results import best_rate, gain_of, gain_text
from tuitune.engine.libraries.registry import describe
from tuitune.engine.store.database import CaseState
from tuitune.ui.table import Column, Table
from tuitune.ui.views.view import View


def case_table(view: View, id: str, title: str = "", brief: bool = False) -> Table[CaseState]:
    def standing(state: CaseState, room: int) -> Text:
        standings = view.tracker and view.tracker.standings
        return marked(standings.standing(state) if standings else state.standing)

    columns: list[Column[CaseState]] = [
        Column("case", 23, lambda state, _: describe(state.case).title, order=lambda state: state.case.flops),
        Column("state", 9, standing, order=lambda state: state.standing),
        Column("trials", 6, _trials, right=True, needs=70),
        Column("default", 7, lambda state, _: formatting.rate(default_rate(state)), right=True, needs=63),
        Column(
            "GFLOP/s",
            8,
            lambda state, _: Text(formatting.rate(best_rate(state)), "bold"),
            right=True,
            order=lambda state: -(best_rate(state) or 0),
        ),
        Column(
            "gain",
            5,
            lambda state, _: gain_text(gain_of(state)),
            right=True,
            order=lambda s: -(gain_of(s) or 0),
        ),
        Column("winner", 8, lambda state, _: _winner(state), grows=1, needs=90, wraps=True),
    ]
    return Table(columns[:-1] if brief else columns, lambda state: state.case.key, id=id, title=title)


def default_rate(state: CaseState) -> float | None:
    return state.winner.case.gflops(state.winner.default_seconds) if state.winner else None


def variant_text(variant: str) -> Text:
    family, _, parameters = variant.partition(" ")
    return Text.assemble((family, "magenta"), " ", parameters)


def _trials(state: CaseState, room: int) -> str:
    both = f"{len(state.trials)}/{state.goal()}"
    return both if len(both) <= room else str(len(state.trials))


def _winner(state: CaseState) -> Text:
    if state.closed:
        return Text(state.closed.reason, "dim")
    if not state.winner:
        return Text()
    return Text.assemble(("imported: " * state.winner.imported, "yellow"), variant_text(state.winner.variant))
