"""The core for NVIDIA's fp64 matrix instructions: see mma.cl."""

from collections.abc import Iterator
from operator import mod
from typing import Any

from tuitune.kernels.level3.core import PRODUCT_FILES
from tuitune.kernels.level3.cost import Rates, Tiling, resident_groups
from tuitune.kernels.level3.tiles import (
    EDGE_CHOICES,
    SCHEDULE_CHOICES,
    TILE_SIZES,
    GpuCore,
    scalar_loads,
    tile_constraints,
)
from tuitune.kernels.model.family import Choices, Constraints, Target, Values, powers, settings
from tuitune.kernels.model.problem import Problem

# NVIDIA's OpenCL reports 48 KiB of local memory whatever the chip has, yet gives a kernel what
# it declares. Compute capability 9.0 has 227 KiB for a work-group.
_LOCAL_MEMORY = {90: 200 * 1024}

_NAMES = "tile_m tile_n tile_k warp_m warp_n stages mma_k read_ahead"

_KERNELS = {
    "d": [
        (128, 128, 16, 32, 64, 4, 4, 1),
        (128, 96, 16, 32, 48, 4, 4, 1),
        (96, 128, 16, 48, 32, 4, 4, 1),
        (128, 64, 16, 32, 32, 3, 4, 1),
        (64, 128, 16, 32, 32, 3, 4, 1),
        (48, 128, 16, 48, 32, 3, 4, 1),
        (128, 32, 16, 32, 32, 3, 4, 1),
        (32, 128, 16, 32, 32, 3, 4, 1),
        (16, 128, 16, 16, 32, 4, 4, 1),
        (64, 96, 16, 32, 48, 3, 4, 1),
        (64, 64, 16, 32, 32, 3, 4, 1),
        (64, 64, 32, 32, 16, 4, 4, 1),
        (64, 48, 32, 16, 24, 4, 4, 1),
        (32, 64, 32, 16, 16, 3, 4, 1),
        (64, 24, 32, 16, 24, 3, 4, 1),
        (64, 16, 16, 16, 16, 4, 4, 1),
        (32, 32, 32, 16, 16, 4, 8, 1),
        (32, 32, 16, 16, 32, 3, 4, 1),
        (16, 16, 64, 16, 8, 4, 8, 1),
    ],
    "z": [
        (64, 64, 8, 32, 32, 4, 4, 1),
        (64, 128, 16, 32, 32, 3, 4, 1),
        (64, 32, 8, 32, 16, 4, 4, 1),
        (32, 32, 8, 16, 16, 3, 4, 1),
    ],
}

_RATES = Rates(
    multiply=0.0027,
    operand=5.5,  # for a warp, not an item
    load=0.014,
    scalar_load=0.2,
    guards=0.32,
    latency=150,
    barrier=12,
    start=1550,
    store=0.0165,
    idle_warps=0.44,
)


class MatrixUnits(GpuCore):
    name = "mma"
    specimen = settings(f"{_NAMES} ragged unaligned fill balance", 128, 64, 16, 32, 32, 3, 4, 1, 0, 0, 2, 1)
    files = (*PRODUCT_FILES, "level3/tiles.cl", "level3/results.cl", "level3/ptx.cl", "level3/mma.cl")

    def runs_on(self, target: Target) -> bool:
        return target.precision.is_double and target.device.nvidia_capability in _LOCAL_MEMORY

    def choices(self, target: Target) -> Choices:
        return {
            "tile_m": tuple(size for size in TILE_SIZES if size % 16 == 0),
            "tile_n": TILE_SIZES,
            "tile_k": powers(8, 64),
            "warp_m": (16, 32, 48, 64),
            "warp_n": (8, 16, 24, 32, 48, 64),
            "mma_k": (4, 8),
            "stages": (2, 3, 4, 5),
            "read_ahead": (0, 1),
            **EDGE_CHOICES,
            **SCHEDULE_CHOICES,
        }

    def group_size(self, v: Values, target: Target) -> int:
        return 32 * v.tile_m * v.tile_n // (v.warp_m * v.warp_n)  # type: ignore[no-any-return]

    def constraints(self, v: Values, target: Target) -> Constraints:
        yield (v.tile_m % v.warp_m == 0) & (v.tile_n % v.warp_n == 0), "the tile must be whole warps"
        yield v.tile_k >= v.mma_k * (1 + v.read_ahead), "reading ahead needs two slices in a step"
        group = self.group_size(v, target)
        yield (group >= 64) & (group <= 512), "the work-group must have 2 to 16 warps"
        yield group <= target.device.max_work_group, "the work-group must fit the device"
        fits = _local_bytes(v, target) <= _LOCAL_MEMORY[target.device.nvidia_capability]
        yield fits, "the local memory must fit the chip"
        yield from tile_constraints(v, target, group, self.registers(v, target) + 30)

    def kernels(self, target: Target) -> Iterator[dict[str, int]]:
        return (settings(_NAMES, *values) for values in _KERNELS[target.precision.letter])

    def guesses(self, target: Target, problem: Problem) -> Iterator[dict[str, int]]:
        """Whole tiles are 2% quicker without RAGGED. Only in z can no view of them be unaligned."""
        for guess in super().guesses(target, problem):
            tile = guess["tile_m"], guess["tile_n"], guess["tile_k"]
            is_whole = not any(map(mod, problem.extents, tile))
            yield guess | {"ragged": 0} if is_whole and target.vector == 1 else guess

    def registers(self, v: Values, target: Target) -> Any:
        fragments = (1 + v.read_ahead) * v.mma_k * (v.warp_m + v.warp_n)
        return (v.warp_m * v.warp_n + fragments) // 32 * target.words

    def tiling(self, v: Values, target: Target) -> Tiling:
        group, registers = self.group_size(v, target), self.registers(v, target) + 40
        parts = target.precision.parts
        per_term = parts**2 + parts * _RATES.operand * (1 / v.warp_m + 1 / v.warp_n)
        return Tiling(
            tile_m=v.tile_m,
            tile_n=v.tile_n,
            tile_k=v.tile_k,
            warps=group // 32,
            resident=resident_groups(target.device, group, registers, _local_bytes(v, target)),
            multiplying=v.tile_m * v.tile_n * v.tile_k * _RATES.multiply * per_term,
            latency=_RATES.latency / (v.stages - 1),
            finishing=0,
            scalar_loads=scalar_loads(v),
            takes_edges=bool(v.ragged),
            rates=_RATES,
            vector=target.vector,
        )


def _local_bytes(v: Values, target: Target) -> Any:
    """For the ring, or for the patches that take its place."""
    warps = v.tile_m * v.tile_n // (v.warp_m * v.warp_n)
    ring, patches = v.stages * v.tile_k * (v.tile_m + v.tile_n), warps * 8 * (v.warp_n | 8)
    return (ring + (patches > ring) * (patches - ring)) * target.precision.bytes
