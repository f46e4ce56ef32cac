"""The portable GPU core: see tiled.cl."""

from collections.abc import Iterator
from typing import Any

from tuitune.kernels.level3.core import PRODUCT_FILES
from tuitune.kernels.level3.cost import Rates, Tiling, adding_time, multiplying_time, resident_groups
from tuitune.kernels.level3.tiles import (
    EDGE_CHOICES,
    SCHEDULE_CHOICES,
    TILE_SIZES,
    GpuCore,
    scalar_loads,
    team_sums_bytes,
    tile_constraints,
)
from tuitune.kernels.model.family import Choices, Constraints, Target, Values, powers, settings

_NAMES = "tile_m tile_n tile_k item_m item_n lanes_m teams read_ahead peel snake"

# By the registers that an element fills.
_KERNELS = {
    1: [
        (128, 256, 8, 8, 16, 8, 1, 1, 0, 3),
        (128, 128, 8, 8, 16, 8, 1, 1, 1, 3),
        (128, 64, 16, 8, 8, 4, 1, 1, 1, 3),
        (64, 128, 16, 8, 8, 4, 1, 1, 1, 3),
        (48, 128, 16, 12, 4, 4, 1, 1, 1, 3),
        (24, 128, 32, 12, 4, 2, 2, 1, 1, 3),
        (128, 16, 32, 4, 8, 16, 2, 1, 1, 3),
        (64, 64, 16, 8, 8, 4, 2, 1, 1, 3),
        (64, 64, 16, 8, 4, 4, 1, 1, 1, 3),
        (64, 64, 8, 8, 4, 4, 1, 1, 1, 3),
        (64, 32, 32, 8, 8, 8, 4, 1, 1, 3),
        (32, 64, 32, 8, 8, 4, 4, 1, 1, 3),
        (64, 24, 32, 4, 12, 16, 4, 1, 1, 3),
        (64, 16, 64, 4, 8, 16, 8, 1, 1, 3),
        (16, 64, 64, 8, 4, 2, 8, 1, 1, 3),
        (64, 8, 64, 4, 4, 16, 4, 1, 1, 3),
        (8, 64, 64, 4, 4, 2, 4, 1, 1, 3),
        (32, 32, 32, 4, 4, 4, 4, 1, 1, 3),
        (32, 32, 16, 4, 4, 4, 1, 1, 0, 3),
    ],
    2: [
        (64, 128, 8, 8, 8, 4, 1, 0, 1, 0),
        (128, 64, 8, 8, 8, 8, 1, 0, 1, 1),
        (64, 64, 16, 4, 4, 4, 1, 1, 1, 1),
        (64, 64, 8, 4, 4, 4, 1, 0, 1, 1),
        (32, 32, 16, 4, 2, 4, 1, 1, 1, 1),
        (16, 32, 32, 2, 2, 4, 1, 1, 1, 1),
        (16, 16, 8, 2, 2, 4, 1, 1, 0, 1),
    ],
    4: [
        (64, 64, 4, 8, 4, 4, 1, 0, 1, 0),
        (64, 32, 8, 4, 4, 8, 1, 0, 1, 0),
        (32, 32, 8, 4, 2, 4, 1, 1, 0, 1),
        (32, 32, 8, 2, 2, 4, 1, 1, 0, 1),
        (16, 16, 8, 2, 2, 4, 1, 1, 0, 1),
    ],
}

_RATES = Rates(
    multiply=0.003,
    operand=2.0,
    load=0.0152,
    scalar_load=0.36,
    guards=0.13,
    latency=258,
    barrier=33,
    start=500,
    store=0.0258,
    idle_warps=0.45,
)


class Tiled(GpuCore):
    name = "tiled"
    specimen = settings(
        f"{_NAMES} ragged unaligned fill balance", 128, 64, 16, 8, 8, 4, 1, 1, 0, 3, 0, 0, 2, 1
    )
    files = (*PRODUCT_FILES, "level3/tiles.cl", "level3/results.cl", "level3/tiled.cl")

    def choices(self, target: Target) -> Choices:
        items = tuple(size for size in (2, 4, 8, 12, 16) if size >= target.vector)
        return {
            "tile_m": TILE_SIZES,
            "tile_n": TILE_SIZES,
            "tile_k": powers(4, 64),
            "item_m": items,
            "item_n": items,
            "lanes_m": powers(2, 16),
            "teams": powers(1, 8),
            "read_ahead": (0, 1),
            "peel": (0, 1),
            "snake": (0, 1, 2, 3),
            **EDGE_CHOICES,
            **SCHEDULE_CHOICES,
        }

    def group_size(self, v: Values, target: Target) -> int:
        return v.teams * v.tile_m * v.tile_n // (v.item_m * v.item_n)  # type: ignore[no-any-return]

    def constraints(self, v: Values, target: Target) -> Constraints:
        yield v.tile_m % (v.lanes_m * v.item_m) == 0, "the tile must be whole warps high"
        yield v.tile_n * v.lanes_m % (32 * v.item_n) == 0, "the tile must be whole warps wide"
        yield v.tile_k >= 4 * v.teams, "each team must have 4 terms in a step"
        group = self.group_size(v, target)
        yield (group >= 64) & (group <= 512), "the work-group must have 64 to 512 items"
        for local_bytes in _uses_of_local_memory(v, target):
            yield from target.fits(group, local_bytes)
        yield from tile_constraints(v, target, group, self.registers(v, target) + 24)
        in_step = v.item_m * v.item_n * v.tile_k // v.teams * target.precision.parts**2
        yield in_step <= 2048, "a step must fit the instruction cache"

    def kernels(self, target: Target) -> Iterator[dict[str, int]]:
        return (settings(_NAMES, *values) for values in _KERNELS[target.words])

    def registers(self, v: Values, target: Target) -> Any:
        sums = v.item_m * v.item_n
        fetched = v.tile_k * sums * (v.tile_m + v.tile_n) // (v.teams * v.tile_m * v.tile_n)
        return (sums + fetched + (1 + v.read_ahead) * (v.item_m + v.item_n)) * target.words

    def tiling(self, v: Values, target: Target) -> Tiling:
        group, registers = self.group_size(v, target), self.registers(v, target) + 40
        return Tiling(
            tile_m=v.tile_m,
            tile_n=v.tile_n,
            tile_k=v.tile_k,
            warps=group // 32,
            resident=resident_groups(target.device, group, registers, max(_uses_of_local_memory(v, target))),
            multiplying=multiplying_time(v, target, _RATES),
            latency=_RATES.latency,
            finishing=adding_time(v, target),
            scalar_loads=scalar_loads(v),
            takes_edges=bool(v.ragged),
            rates=_RATES,
            vector=target.vector,
        )


TILED = Tiled()  # its guesses are cached for each instance


def _uses_of_local_memory(v: Values, target: Target) -> tuple[Any, Any]:
    """The bytes for the two buffers, and for the teams' sums, which take their place."""
    buffers = 2 * v.tile_k * (v.tile_m + v.tile_n + 2 * target.vector) * target.scalar_bytes
    return buffers, (v.teams > 1) * team_sums_bytes(v, target)
