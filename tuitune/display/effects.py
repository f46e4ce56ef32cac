"""How each parameter's values bear on a case's time, from its trials alone."""

from collections import defaultdict
from statistics import median
from typing import NamedTuple

from tuitune.engine.parameters import Value, parameters_of
from tuitune.engine.store.database import CaseState
from tuitune.kernels.model.variant import family_of


class ValueEffect(NamedTuple):
    """Speeds are shares of the fastest trial's, and None where no variant with the value has worked."""

    value: Value
    best: float | None
    usual: float | None  # the median
    trials: int
    failures: int
    is_chosen: bool  # by the winner or, until there is one, by the fastest trial


class Effect(NamedTuple):
    parameter: str
    values: list[ValueEffect]  # numbers in rising order, then words

    @property
    def spread(self) -> float:
        """How many times as long a call takes, at best, with the worst value that works."""
        return 1 / min(one.best for one in self.values if one.best)


def effects(state: CaseState) -> list[Effect]:
    """For the parameters that vary in the fastest trial's family, the widest spread first.

    A search tries few variants with a value that began badly, so a count of trials belongs beside each.
    """
    if not (ranking := state.ranking()) or not (fastest := ranking[0].seconds):
        return []
    family = family_of(ranking[0].variant)
    has_won = state.winner and family_of(state.winner.variant) == family
    chosen = parameters_of(state.winner.variant if state.winner and has_won else ranking[0].variant)
    speeds = {trial.variant: fastest / trial.seconds for trial in ranking if trial.seconds}
    tried: dict[str, dict[Value, list[float | None]]] = defaultdict(lambda: defaultdict(list))
    for variant in state.trials:
        for name, value in parameters_of(variant).items() if family_of(variant) == family else ():
            tried[name][value].append(speeds.get(variant))
    found = [
        Effect(name, [_effect(one, its[one], one == chosen.get(name)) for one in sorted(its, key=_order)])
        for name, its in tried.items()
        if len(its) > 1 and any(map(any, its.values()))
    ]
    return sorted(found, key=lambda effect: -effect.spread)


def _effect(value: Value, speeds: list[float | None], is_chosen: bool) -> ValueEffect:
    worked = list(filter(None, speeds))
    best, usual = (max(worked), median(worked)) if worked else (None, None)
    return ValueEffect(value, best, usual, len(speeds), len(speeds) - len(worked), is_chosen)


def _order(value: Value) -> tuple[bool, Value]:
    return isinstance(value, str), value
