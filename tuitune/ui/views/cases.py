"""The table of cases, which the plan, the run and the inspector all show."""

from collections.abc import Sequence

from rich.text import Text

from tuitune.display import formatting
from tuitune.display.grid import Standings, marked
from tuitune.display.results import best_rate, default_rate, gain_of, gain_text
from tuitune.engine.libraries.registry import describe
from tuitune.engine.parameters import readable
from tuitune.engine.store.database import CaseState
from tuitune.ui.table import Column, Table

_NARROWEST_NAME, _WIDEST_NAME = 23, 40


class CaseTable(Table[CaseState]):
    def __init__(self, id: str, title: str = "", brief: bool = False) -> None:
        columns: list[Column[CaseState]] = [
            Column(
                "case", 0, lambda state, _: _name(state), shrinks=True, order=lambda state: state.case.flops
            ),
            Column("state", 9, self._standing, order=lambda state: state.standing),
            Column("trials", 6, _trials, right=True, needs=70),
            Column("default", 8, lambda state, _: formatting.rate(default_rate(state)), right=True, needs=63),
            Column("rate", 8, _rate, right=True, order=lambda state: -(best_rate(state) or 0)),
            Column("gain", 5, _gain, right=True, order=lambda state: -(gain_of(state) or 0)),
            Column("winner", 0, _winner, grows=1, wraps=True),
        ]
        super().__init__(columns[:-1] if brief else columns, lambda state: state.case.key, id=id, title=title)
        self._standings: Standings | None = None

    def show_cases(self, states: Sequence[CaseState], standings: Standings | None) -> None:
        self._standings = standings
        self.show(states)
        if states:
            longest = max(len(state.case.key) for state in states)
            self.set_width("case", max(_NARROWEST_NAME, min(longest, _WIDEST_NAME)))
            units = {state.case.unit for state in states}
            self.headings["rate"] = units.pop() if len(units) == 1 else "rate"

    def _standing(self, state: CaseState, room: int) -> Text:
        return marked(self._standings.standing(state) if self._standings else state.standing)


def variant_text(variant: str) -> Text:
    family, _, parameters = readable(variant).partition(" ")
    return Text.assemble((family, "magenta"), " ", parameters)


def _name(state: CaseState) -> str:
    return describe(state.case).title


def _trials(state: CaseState, room: int) -> str:
    both = f"{len(state.trials)}/{state.goal()}"
    return both if len(both) <= room else str(len(state.trials))


def _rate(state: CaseState, room: int) -> Text:
    return Text(formatting.rate(best_rate(state)), "bold")


def _gain(state: CaseState, room: int) -> Text:
    return gain_text(gain_of(state))


def _winner(state: CaseState, room: int) -> Text:
    if state.closed:
        return Text(state.closed.reason, "dim")
    if not state.winner:
        return Text()
    return Text.assemble(("imported: " * state.winner.imported, "yellow"), variant_text(state.winner.variant))
