"""Which variant to try next: Bayesian optimisation with a Gaussian process.

The search keeps no state. A proposal follows from the trials so far, so resuming needs nothing
but the records. The process models ranks, not times: a variant that is 70 times slower than the
rest then says no more than one that is merely the slowest.
"""

import math
from collections.abc import Collection, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from tuitune.engine.space import Points, Space

Floats = NDArray[np.float64]

_RANDOM_STARTS = 6
_POOL = 1500  # random candidates, beside the neighbours of the best
_LENGTH_SCALE = 1.5
_HAMMING_WEIGHT = 0.02  # any change of a value is a step, however close the values
_NOISE = 0.005
_OPTIMISM = 3.0  # standard deviations added to the mean; with fewer, a search stays on the first hill
_MOST_OBSERVATIONS = 300  # the cost grows with the cube


def propose(
    spaces: Sequence[Space], times: Mapping[str, float | None], pending: Collection[str], seed: int
) -> str | None:
    """A variant that is neither in `times` (None: it failed) nor pending; None if there is none left."""
    rng = np.random.default_rng([seed, len(times), len(pending)])
    for space in sorted(spaces, key=lambda space: _family_handicap(space, times, pending)):
        known = [
            (time or math.inf, point) for variant, time in times.items() if (point := space.point(variant))
        ]
        known.sort(key=lambda pair: pair[0])
        waiting = [point for variant in pending if (point := space.point(variant))]
        observed, taken = (
            _points(space, [p for _, p in known]),
            _points(space, [p for _, p in known] + waiting),
        )
        candidates = _candidates(space, observed, taken, rng)
        if not len(candidates):
            continue
        if len(taken) < _RANDOM_STARTS or len(observed) < 2:
            return space.variant(candidates[0])
        # Of very many, the best and an even sample of the rest.
        stride = max(1, 2 * len(known) // _MOST_OBSERVATIONS)
        kept = np.union1d(np.arange(len(known))[: _MOST_OBSERVATIONS // 3], np.arange(0, len(known), stride))
        merit = _merit(np.array([time for time, _ in known]))
        scores = _upper_bounds(space, observed[kept], merit[kept], _points(space, waiting), candidates)
        return space.variant(candidates[scores.argmax()])
    return None


def _family_handicap(space: Space, times: Mapping[str, float | None], pending: Collection[str]) -> float:
    """The family's best time, less the benefit of the doubt, which fades as it is tried."""
    own = [time for variant, time in times.items() if variant.startswith(f"{space.family} ")]
    count = len(own) + sum(variant.startswith(f"{space.family} ") for variant in pending)
    worst = max(filter(None, times.values()), default=1.0)
    return min(filter(None, own), default=worst) / (1 + 1 / (1 + count))


def _points(space: Space, rows: Sequence[Sequence[int]]) -> Points:
    return np.array(rows, np.int16).reshape(len(rows), len(space.counts))


def _candidates(space: Space, best_first: Points, taken: Points, rng: np.random.Generator) -> Points:
    """Untried variants: random ones first, then those a change or a few away from the best."""
    used = space.numbers(taken)
    untried = space.sample[~np.isin(space.numbers(space.sample), used)]
    pool = untried[rng.permutation(len(untried))[:_POOL]]
    if not len(best_first):
        return pool
    parents = np.repeat(best_first[:4], 600, axis=0)
    changed = rng.random(parents.shape) < 2 / len(space.counts)
    near = np.where(changed, rng.integers(space.counts, size=parents.shape), parents).astype(np.int16)
    numbers, firsts = np.unique(space.numbers(near), return_index=True)
    return np.concatenate([pool, space.valid(near[firsts[~np.isin(numbers, used)]])])


def _merit(rising_times: Floats) -> Floats:
    """Standardised ranks, higher for faster. Equal times, as of failures, get equal ranks."""
    ranks = (
        np.searchsorted(rising_times, rising_times, "left")
        + np.searchsorted(rising_times, rising_times, "right")
    ) / 2
    return np.asarray((ranks.mean() - ranks) / (ranks.std() or 1))


def _upper_bounds(
    space: Space, observed: Points, merit: Floats, pending: Points, candidates: Points
) -> Floats:
    """A pending variant is taken to turn out as predicted: it lowers the variance near it, and
    leaves the mean alone. That spreads a batch of proposals out."""
    known = np.concatenate([observed, pending])
    lower = np.linalg.cholesky(_covariance(space, known, known) + _NOISE * np.eye(len(known)))
    whiten = np.linalg.inv(lower)
    projected = whiten @ _covariance(space, known, candidates)
    count = len(observed)
    mean = (whiten[:count, :count] @ merit) @ projected[:count]
    variance = np.maximum(1 - (projected**2).sum(axis=0), 0)
    return np.asarray(mean + _OPTIMISM * np.sqrt(variance))


def _covariance(space: Space, first: Points, second: Points) -> Floats:
    """Matern 3/2."""
    a, b = _features(space, first), _features(space, second)
    squares = (a**2).sum(axis=1)[:, None] + (b**2).sum(axis=1) - 2 * a @ b.T
    distance = np.sqrt(3 * np.maximum(squares, 0)) / _LENGTH_SCALE
    return np.asarray((1 + distance) * np.exp(-distance))


def _features(space: Space, points: Points) -> Floats:
    """Each parameter's position from 0 to 1, then one column for each of its values."""
    one_hot = np.zeros((len(points), space.counts.sum()))
    np.put_along_axis(
        one_hot, points + space.counts.cumsum() - space.counts, math.sqrt(_HAMMING_WEIGHT / 2), axis=1
    )
    return np.hstack([points / np.maximum(space.counts - 1, 1), one_hot])
