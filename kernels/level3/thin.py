"""The GPU core for results with few rows or columns: see thin.cl."""

from collections.abc import Iterator
from typing import Any

from tuitune.kernels.level3.core import PRODUCT_FILES
from tuitune.kernels.level3.cost import Rates, Tiling, adding_time, multiplying_time, resident_groups
from tuitune.kernels.level3.tiles import SCHEDULE_CHOICES, GpuCore, register_constraints, team_sums_bytes
from tuitune.kernels.model.family import Choices, Constraints, Target, Values, powers, settings

_NAMES = "tile_m tile_n tile_k item_m item_n teams abreast"

# By the registers that an element fills.
_KERNELS = {
    1: [
        (1, 4, 1024, 1, 2, 64, 32),
        (1, 32, 512, 1, 4, 64, 8),
        (2, 16, 256, 2, 4, 32, 8),
        (4, 32, 256, 4, 4, 32, 8),
        (8, 32, 64, 8, 4, 16, 8),
        (8, 1, 512, 2, 1, 64, 32),
        (8, 2, 256, 2, 2, 32, 32),
        (32, 4, 128, 4, 4, 16, 8),
        (32, 4, 256, 4, 4, 32, 8),
        (32, 8, 128, 4, 8, 32, 8),
        (4, 4, 512, 4, 4, 128, 8),
        (8, 8, 256, 4, 4, 64, 8),
        (16, 16, 128, 4, 4, 16, 8),
        (4, 4, 64, 2, 2, 16, 8),
    ],
    2: [
        (1, 4, 512, 1, 2, 64, 32),
        (1, 16, 256, 1, 2, 64, 8),
        (4, 16, 128, 4, 2, 32, 8),
        (8, 1, 256, 2, 1, 64, 32),
        (16, 4, 128, 2, 4, 32, 8),
        (32, 4, 64, 4, 4, 16, 8),
        (4, 4, 256, 4, 4, 128, 8),
        (8, 8, 128, 4, 4, 64, 8),
        (16, 16, 64, 2, 2, 8, 8),
        (4, 4, 32, 2, 2, 16, 8),
    ],
    4: [
        (1, 8, 128, 1, 2, 64, 32),
        (8, 1, 128, 2, 1, 64, 32),
        (8, 8, 32, 2, 2, 16, 8),
        (4, 4, 16, 2, 2, 16, 8),
    ],
}

_RATES = Rates(
    multiply=0.0043,
    operand=1.9,
    load=0.0052,
    scalar_load=0.37,
    guards=0,
    latency=448,
    barrier=11,
    start=80,
    store=0.0223,
    idle_warps=1.78,
)


class Thin(GpuCore):
    name = "thin"
    routines = ("gemm",)
    specimen = settings(f"{_NAMES} fill balance", 16, 4, 128, 2, 4, 32, 8, 2, 1)
    files = (*PRODUCT_FILES, "level3/tiles.cl", "level3/results.cl", "level3/thin.cl")

    def choices(self, target: Target) -> Choices:
        return {
            "tile_m": powers(1, 128),
            "tile_n": powers(1, 128),
            "tile_k": powers(8, 1024),
            "item_m": powers(1, 8),
            "item_n": powers(1, 8),
            "teams": powers(2, 128),
            "abreast": (8, 32),
            **SCHEDULE_CHOICES,
        }

    def group_size(self, v: Values, target: Target) -> int:
        return v.teams * v.tile_m * v.tile_n // (v.item_m * v.item_n)  # type: ignore[no-any-return]

    def constraints(self, v: Values, target: Target) -> Constraints:
        yield (v.item_m <= v.tile_m) & (v.item_n <= v.tile_n), "an item must fit the tile"
        step = v.teams * target.vector
        yield (
            (v.tile_k >= step) & (v.tile_k <= 4 * step),
            "a team must take 1 to 4 vectors of terms in a step",
        )
        group = self.group_size(v, target)
        yield (group >= 64) & (group <= 512), "the work-group must have 64 to 512 items"
        yield from target.fits(group, team_sums_bytes(v, target))
        yield from register_constraints(group, self.registers(v, target) + 32)

    def kernels(self, target: Target) -> Iterator[dict[str, int]]:
        return (settings(_NAMES, *values) for values in _KERNELS[target.words])

    def registers(self, v: Values, target: Target) -> Any:
        return (v.item_m * v.item_n + v.tile_k // v.teams * (v.item_m + v.item_n)) * target.words

    def tiling(self, v: Values, target: Target) -> Tiling:
        group, registers = self.group_size(v, target), self.registers(v, target) + 40
        return Tiling(
            tile_m=v.tile_m,
            tile_n=v.tile_n,
            tile_k=v.tile_k,
            warps=group // 32,
            resident=resident_groups(target.device, group, registers, team_sums_bytes(v, target)),
            multiplying=multiplying_time(v, target, _RATES),
            latency=_RATES.latency,
            finishing=adding_time(v, target),
            scalar_loads=None,
            takes_edges=True,
            rates=_RATES,
            vector=target.vector,
        )
