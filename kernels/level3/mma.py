"""The core for NVIDIA's fp64 matrix instructions: see mma.cl."""

from collections.abc import Iterator

from tuitune.kernels.level3.core import Core
from tuitune.kernels.level3.tiles import by_suitability, tile_constraints
from tuitune.kernels.model.family import Choices, Constraints, Target, Values, powers, settings
from tuitune.kernels.model.problem import Problem

# NVIDIA's OpenCL reports 48 KiB of local memory whatever the chip has, yet gives a kernel what
# it declares. Compute capability 9.0 has 227 KiB for a work-group.
_LOCAL_MEMORY = {90: 200 * 1024}

_NAMES = "tile_m tile_n tile_k warp_m warp_n stages mma_k read_ahead"

_GUESSES = {
    "d": [
        (128, 128, 16, 64, 32, 4, 4, 1),
        (128, 128, 16, 32, 64, 4, 4, 1),
        (128, 128, 16, 32, 32, 4, 4, 1),
        (128, 64, 16, 32, 32, 3, 4, 1),
        (64, 64, 16, 32, 32, 3, 4, 1),
        (32, 32, 16, 16, 16, 3, 4, 1),
    ],
    "z": [
        (64, 64, 8, 32, 32, 4, 4, 1),
        (64, 64, 8, 32, 32, 3, 4, 0),
        (64, 128, 16, 32, 32, 3, 4, 1),
        (64, 32, 8, 32, 16, 4, 4, 1),
        (32, 32, 8, 16, 16, 3, 4, 1),
    ],
}


class MatrixUnits(Core):
    name = "mma"
    specimen = settings(f"{_NAMES} fill", 128, 64, 16, 32, 32, 3, 4, 1, 2)
    files = ("level3/product.cl", "level3/tiles.cl", "level3/ptx.cl", "level3/mma.cl")

    def runs_on(self, target: Target) -> bool:
        return target.precision.is_double and target.device.nvidia_capability in _LOCAL_MEMORY

    def choices(self, target: Target) -> Choices:
        return {
            "tile_m": powers(32, 256),
            "tile_n": powers(32, 256),
            "tile_k": powers(8, 32),
            "warp_m": powers(16, 64),
            "warp_n": powers(16, 64),
            "mma_k": (4, 8),
            "stages": (2, 3, 4, 5),
            "read_ahead": (0, 1),
            "fill": (1, 2, 4),
        }

    def group_size(self, v: Values, target: Target) -> int:
        return 32 * v.tile_m * v.tile_n // (v.warp_m * v.warp_n)  # type: ignore[no-any-return]

    def constraints(self, v: Values, target: Target) -> Constraints:
        yield (v.warp_m <= v.tile_m) & (v.warp_n <= v.tile_n), "a warp must fit the tile"
        yield v.tile_k >= v.mma_k * (1 + v.read_ahead), "reading ahead needs two slices in a step"
        group = self.group_size(v, target)
        yield (group >= 128) & (group <= 512), "the work-group must have 4 to 16 warps"
        local_bytes = v.stages * (v.tile_m + v.tile_n) * (v.tile_k + 4) * target.precision.bytes
        device = target.device
        yield group <= device.max_work_group, "the work-group must fit the device"
        yield local_bytes <= _LOCAL_MEMORY[device.nvidia_capability], "the local memory must fit the chip"
        elements = (v.warp_m * v.warp_n + (1 + v.read_ahead) * v.mma_k * (v.warp_m + v.warp_n)) // 32
        yield from tile_constraints(v, target, group, elements * target.words + 30)

    def guesses(self, target: Target, problem: Problem) -> Iterator[dict[str, int]]:
        tiles = [settings(_NAMES, *values) for values in _GUESSES[problem.precision]]
        for tile in by_suitability(tiles, target, problem):
            yield tile | {"fill": 1}
