"""How a worker times variants: for as long as it pays, and so that the machine's moods hit all alike."""

import math
from collections.abc import Sequence
from operator import add, truediv
from statistics import median, quantiles

from tuitune.engine.libraries.tunable import Bench, Failure
from tuitune.engine.store.records import Case
from tuitune.engine.workers.messages import Baseline, Order, Times

SHORT_CALL = 0.001  # a default that takes less serves as the baseline
_CLEAR_LOSER = 1.5  # times the best
_TRIAL_SECONDS = 0.01  # of repeated calls, for short ones
_LONG_CALL = 0.002  # for a shorter one, a first call is no fair measure


def time_one(bench: Bench, order: Order, first: float) -> Times:
    """For the order's only variant, whose first call took `first` seconds. A clear loser is dropped early."""
    case, hopeless = order.case, _CLEAR_LOSER * (order.best or math.inf)
    if first > max(hopeless, _TRIAL_SECONDS):  # anything less may have been a stall
        return ((first,),)
    if first >= _LONG_CALL and not order.baseline:
        return ((first, *race(bench, case, order.variants, 0, 2)[0]),)
    times = race(bench, case, order.field, 0, 3)
    if median(_on_scale(times, order.baseline)) <= hopeless:
        more = race(bench, case, order.field, _TRIAL_SECONDS - sum(map(sum, times)), 2)
        times = tuple(map(add, times, more))
    return _on_scale(times, order.baseline), *times[1:]


def race(bench: Bench, case: Case, variants: Sequence[str], seconds: float, fewest_rounds: int) -> Times:
    """Times the variants in turn, each round starting with another, so that drift hits all alike."""
    times: list[list[float]] = [[] for _ in variants]
    spent, rounds = 0.0, 0
    while rounds < fewest_rounds or (spent < seconds and rounds < 15 * fewest_rounds):
        for turn in range(len(variants)):
            index = (turn + rounds) % len(variants)
            if not (taken := bench.time(case, variants[index])) > 0:
                raise Failure("wrong", f"a time of {taken} s cannot be right")
            times[index].append(taken)
            spent += taken
        rounds += 1
    return tuple(map(tuple, times))


def spread_of(times: Sequence[float]) -> float | None:
    """Half the range of the middle half, as a share of the median. One stall hardly moves it."""
    if len(times) < 2:
        return None
    low, middle, high = quantiles(times, method="inclusive")
    return (high - low) / 2 / middle


def _on_scale(times: Times, baseline: Baseline | None) -> tuple[float, ...]:
    """The first variant's times, as they would have been when the baseline's was taken."""
    if not baseline:
        return times[0]
    own, other = times
    # Stalls in the baseline's calls flatter the first ratio, and a false best would bar the true one.
    ratio = max(median(map(truediv, own, other)), min(own) / min(other))
    scale = baseline.seconds * ratio / median(own)
    return tuple(scale * seconds for seconds in own)
