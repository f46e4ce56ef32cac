"""Which plain variant a shape gets if it has no winner of its own: a guess, or another shape's winner.

A cost model knows how each variant tiles a shape, and a measurement knows what the model missed. That
part of a winner's lead counts for less, the less alike the shapes are. Families without a cost model
get their nearest winner.
"""

import contextlib
import heapq
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import islice
from math import hypot, inf, log, log2
from typing import NamedTuple, Protocol

from tuitune.kernels.measured_defaults import measured_winners
from tuitune.kernels.model.family import Family, Target
from tuitune.kernels.model.problem import Problem
from tuitune.kernels.model.variant import Variant

# Leads are logarithms of ratios of times, so 0.1 is about 10%. Distances are in doublings of a size.
_MARGIN, _MARGIN_FOR_DISTANCE = 0.1, 0.03  # against the model's errors
_MARGIN_FOR_ANOTHER_DEFAULT = 0.1  # a gain may only show that the default was poor at that shape
_LEAST_CREDIT, _MOST_CREDIT = 0.02, 0.1  # for a winner whose gain is not known
_HALF_TRUST, _NO_TRUST = 2, 4  # distances
_FILLS_THE_DEVICE = 4096  # larger sizes are all alike
_MOST_GUESSES, _MOST_UNRANKED, _MOST_SHIPPED = 10, 6, 2


class Carried(NamedTuple):
    """A winner as it would serve a shape."""

    lead: float  # over the default, beyond the margin; infinite if nothing need be weighed
    variant: Variant


class Families(Protocol):
    def target(self, precision: str) -> Target: ...
    def plain_families(self, problem: Problem) -> list[Family]: ...
    def family(self, problem: Problem, variant: Variant) -> Family: ...
    def defaults(self, problem: Problem) -> list[Variant]: ...


class Chooser:
    def __init__(self, catalog: Families) -> None:
        self._catalog = catalog
        # The shapes of winners are asked for again with each of their neighbours.
        self._best_guess = lru_cache(1024)(lambda problem: next(self.guesses(problem), None))
        self._estimate = lru_cache(1024)(lambda family, *what: family.estimate(*what))
        self._default = lru_cache(1024)(lambda problem: self._shipped(problem) or self._best_guess(problem))

    def variants(self, problem: Problem) -> Iterator[Variant]:
        """The default, then other likely variants."""
        if default := self._default(problem):
            yield default
        yield from (guess for guess in self.guesses(problem) if guess != default)

    def guesses(self, problem: Problem) -> Iterator[Variant]:
        """The quickest first, whatever their family. Each family gets its own first one in."""
        target, families = self._catalog.target(problem.precision), self._catalog.plain_families(problem)
        each = (family.first_variants(target, problem) for family in families)
        ranked = heapq.merge(*each, key=lambda variant: self.seconds(problem, variant))
        seen = set()
        for count, guess in enumerate(islice(ranked, _MOST_GUESSES), 1):
            seen.add(guess.family)
            yield guess
            if count == _MOST_UNRANKED and self.seconds(problem, guess) == inf:
                break
        for family in families:
            yield from islice(family.first_variants(target, problem), family.name not in seen)

    def seconds(self, problem: Problem, variant: Variant | None) -> float:
        """By the cost model, for a valid variant; infinite without one."""
        for family in self._catalog.plain_families(problem):
            if variant and family.name == variant.family:
                estimate = self._estimate(family, variant, self._catalog.target(problem.precision), problem)
                return estimate.seconds if estimate else inf
        return inf

    def carry(self, tuned: Problem, winner: Variant, gain: float | None, problem: Problem) -> Carried | None:
        """None if the default is the safer choice. Raises ValueError unless the winner's family accepts it.

        `gain` is over today's default at the tuned shape, if that is known.
        """
        return self._carry(tuned, winner, gain, problem, self._default)

    def _shipped(self, problem: Problem) -> Variant | None:
        measured, offers = measured_winners(self._catalog.target(problem.precision).device, problem), []
        for tuned in heapq.nsmallest(_MOST_SHIPPED, measured, key=problem.remoteness):
            with contextlib.suppress(ValueError):  # this card's limits may not be that one's
                if offer := self._carry(tuned, *measured[tuned], problem, self._best_guess):
                    offers.append(offer)
                    if offer.lead == inf:
                        break
        return max(offers).variant if offers else None

    def _carry(
        self,
        tuned: Problem,
        winner: Variant,
        gain: float | None,
        problem: Problem,
        default_of: Callable[[Problem], Variant | None],
    ) -> Carried | None:
        family, target = self._catalog.family(problem, winner), self._catalog.target(problem.precision)
        if tuned == problem or family.switch:  # the catalog judges optional ones
            return Carried(inf, winner)
        if target.device.is_cpu and tuned.batch == problem.batch == 1:
            # Its tiles suit the caches at any size, unless a product is narrower than the micro-kernel.
            is_alike = problem.definition.level == 2 or default_of(tuned) == default_of(problem)
            return Carried(inf, winner) if is_alike else None
        if not (there := self._estimate(family, winner, target, tuned)):
            return Carried(inf, winner) if self._need_the_same_tiles(tuned, problem) else None
        apart = _distance(tuned, problem)
        if apart > _NO_TRUST or (gain and log(gain) <= _MARGIN):
            return None
        here = family.estimate(winner, target, problem, refit=True) or there
        default_there, default_here = default_of(tuned), default_of(problem)
        lead_there = log(self.seconds(tuned, default_there) / there.seconds)
        lead = log(self.seconds(problem, default_here) / here.seconds)

        trust = 1 / (1 + (apart / _HALF_TRUST) ** 2)
        if gain:
            missed = log(gain) - lead_there
            lead += min(missed, trust * missed) - _MARGIN
            lead -= _MARGIN_FOR_ANOTHER_DEFAULT * (_tile(default_there) != _tile(default_here))
        else:
            lead += trust * min(_LEAST_CREDIT + max(0, -lead_there), _MOST_CREDIT)
        lead -= _MARGIN_FOR_DISTANCE * max(0, apart - 1)
        return Carried(lead, here.variant) if lead > 0 else None

    def _need_the_same_tiles(self, tuned: Problem, problem: Problem) -> bool:
        """A winner with tiles for a shape that fills the device would lose on a shape that does not."""
        near = all(max(pair) <= 2 * min(pair) for pair in zip(tuned.sizes, problem.sizes, strict=True))
        both_large = problem.definition.level == 3 and min(*tuned.shape, *problem.shape) >= _FILLS_THE_DEVICE
        return near or both_large or self._catalog.defaults(tuned)[:1] == self._catalog.defaults(problem)[:1]


def _tile(variant: Variant | None) -> list[tuple[str, int]]:
    return [setting for setting in variant.settings if setting[0].startswith("tile_")] if variant else []


def _distance(one: Problem, other: Problem) -> float:
    sizes = ([min(size, _FILLS_THE_DEVICE) for size in problem.sizes] for problem in (one, other))
    return hypot(*(log2(a / b) for a, b in zip(*sizes, strict=True)))
