"""What each parameter of a variant does, and how its values bear on the time."""

from rich.text import Text

from tuitune.display import formatting
from tuitune.display.drawing import wrapped
from tuitune.display.effects import Effect, ValueEffect, effects
from tuitune.display.variants import explained
from tuitune.engine.store.database import CaseState
from tuitune.engine.store.records import Trial
from tuitune.kernels.model.variant import family_of
from tuitune.ui.panes import Reader
from tuitune.ui.plots import level

_KEY = "Below a parameter: each value's best speed, of the fastest trial's, and (its count of trials)."
_WIDEST_NAME = 24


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
        if self._drawn[0] != (wanted := (trial, len(state.trials), state.winner, width)):
            self._drawn = wanted, _lines(state, trial.variant, width)
        return self._drawn[1]


def _lines(state: CaseState, variant: str, width: int) -> list[Text]:
    """Those that matter most come first."""
    settings = {label.partition("=")[0]: (label, words) for label, words in explained(variant)}
    fastest = next(iter(state.ranking()), None)
    is_alike = fastest and (not settings or family_of(fastest.variant) == family_of(variant))
    found = {effect.parameter: effect for effect in effects(state)} if is_alike else {}
    rows = {name: settings.get(name, (name, "")) for name in (*found, *settings)}
    indent = min(_WIDEST_NAME, max((len(label) for label, _ in rows.values()), default=0)) + 2
    lines = []
    for name, (label, meaning) in rows.items():
        effect = found.get(name)
        weight = f"{formatting.gain(effect.spread)} " if effect else ""
        first, *more = wrapped(Text.assemble((weight, "bold"), meaning), max(10, width - indent))
        more += _values(effect, label, width - indent) if effect else []
        lines.append(Text.assemble((f"{label} ".ljust(indent), "cyan"), first))
        lines += [Text.assemble(" " * indent, line) for line in more]
    return lines + wrapped(Text(_KEY, "dim"), width) if found else lines


def _values(effect: Effect, setting: str, width: int) -> list[Text]:
    """Lines break between values."""
    lines = [Text()]
    for one in effect.values:
        text = _value(one, is_set=setting == f"{effect.parameter}={one.value}")
        if lines[-1] and lines[-1].cell_len + text.cell_len > width:
            lines.append(Text())
        lines[-1].append_text(text).append("  ")
    return lines


def _value(one: ValueEffect, is_set: bool) -> Text:
    colour = "green" if one.is_chosen else "blue"
    speed = (f"{level(one.best)}{one.best:.0%}", colour) if one.best else ("✗ failed", "red")
    return Text.assemble(
        (str(one.value), "bold underline" if is_set else ""), " ", speed, (f" ({one.trials})", "dim")
    )
