"""What the two GPU cores share: the rules of tiles.cl, and the choice of a tile for a shape."""

from collections.abc import Iterable
from typing import Any

from tuitune.kernels.model.family import Constraints, Target, Values
from tuitune.kernels.model.launch import ceil_div
from tuitune.kernels.model.problem import Problem
from tuitune.kernels.model.routines import Operation

# Beyond either, a GPU compiler spills registers, at up to 70 times the cost. An item may have
# 255, but our estimates leave out what the compiler keeps for itself.
REGISTERS_PER_ITEM = 232
REGISTERS_PER_GROUP = 65536


def tile_constraints(v: Values, target: Target, group: Any, registers: Any) -> Constraints:
    for extent in (v.tile_m, v.tile_n):
        yield extent * v.tile_k >= group * target.vector, "each item must load at least one vector"
        yield extent <= group * target.vector, "the group must load whole rows of a tile"
    yield registers <= REGISTERS_PER_ITEM, "an item's registers must fit"
    yield registers * group <= REGISTERS_PER_GROUP, "the group's registers must fit"


def by_suitability(
    guesses: Iterable[dict[str, int]], target: Target, problem: Problem
) -> list[dict[str, int]]:
    """Keeps the order, but moves back tiles that overhang the result or leave the device idle."""
    (m, n, k), routine = problem.extents, problem.definition
    solves = routine.operation is Operation.SOLVE
    shortens_sums = routine.is_triangular and not solves
    if solves:
        # Most of its products are a small part of the triangle high.
        m, n, k = k // 4 + 1, m * n // k, k // 4

    def unsuitable(guess: dict[str, int]) -> float:
        tile_m, tile_n = guess["tile_m"], guess["tile_n"]
        tiles = ceil_div(m, tile_m) * ceil_div(n, tile_n)
        busy = m * n / (tile_m * tile_n) / (2 if shortens_sums or routine.c.has_triangle else 1)
        slices = 1 if shortens_sums else max(1, k // 512)
        used = min(busy * slices / max(1, target.device.compute_units), 1) * m * n / (tiles * tile_m * tile_n)
        return max(0, 0.75 - used)

    return sorted(guesses, key=unsuitable)
