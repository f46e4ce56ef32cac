"""The best few variants of a case meet the incumbent and the default, timed in turn."""

import math
from collections.abc import Collection, Mapping, Sequence
from statistics import median

from tuitune.engine.store.database import CaseState

MOST_RACES = 4  # in one rematch
_CHALLENGERS = 3
_WITHIN = 1.25  # of the fastest trial
_LEAST_GAIN = 0.005
_SLOWER = 1.05  # a ratio of times that matters to people


def has_new_best(state: CaseState) -> bool:
    """Whether the fastest trial has yet to meet the winner."""
    ranking = state.ranking()
    return bool(ranking) and (not state.winner or ranking[0].at > state.winner.at)


def contenders(
    state: CaseState,
    default: str,
    incumbent: str | None,
    extras: Collection[str] = (),
    barred: Collection[str] = (),
) -> list[str]:
    """The incumbent comes first. Without one, the default holds the title if it works."""
    ranking = [trial for trial in state.ranking() if trial.variant not in barred]
    incumbent = None if incumbent in barred else incumbent
    close = [
        t.variant for t in ranking[:_CHALLENGERS] if (t.seconds or 0) <= _WITHIN * (ranking[0].seconds or 0)
    ]
    close += [trial.variant for trial in ranking if trial.variant in extras]
    works = any(trial.variant == default for trial in ranking)
    return list(dict.fromkeys([*filter(None, [incumbent]), *[default] * works, *close]))


def decide(times: Mapping[str, Sequence[float]], default: str) -> str:
    """The winner, from each contender's time in each round. The first is the incumbent."""
    winner, *challengers = times
    if default in times and median(times[default]) < median(times[winner]):
        winner = default
    fastest = min(challengers, key=lambda variant: median(times[variant]), default=winner)
    return fastest if _clearly_faster(times[fastest], times[winner]) else winner


def in_doubt(times: Mapping[str, Sequence[float]], default: str) -> list[str]:
    """Who should race on, if one seems well ahead of the winner but the noise is too large to tell."""
    winner, fastest = decide(times, default), min(times, key=lambda variant: median(times[variant]))
    if median(times[winner]) < _SLOWER * median(times[fastest]):
        return []
    return [variant for variant in times if variant in (winner, fastest, default)]


def is_slower(times: Sequence[float], default_times: Sequence[float]) -> bool:
    """In the median, and in three rounds out of four."""
    ratios = sorted(ours / theirs for ours, theirs in zip(times, default_times, strict=True))
    return median(ratios) > _SLOWER and ratios[len(ratios) // 4] > 1


def _clearly_faster(challenger: Sequence[float], incumbent: Sequence[float]) -> bool:
    """By several standard errors of the median gain. Pairing the rounds cancels drift."""
    gains = [math.log(theirs / ours) for ours, theirs in zip(challenger, incumbent, strict=True)]
    gain = median(gains)
    # For normal noise, the median's standard error is 1.86 median absolute deviations over root n.
    error = 1.86 * median(abs(one - gain) for one in gains) / math.sqrt(len(gains))
    # From few rounds the error is itself uncertain, as with Student's t.
    errors = 2.5 + 15 / len(gains)
    # Stalls scatter a short call's ratios widely, yet a gap that only one of its times crosses is no chance.
    apart = sorted(challenger)[-2:][0] < min(incumbent)
    return gain > _LEAST_GAIN and (apart or gain > errors * error) and median(challenger) < median(incumbent)
