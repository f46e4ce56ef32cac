"""How long a GPU core takes for a product, from how its tiles fall on the device.

Work-groups run in waves. Each step of a wave takes as long as the slowest of its multiplications, its
loads and their latency, with the corners between those rounded off. The rates were fitted on an H100
and an H200 (docs/performance.md). Elsewhere only the ratios between estimates mean anything.

Times are in nanoseconds, and rates are those of one compute unit.
"""

from math import hypot
from typing import NamedTuple

from tuitune.kernels.model.device import Device
from tuitune.kernels.model.family import Target, Values
from tuitune.kernels.model.launch import ceil_div

CALL, _FURTHER_LAUNCH = 17_000, 4_700
_MEMORY_RATE, _CACHE_RATE, _PARTIAL_SUM_RATE = 21.5, 29.0, 18.3  # bytes in a nanosecond
_CACHE_BYTES = 230_000
_TEAM_SUM_TIME = 0.022  # for a byte
_LONE_STORE_TIME = 0.0076  # more for a byte, if no other work-group can work meanwhile
_UNALIGNED_STORE = 2  # against an aligned one
_CUT_PRODUCT = 1.015  # so that a product is not cut in two for less than the model can tell
_SCHEDULERS = 4  # each takes whole warps


class Rates(NamedTuple):
    """Those of a family."""

    multiply: float  # a multiply-add
    operand: float  # bringing one of its operands to a register, in multiply-adds
    load: float  # a byte from global memory
    scalar_load: float  # what that costs more without vectors, as a share
    guards: float  # what a guarded step costs more, as a share
    latency: float  # of a load
    barrier: float
    start: float  # of a wave
    store: float  # a byte of C
    idle_warps: float  # a scheduler loses this many warps' time to stalls that nothing hides


class Tiling(NamedTuple):
    """A variant, as far as its time depends on it."""

    tile_m: int
    tile_n: int
    tile_k: int
    warps: int
    resident: int  # the work-groups that a compute unit holds at once
    multiplying: float  # a step
    latency: float  # of a step, after what is loaded ahead
    finishing: float  # a tile, before it is stored
    scalar_loads: tuple[bool, bool] | None  # for A and B; None if the kernel decides as it runs
    takes_edges: bool  # without guards
    rates: Rates
    vector: int  # elements in the widest load


class Product(NamedTuple):
    m: int
    n: int
    k: int
    element_bytes: int
    along_k: tuple[bool, bool]  # which of A and B have their terms contiguous
    lds: tuple[int, int, int]  # of A, B and C
    half_output: bool = False  # a triangle of C
    half_sums: bool = False  # a triangular factor
    may_be_cut: bool = True  # into products of their own
    repeats: int = 1
    batch: int = 1

    def unaligned(self, vector: int) -> list[bool]:
        return [ld % vector != 0 for ld in self.lds]


class Timer:
    """One tiling of one product. What does not depend on how the work is dealt out is done once."""

    def __init__(self, device: Device, tiling: Tiling, product: Product) -> None:
        self._tiling, self._product, self._units = tiling, product, max(1, device.compute_units)
        (m, n, k, size), rates = product[:4], tiling.rates
        odd_a, odd_b, odd_c = product.unaligned(tiling.vector)
        scalar_a, scalar_b = tiling.scalar_loads or (odd_a, odd_b)
        # Memory is read in lines of 128 bytes, however narrow the tile.
        rows = tiling.tile_m if product.along_k[0] else max(tiling.tile_m, min(m, 128 // size))
        columns = tiling.tile_n if product.along_k[1] else max(tiling.tile_n, min(n, 128 // size))
        scalars = rates.scalar_load * (rows * scalar_a + columns * scalar_b)
        self._loading = (rows + columns + scalars) * tiling.tile_k * size * rates.load
        overhangs = not tiling.takes_edges and (m % tiling.tile_m or n % tiling.tile_n)
        self._slowdown = 1 + rates.guards if overhangs or odd_a > scalar_a or odd_b > scalar_b else 1
        storing = tiling.tile_m * tiling.tile_n * size * rates.store * (_UNALIGNED_STORE if odd_c else 1)
        self._ending = tiling.finishing + storing
        touched = product.batch * (m * k + k * n + m * n) * size / self._units
        self._memory = touched / (_CACHE_RATE if touched < _CACHE_BYTES else _MEMORY_RATE)

    def at_least(self, tiles: int) -> float:
        """About the least for any schedule: the tiles as they fall, or level waves for a further launch."""
        tiling, product = self._tiling, self._product
        whole = self.total([(tiles, 1)])
        if product.half_sums:
            return whole
        wave = self._wave(tiling.resident, ceil_div(product.k, tiling.tile_k))
        level = self._with_memory(tiles / self._units / tiling.resident * wave) + _FURTHER_LAUNCH
        return min(whole, product.repeats * level)

    def total(self, launches: list[tuple[int, int]]) -> float:
        """For launches of so many tiles, each with its sums in so many slices."""
        tiling, product = self._tiling, self._product
        computing, further = 0.0, _FURTHER_LAUNCH * (len(launches) - 1.0)
        for tiles, slices in launches:
            steps: float = ceil_div(product.k, slices * tiling.tile_k)
            if product.half_sums:
                # The longest sums go first, and the short ones level the rest.
                even = tiles / self._units / tiling.resident * self._wave(tiling.resident, (steps + 1) / 2)
                computing += max(even, self._wave(1, steps))
                continue
            waves, rest = divmod(ceil_div(tiles * slices, self._units), tiling.resident)
            computing += waves and waves * self._wave(tiling.resident, steps)
            if tiling.resident == 1 and tiles > self._units:
                computing += waves * tiling.tile_m * tiling.tile_n * product.element_bytes * _LONE_STORE_TIME
            computing += rest and self._wave(rest, steps)
            if slices > 1:
                partial_sums = slices * min(
                    tiles * tiling.tile_m * tiling.tile_n, product.batch * product.m * product.n
                )
                further += _FURTHER_LAUNCH
                further += partial_sums * product.element_bytes / self._units / _PARTIAL_SUM_RATE
        computing *= _CUT_PRODUCT if len(launches) > 1 else 1
        return product.repeats * (self._with_memory(computing) + further)

    def _wave(self, groups: int, steps: float) -> float:
        tiling, rates = self._tiling, self._tiling.rates
        busiest = ceil_div(groups * tiling.warps, _SCHEDULERS) + rates.idle_warps
        multiplying = tiling.multiplying * busiest * _SCHEDULERS / tiling.warps
        step = hypot(multiplying, groups * self._loading, tiling.latency) + rates.barrier
        return steps * step * self._slowdown + rates.start + groups * self._ending

    def _with_memory(self, computing: float) -> float:
        return CALL + float(hypot(computing**2, self._memory**2) ** 0.5)


def multiplying_time(v: Values, target: Target, rates: Rates) -> float:
    """Of a step, where each item keeps item_m x item_n sums. Double precision has half the rate."""
    precision = target.precision
    operands = rates.operand * (1 / v.item_m + 1 / v.item_n) * target.words
    per_term = precision.parts**2 * (1 + precision.is_double) + operands
    return float(v.tile_m * v.tile_n * v.tile_k * rates.multiply * per_term)


def adding_time(v: Values, target: Target) -> float:
    """Of a tile's sums, from all its teams."""
    return float((v.teams > 1) * v.teams * v.tile_m * v.tile_n * target.scalar_bytes * _TEAM_SUM_TIME)


def resident_groups(device: Device, group: int, registers: float, local_bytes: int) -> int:
    """No driver reports what a compute unit holds. Hopper's is known, and the others' is a guess."""
    local_memory = 228 * 1024 if device.nvidia_capability == 90 else 2 * device.local_memory
    return max(1, min(int(65536 / registers / group), local_memory // (local_bytes + 1024), 2048 // group))
