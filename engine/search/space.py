"""A family's variants as points on a grid, which is all that a search needs to know of them."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tuitune.engine.parameters import Value, parameters_of, variant_of
from tuitune.kernels.model.variant import family_of

# One row for each variant, holding the index of each parameter's value.
Points = NDArray[np.int16]

_MOST_DRAWS = 200_000
_MOST_KEPT = 20_000
_POWER_STEP = 0.5  # between a power of two and another value, where a parameter's whole range is 1


class Space:
    def __init__(
        self, family: str, choices: Mapping[str, Sequence[Value]], accepts: Callable[[dict[str, Any]], Any]
    ) -> None:
        """`accepts` maps an array of values for each parameter to an array of verdicts."""
        self.family, self._accepts = family, accepts
        self.choices = {name: list(values) for name, values in choices.items()}
        self.counts = np.array([len(values) for values in self.choices.values()])
        self._points: dict[str, list[int] | None] = {}  # every proposal asks for every trial's again

    @cached_property
    def sample(self) -> Points:
        """The valid variants in random order: all of them, unless there are too many to list."""
        rng = np.random.default_rng(0)
        size = math.prod(map(int, self.counts))
        drawn = rng.choice(size, min(size, _MOST_DRAWS), replace=False)
        chunks = np.array_split(drawn, math.ceil(len(drawn) / 10_000))  # to keep the temporaries small
        parts = (np.stack(np.unravel_index(chunk, self.counts), axis=1).astype(np.int16) for chunk in chunks)
        return np.concatenate(list(map(self.valid, parts)))[:_MOST_KEPT].copy()

    def valid(self, points: Points) -> Points:
        columns = {
            name: np.array(values)[points[:, i]] for i, (name, values) in enumerate(self.choices.items())
        }
        with np.errstate(divide="ignore"):  # one rule may divide by what an earlier one rules out
            return points.compress(np.broadcast_to(self._accepts(columns), len(points)), axis=0)

    def positions(self, points: Points) -> NDArray[np.float32]:
        """Each parameter's place among its values, from 0 to 1, and then which values are powers of two.

        Hardware comes in powers of two, so 64 may have more in common with 128 than with 80.
        """
        flags = [is_power[points[:, index]] for index, is_power in self._powers_of_two.items()]
        return np.column_stack([points / np.maximum(self.counts - 1, 1), *flags]).astype(np.float32)

    @cached_property
    def _powers_of_two(self) -> dict[int, NDArray[np.float64]]:
        """For each parameter that has both kinds of value. Zero counts as a power."""
        flags = (
            [isinstance(value, int) and value.bit_count() <= 1 for value in values]
            for values in self.choices.values()
        )
        return {i: _POWER_STEP * np.array(its) for i, its in enumerate(flags) if len(set(its)) == 2}

    def standardised(self, points: Points) -> NDArray[np.float32]:
        """Positions from the middle of the valid variants, in units of their usual distance from it."""
        middle, radius = self._spread
        return (self.positions(points) - middle) / np.float32(radius)

    @cached_property
    def _spread(self) -> tuple[NDArray[np.float32], float]:
        if not len(self.sample):  # in a very sparse space, only the known variants' neighbours are found
            return np.zeros(len(self.counts) + len(self._powers_of_two), np.float32), 1
        positions = self.positions(self.sample)
        return positions.mean(axis=0), math.sqrt(positions.var(axis=0).sum()) or 1

    def numbers(self, points: Points) -> NDArray[np.intp]:
        """One number for each point, equal exactly for equal points."""
        return np.asarray(np.ravel_multi_index(tuple(points.T), tuple(self.counts)))

    def point(self, variant: str) -> list[int] | None:
        """None for a variant that is not of this space."""
        if variant not in self._points:
            self._points[variant] = self._parse(variant)
        return self._points[variant]

    def _parse(self, variant: str) -> list[int] | None:
        try:
            given = parameters_of(variant)
            # A parameter that is pinned here has no effect, so any value is the same point.
            point = [
                values.index(given[name]) if len(values) > 1 else 0 for name, values in self.choices.items()
            ]
        except (KeyError, ValueError):
            return None
        return point if family_of(variant) == self.family else None

    def variant(self, point: Sequence[int] | Points) -> str:
        pairs = zip(self.choices.items(), point, strict=True)
        return variant_of(self.family, {name: values[index] for (name, values), index in pairs})
