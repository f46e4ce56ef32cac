"""The portable GPU core: see tiled.cl."""

from collections.abc import Iterator

from tuitune.kernels.level3.core import Core
from tuitune.kernels.level3.tiles import by_suitability, tile_constraints
from tuitune.kernels.model.family import Choices, Constraints, Target, Values, powers, settings
from tuitune.kernels.model.problem import Problem

_NAMES = "tile_m tile_n tile_k item_m item_n lanes_m read_ahead peel snake"

# By the registers that an element fills.
_GUESSES = {
    1: [
        (128, 128, 8, 8, 16, 8, 1, 1, 3),
        (128, 128, 8, 16, 8, 4, 1, 0, 3),
        (128, 128, 8, 8, 16, 8, 0, 1, 1),
        (128, 64, 16, 8, 8, 4, 1, 0, 3),
        (64, 128, 16, 8, 8, 4, 1, 0, 3),
        (64, 64, 16, 8, 4, 4, 1, 0, 3),
        (32, 32, 16, 4, 4, 4, 1, 0, 3),
    ],
    2: [
        (64, 128, 8, 8, 8, 4, 0, 1, 0),
        (128, 64, 8, 8, 8, 8, 0, 1, 1),
        (64, 64, 16, 4, 4, 4, 1, 1, 1),
        (32, 32, 16, 4, 2, 4, 1, 1, 1),
        (16, 16, 8, 2, 2, 4, 1, 0, 1),
    ],
    4: [
        (64, 64, 4, 8, 4, 4, 0, 1, 0),
        (64, 32, 8, 4, 4, 8, 0, 1, 0),
        (32, 32, 8, 4, 2, 4, 1, 0, 1),
        (16, 16, 8, 2, 2, 4, 1, 0, 1),
    ],
}


class Tiled(Core):
    name = "tiled"
    specimen = settings(f"{_NAMES} fill", 128, 64, 16, 8, 8, 4, 1, 0, 3, 2)
    files = ("level3/product.cl", "level3/tiles.cl", "level3/tiled.cl")

    def runs_on(self, target: Target) -> bool:
        return not target.device.is_cpu

    def choices(self, target: Target) -> Choices:
        items = powers(max(2, target.vector), 16)
        return {
            "tile_m": powers(16, 256),
            "tile_n": powers(16, 256),
            "tile_k": powers(4, 32),
            "item_m": items,
            "item_n": items,
            "lanes_m": powers(2, 16),
            "read_ahead": (0, 1),
            "peel": (0, 1),
            "snake": (0, 1, 2, 3),
            "fill": (1, 2, 4),
        }

    def group_size(self, v: Values, target: Target) -> int:
        return v.tile_m * v.tile_n // (v.item_m * v.item_n)  # type: ignore[no-any-return]

    def constraints(self, v: Values, target: Target) -> Constraints:
        yield v.tile_m >= v.lanes_m * v.item_m, "a warp's rows must fit the tile"
        yield v.tile_n * v.lanes_m >= 32 * v.item_n, "a warp's columns must fit the tile"
        group = self.group_size(v, target)
        yield (group >= 64) & (group <= 512), "the work-group must have 64 to 512 items"
        local_elements = 2 * v.tile_k * (v.tile_m + v.tile_n + 2 * target.vector)
        yield from target.fits(group, local_elements * target.precision.bytes)
        sums = v.item_m * v.item_n
        fetched = v.tile_k * sums * (v.tile_m + v.tile_n) // (v.tile_m * v.tile_n)
        in_flight = fetched + (1 + v.read_ahead) * (v.item_m + v.item_n)
        yield from tile_constraints(v, target, group, (sums + in_flight) * target.words + 24)
        yield sums * v.tile_k * target.precision.parts**2 <= 2048, "a step must fit the instruction cache"

    def guesses(self, target: Target, problem: Problem) -> Iterator[dict[str, int]]:
        tiles = [settings(_NAMES, *values) for values in _GUESSES[target.words]]
        if not target.device.nvidia_capability:
            # The largest items need more registers than other GPUs give without a penalty.
            tiles = [tile for tile in tiles if tile["item_m"] * tile["item_n"] * target.words <= 64]
        for tile in by_suitability(tiles, target, problem):
            yield tile | {"fill": 2}
