"""What each parameter of a variant does, and how its values bear on the time."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from rich.text import Text

from tuitune.display import formatting
from tuitune.display.drawing import bar, fitted, wrapped
from tuitune.display.effects import Effect, ValueEffect, effects
from tuitune.display.variants import explained
from tuitune.engine.store.database import CaseState
from tuitune.engine.store.records import Trial
from tuitune.kernels.model.variant import family_of
from tuitune.ui.panes import Reader
from tuitune.ui.plots import level

_KEY = "A factor is between a parameter's best value and its worst. Speeds are shares of the fastest trial's"
_WIDEST_NAME, _ROOM_FOR_BARS = 24, 90


class Parameter(NamedTuple):
    setting: str  # as the variant has it: name=value
    meaning: Text | str
    effect: Effect | None  # of one that has been varied

    @property
    def values(self) -> list[ValueEffect]:
        return self.effect.values if self.effect else []

    def text_of(self, one: ValueEffect) -> Text:
        is_set = self.setting.partition("=")[2] == str(one.value)
        return Text.assemble((str(one.value), "bold underline" * is_set))


class ParametersPane(Reader):
    def __init__(self, id: str) -> None:
        super().__init__(self._draw_lines, id=id, title="Parameters")
        self._state: CaseState | None = None
        self._trial: Trial | None = None
        self._drawn: tuple[object, list[Text]] = None, []

    def show(self, state: CaseState | None, trial: Trial | None) -> None:
        self._state, self._trial = state, trial

    def _draw_lines(self, width: int, height: int) -> list[Text]:
        """It takes all the trials to work them out, so they are kept."""
        if not (state := self._state) or not (trial := self._trial):
            return []
        if self._drawn[0] != (wanted := (trial, len(state.trials), state.winner, width, height)):
            rows = _rows(state, trial.variant)
            lines = _lines(rows, width, _value_bars, f"{_KEY}.")
            if len(lines) > height or width < _ROOM_FOR_BARS:
                lines = _lines(rows, width, _values_abreast, f"{_KEY}, at best, with (the count of trials).")
            self._drawn = wanted, lines
        return self._drawn[1]


def _rows(state: CaseState, variant: str) -> list[Parameter]:
    """Those that matter most come first."""
    settings = {label.partition("=")[0]: (label, words) for label, words in explained(variant)}
    fastest = next(iter(state.ranking()), None)
    is_alike = fastest and (not settings or family_of(fastest.variant) == family_of(variant))
    found = {effect.parameter: effect for effect in effects(state)} if is_alike else {}
    return [Parameter(*settings.get(name, (name, "")), found.get(name)) for name in found | settings]


def _lines(
    rows: Sequence[Parameter], width: int, values: Callable[[Parameter, int], list[Text]], key: str
) -> list[Text]:
    indent = min(_WIDEST_NAME, max((len(row.setting) for row in rows), default=0)) + 2
    lines = []
    for row in rows:
        factor = f"{formatting.gain(row.effect.spread)} " if row.effect else ""
        first, *more = wrapped(Text.assemble((factor, "bold"), row.meaning), max(10, width - indent))
        lines.append(Text.assemble((f"{row.setting} ".ljust(indent), "cyan"), first))
        lines += [Text.assemble(" " * indent, line) for line in more + values(row, width - indent)]
    return lines + wrapped(Text(key, "dim"), width) * any(row.effect for row in rows)


def _value_bars(row: Parameter, width: int) -> list[Text]:
    lines = []
    for one in row.values:
        tried = formatting.count(one.trials, "trial") + f", {one.failures} failed" * bool(one.failures)
        speeds = f" {one.best:4.0%} at best, {one.usual:4.0%} usually" if one.best else " ✗ none worked"
        drawn = bar(one.best or 0, min(30, width - 56), _colour(one))
        lines.append(Text.assemble(fitted(row.text_of(one), 8), drawn, speeds, (f"  {tried}", "dim")))
    return lines


def _values_abreast(row: Parameter, width: int) -> list[Text]:
    """Lines break between values."""
    lines: list[Text] = []
    for one in row.values:
        speed = (f"{level(one.best)}{one.best:.0%}", _colour(one)) if one.best else ("✗ failed", "red")
        text = Text.assemble(row.text_of(one), " ", speed, (f" ({one.trials})", "dim"))
        if not lines or lines[-1].cell_len + text.cell_len > width:
            lines.append(Text())
        lines[-1].append_text(text).append("  ")
    return lines


def _colour(one: ValueEffect) -> str:
    return "green" if one.is_chosen else "blue"
