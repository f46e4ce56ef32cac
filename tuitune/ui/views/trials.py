"""A case's trials as a table, and one of them in full."""

import math
from collections.abc import Sequence

from rich.text import Text

from tuitune.display import formatting
from tuitune.display.drawing import Row, bar, labelled
from tuitune.display.grid import Standings
from tuitune.display.variants import spread_text, spread_words
from tuitune.engine.libraries.registry import describe
from tuitune.engine.parameters import readable
from tuitune.engine.store.database import CaseState
from tuitune.engine.store.records import Trial
from tuitune.ui.log_lines import kind_text
from tuitune.ui.table import Column, Table


class TrialTable(Table[Trial]):
    def __init__(self, id: str) -> None:
        columns: list[Column[Trial]] = [
            Column("#", 4, lambda t, _: str(self._numbers[t.variant]), right=True, order=self._number),
            Column("outcome", 8, lambda trial, _: kind_text(self._outcome(trial)), order=self._outcome),
            Column("rate", 8, self._rate, right=True, order=lambda trial: trial.seconds or math.inf),
            Column("spread", 6, lambda trial, _: Text(spread_text(trial), "dim"), right=True, needs=60),
            Column("", 12, self._bar, needs=110),
            Column("", 6, lambda trial, _: self._role(trial)),
        ]
        parameters: Column[Trial] = Column(
            "what differs",
            10,
            lambda t, _: self._parameters(t),
            grows=1,
            wraps=True,
            order=lambda t: t.variant,
        )
        super().__init__([*columns, parameters], lambda trial: trial.variant, id=id)
        self.sorted_by = "rate"
        self.state: CaseState | None = None
        self._default: str | None = None
        self._usual: set[str] = set()
        self._numbers: dict[str, int] = {}
        self._fastest = 0.0
        self._shown: object = None

    def show_case(self, state: CaseState | None, standings: Standings | None) -> None:
        wanted = state and (id(state.trials), len(state.trials), self.sorted_by, self.reversed)
        if state is not self.state:
            self.items = ()
        if state is not self.state or wanted != self._shown or not self.items:
            trials = list(state.trials.values()) if state else []
            self.state, self._shown = state, wanted
            self._default = standings.default(state) if standings and state else None
            self._usual = _usual_words(self._default, trials)
            self._numbers = {trial.variant: number for number, trial in enumerate(trials, 1)}
            self._fastest = min((trial.seconds for trial in trials if trial.seconds), default=0.0)
            self.show(trials)
        self.headings["rate"] = state.case.unit if state else ""
        self.caption(f"Trials of {state.case.key}" if state else "Trials")
        self.empty = state.closed.reason if state and state.closed else "No variant has been tried."

    def details(self, width: int, height: int) -> list[Text]:
        if not (trial := self.selected) or not self.state:
            return []
        outcome, about = Text.assemble(kind_text(self._outcome(trial))), describe(self.state.case)
        if trial.seconds:
            unit = "a round" if len(about.calls) > 1 else "a call"
            outcome.append(f", {formatting.call_time(trial.seconds)} {unit}")
            outcome.append(f" ({spread})" if (spread := spread_words(trial)) else "")
        winner = self.state.winner
        winners_trial = self.state.trials.get(winner.variant) if winner else None
        if self._outcome(trial) != trial.outcome:
            outcome.append(", but disqualified since")
        elif winner and trial is winners_trial:
            outcome.append(f"; won the rematch with {formatting.call_time(winner.seconds)}")
        elif (
            winner
            and winners_trial
            and trial.at < winner.at
            and (trial.seconds or math.inf) < (winners_trial.seconds or 0)
        ):
            outcome.append("; not clearly faster in the rematch")
        rows: list[Row] = [("Outcome", outcome.append(f": {trial.cause}" if trial.cause else ""))]
        rows.append(("Variant", self._parameters(trial, everything=True)))
        if about.calls:
            rows.append(("Timed on", ", ".join(about.calls)))
        if about.checked:
            rows.append(("Checked", about.checked))
        return labelled(rows, width)

    def _number(self, trial: Trial) -> int:
        return self._numbers[trial.variant]

    def _outcome(self, trial: Trial) -> str:
        return self.state.banned.get(trial.variant, trial.outcome) if self.state else trial.outcome

    def _rate(self, trial: Trial, room: int) -> Text:
        return Text(formatting.rate(self.state.case.gflops(trial.seconds) if self.state else None), "bold")

    def _bar(self, trial: Trial, room: int) -> Text:
        return bar(self._fastest / trial.seconds, room) if trial.seconds else Text()

    def _role(self, trial: Trial) -> Text:
        if self.state and self.state.winner and self.state.winner.variant == trial.variant:
            return Text("winner", "bold green")
        return Text()

    def _parameters(self, trial: Trial, everything: bool = False) -> Text:
        """A line has room only for what differs from the default."""
        usual, words = self._usual, trial.variant.split(" ")
        if everything:
            return Text(" ").join(
                Text(readable(word), "" if word in usual else "bold cyan") for word in words
            )
        if trial.variant == self._default:
            return Text.assemble(("the default", "yellow"), (f": {trial.variant}" * (len(words) == 1), "dim"))
        return Text(readable(" ".join(word for word in words if word not in usual or words[0] not in usual)))


def _usual_words(default: str | None, trials: Sequence[Trial]) -> set[str]:
    """The default's or, where its parameters are not known, what all other variants have in common."""
    others = [set(trial.variant.split(" ")) for trial in trials if trial.variant != default]
    if default and " " not in default and len(others) > 1:
        return set.intersection(*others)
    return set((default or "").split(" "))
