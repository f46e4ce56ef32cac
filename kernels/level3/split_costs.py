"""About how many microseconds a call takes with and without splitting. The constants are an H100's.

Splitting has fixed costs, and passes over both factors once more, so it pays only on products that
are large in every dimension. The plain kernels' time is their cost model's.
"""

import math

from tuitune.kernels.level3.cost import CALL
from tuitune.kernels.level3.tiled import TILED
from tuitune.kernels.model.family import Target
from tuitune.kernels.model.launch import ceil_div
from tuitune.kernels.model.problem import Problem
from tuitune.kernels.model.routines import Operation

# For each compute unit and microsecond.
_MEMORY_BYTES = 2e4
_EXTRA_LAUNCHES = 18  # of one product
_TILE_STEPS, _UNALIGNED_TILE_STEPS = 2, 14  # what starting and writing a tile costs, in steps
_STEP = 32
# One step of a tile, by its reals: on a compute unit that is kept full, and at its very fastest.
_STEP_TIMES = {128 * 128: (0.93, 0.93), 128 * 64: (0.53, 0.6), 64 * 64: (0.36, 0.45)}
_LEAF = 256


def plain_time(target: Target, problem: Problem) -> float:
    """Of the products alone: a solve's leaves cost the same either way."""
    return sum(
        count * _passes(product) * _plain_pass(target, product) for count, product in _products(problem)
    )


def _plain_pass(target: Target, problem: Problem) -> float:
    quickest = next(TILED.first_variants(target, problem))
    return TILED.estimate(quickest, target, problem).seconds * 1e6 - CALL / 1e3


def split_time(target: Target, problem: Problem, tile_m: int, tile_reals: int, fill: int) -> float:
    return sum(
        count * (_packing(target, product) + _multiplying(target, product, tile_m, tile_reals, fill))
        for count, product in _products(problem)
    )


def _products(problem: Problem) -> list[tuple[int, Problem]]:
    """Each with the number of times that the call makes it."""
    if problem.definition.operation is not Operation.SOLVE:
        return [(1, problem)]
    m, n, order = problem.extents
    counts = (2**level for level in range(round(math.log2(order / _LEAF))))
    halves = ((count, ceil_div(order, 2 * count)) for count in counts)
    return [(count, Problem("gemm", problem.precision, "NN", (h, m * n // order, h))) for count, h in halves]


def _packing(target: Target, problem: Problem) -> float:
    """A real is read as 4 bytes and written as 6, or twice that for a complex B."""
    (m, n, k), routine = problem.extents, problem.definition
    if target.precision.is_complex:
        moved = 2 * k * (10 * m + 16 * n) * _passes(problem)
    else:
        moved = 10 * k * (m if routine.has_one_input else m + n)
    return problem.batch * moved / _MEMORY_BYTES / max(1, target.device.compute_units)


def _multiplying(target: Target, problem: Problem, tile_m: int, tile_reals: int, fill: int) -> float:
    (m, n, k), routine, parts = problem.extents, problem.definition, target.precision.parts
    units, (full, fastest) = max(1, target.device.compute_units), _STEP_TIMES[tile_m * tile_reals]
    down, across, steps = ceil_div(m, tile_m), ceil_div(n * parts, tile_reals), ceil_div(k * parts, _STEP)
    ends = _TILE_STEPS if n % target.vector == 0 else _UNALIGNED_TILE_STEPS
    if routine.is_triangular:
        spread = down * across / units * (steps / 2 + ends + _TILE_STEPS) * full
        return _EXTRA_LAUNCHES + max(spread, steps * fastest)
    tiles = (
        (down * across + max(down, across)) // 2 if routine.is_rank_update else problem.batch * down * across
    )
    slices = max(1, min(fill * units // tiles, steps // 16))
    each = ceil_div(tiles * slices, units) * (ceil_div(steps, slices) + ends) * full
    return _passes(problem) * (_EXTRA_LAUNCHES + each + _EXTRA_LAUNCHES / 3 * (slices > 1))


def _passes(problem: Problem) -> int:
    routine = problem.definition
    return 2 if routine.is_rank_update and not routine.has_one_input else 1
