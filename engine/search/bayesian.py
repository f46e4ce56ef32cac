"""Which variant to try next: Bayesian optimisation with a Gaussian process.

The search keeps no state. A proposal follows from the trials so far, so resuming needs nothing
but the records. The process models speeds, not times: the slow variants are then all much alike,
while the fast ones stand as far apart as they are. Ranks would make a cliff of every small step
among the best, and hold the search on the first hill that it climbs.
"""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tuitune.engine.search.space import Points, Space
from tuitune.kernels.model.variant import family_of

Floats = NDArray[np.floating[Any]]

_RANDOM_STARTS = 3
_POOL = 1500  # random candidates, beside the neighbours of the best
_MEDIAN_MERIT = 0.3  # as a share of the best's
_LENGTH_SCALE = 1.0
_HAMMING_WEIGHT = 0.15  # any change of a value is a step, however close the values
_TREND = 0.3  # the weight of a plane under the hills, which carries what is learnt to far places
_NOISE = 0.03
_OPTIMISM = 3.5  # standard deviations added to the mean; with fewer, a search stays on the first hill
_BRIEF_OPTIMISM = 1.5  # a few trials after good guesses gain more on their hills than on a new one
_MOST_OBSERVATIONS = 300  # the cost grows with the cube


def propose(
    spaces: Sequence[Space],
    times: Mapping[str, float | None],
    pending: Collection[str],
    seed: int,
    is_brief: bool = False,
) -> str | None:
    """A variant that is neither in `times` (None: it failed) nor pending; None if there is none left."""
    optimism = _BRIEF_OPTIMISM if is_brief else _OPTIMISM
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
        bound = _upper_bound(space, observed[kept], merit[kept], _points(space, waiting), optimism)
        # A random pool seldom holds the very peak of the bound, so look around its best as well.
        leaders = candidates[np.argsort(-bound(candidates))[:8]]
        finalists = np.concatenate([leaders, _near(space, leaders, 100, taken, rng)])
        return space.variant(finalists[bound(finalists).argmax()])
    return None


def _family_handicap(space: Space, times: Mapping[str, float | None], pending: Collection[str]) -> float:
    """The family's best time, less the benefit of the doubt, which fades as it is tried."""
    own = [time for variant, time in times.items() if family_of(variant) == space.family]
    count = len(own) + sum(family_of(variant) == space.family for variant in pending)
    worst = max(filter(None, times.values()), default=1.0)
    return min(filter(None, own), default=worst) / (1 + 1 / (1 + count))


def _points(space: Space, rows: Sequence[Sequence[int]]) -> Points:
    return np.array(rows, np.int16).reshape(len(rows), len(space.counts))


def _candidates(space: Space, best_first: Points, taken: Points, rng: np.random.Generator) -> Points:
    """Untried variants: random ones first, then those near the best."""
    untried = space.sample[~np.isin(space.numbers(space.sample), space.numbers(taken))]
    pool = untried[rng.permutation(len(untried))[:_POOL]]
    if not len(best_first):
        return pool
    return np.concatenate([pool, _near(space, best_first[:4], 600, taken, rng)])


def _near(space: Space, centres: Points, draws: int, taken: Points, rng: np.random.Generator) -> Points:
    """Untried variants a change or a few away from the centres, from `draws` attempts at each."""
    parents = np.repeat(centres, draws, axis=0)
    changed = rng.random(parents.shape) < 2 / len(space.counts)
    near = np.where(changed, rng.integers(space.counts, size=parents.shape), parents).astype(np.int16)
    numbers, firsts = np.unique(space.numbers(near), return_index=True)
    return space.valid(near[firsts[~np.isin(numbers, space.numbers(taken))]])


def _merit(times: Floats) -> Floats:
    """Standardised speeds, raised to the power that puts the median at a set share of the best.

    The power makes it all one whether a space's times differ by a tenth or a hundredfold.
    A failure, which has an infinite time, has no speed.
    """
    ran = np.isfinite(times)
    merit = np.zeros(len(times))
    if ran.any():
        lag = np.log(times[ran] / times.min())
        merit[ran] = _MEDIAN_MERIT ** (lag / (np.median(lag) or 1))
    return np.asarray((merit - merit.mean()) / (merit.std() or 1))


def _upper_bound(
    space: Space, observed: Points, merit: Floats, pending: Points, optimism: float
) -> Callable[[Points], Floats]:
    """A pending variant is taken to turn out as predicted: it lowers the variance near it, and
    leaves the mean alone. That spreads a batch of proposals out."""
    known = np.concatenate([observed, pending])
    lower = np.linalg.cholesky(_covariance(space, known, known) + _NOISE * np.eye(len(known)))
    whiten = np.linalg.inv(lower).astype(np.float32)
    count = len(observed)
    weights = whiten[:count, :count] @ merit.astype(np.float32)

    def bound(candidates: Points) -> Floats:
        projected = whiten @ _covariance(space, known, candidates)
        prior = 1 + _TREND * (space.standardised(candidates) ** 2).sum(axis=1)
        variance = np.maximum(prior - np.einsum("ij,ij->j", projected, projected), 0)
        return np.asarray(weights @ projected[:count] + optimism * np.sqrt(variance))

    return bound


def _covariance(space: Space, first: Points, second: Points) -> Floats:
    """Matern 3/2 plus a linear term. Most of the time goes here, hence single precision and work in place."""
    a, b = (_features(space, points) * (math.sqrt(3) / _LENGTH_SCALE) for points in (first, second))
    squares = -2 * a @ b.T
    squares += (a**2).sum(axis=1)[:, None]
    squares += (b**2).sum(axis=1)
    distance = np.sqrt(np.abs(squares, out=squares), out=squares)
    decay = np.exp(-distance)
    distance += 1
    decay *= distance
    decay += (_TREND * space.standardised(first)) @ space.standardised(second).T
    return np.asarray(decay)


def _features(space: Space, points: Points) -> Floats:
    """Each parameter's position, then one column for each of its values."""
    one_hot = np.zeros((len(points), space.counts.sum()), np.float32)
    np.put_along_axis(
        one_hot, points + space.counts.cumsum() - space.counts, math.sqrt(_HAMMING_WEIGHT / 2), axis=1
    )
    return np.hstack([space.positions(points), one_hot])
