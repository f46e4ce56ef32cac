"""The core for half and bfloat16 on Hopper's matrix units: see wgmma.cl."""

import math
from collections.abc import Iterator
from typing import Any

from tuitune.kernels.level3 import hopper
from tuitune.kernels.level3.core import PRODUCT_FILES
from tuitune.kernels.level3.cost import Product, Rates, Tiling, resident_groups
from tuitune.kernels.level3.tiles import SCHEDULE_CHOICES, GpuCore
from tuitune.kernels.model.call import Matrix
from tuitune.kernels.model.family import Choices, Constraints, Target, Values, settings
from tuitune.kernels.model.launch import Launch, round_up
from tuitune.kernels.model.problem import Problem
from tuitune.kernels.model.workspace import Workspace
from tuitune.kernels.steps.combine import combine

# As in wgmma.cl.
_PANEL, _UNIT, _LOADERS = 64, 8, 128
_PATCH_BYTES = 8 * (_PANEL + 8) * 4
_LOADER_REGISTERS = 128  # which every item gets

# Rows load slowly unless they start on a multiple of 32 bytes, and far more so unless they start on a unit.
# For each alignment: the terms of a product, and the uses of a factor's element, from which a copy pays.
_COPYING = {2 * _UNIT: (2**34, 2048), _UNIT: (2**29, 128)}

_NAMES = "tile_m tile_n tile_k stages"
_KERNELS = [
    (128, 256, 64, 4),
    (128, 192, 64, 5),
    (128, 128, 64, 6),
    (128, 64, 64, 4),
    (64, 128, 64, 4),
    (64, 64, 64, 4),
]

_RATES = Rates(
    multiply=0.00024,
    operand=8,  # for a row of the tile, not an item
    load=0.0034,
    scalar_load=27,
    guards=0,
    latency=20,
    barrier=300,
    start=1240,
    store=0.016,
    idle_warps=0.03,
)


class WarpGroups(GpuCore):
    name = "wgmma"
    routines = ("gemm",)
    specimen = settings(f"{_NAMES} fill balance", 128, 128, 64, 4, 1, 1)
    files = (*PRODUCT_FILES, "level3/tiles.cl", hopper.FILE, "level3/wgmma.cl")
    ptx_step = hopper.PTX_STEP

    def runs_on(self, target: Target) -> bool:
        return target.precision.is_narrow and hopper.is_one(target.device)

    def choices(self, target: Target) -> Choices:
        return {
            "tile_m": (64, 128),
            "tile_n": (64, 128, 192, 256),
            "tile_k": (_PANEL,),
            "stages": (2, 3, 4, 5, 6, 8),
            **SCHEDULE_CHOICES,
        }

    def group_size(self, v: Values, target: Target) -> int:
        return 2 * v.tile_m + _LOADERS  # type: ignore[no-any-return]

    def work_groups(self, v: Values, target: Target, tiles: int) -> int:
        return min(tiles, self._resident(v, target) * max(1, target.device.compute_units))

    def constraints(self, v: Values, target: Target) -> Constraints:
        yield self.group_size(v, target) <= target.device.max_work_group, "the work-group must fit the device"
        yield _local_bytes(v) <= hopper.LOCAL_MEMORY, "the local memory must fit the chip"

    def multiply(
        self,
        v: Values,
        target: Target,
        a: Matrix,
        b: Matrix,
        c: Matrix,
        alpha: int | None = None,
        beta: int | None = None,
    ) -> list[Launch]:
        """An unaligned factor that many tiles read is copied first."""
        workspace, copies, factors = Workspace(target.precision), [], [a, b]
        for index, alignment in enumerate(_alignments(c.batch, c.rows, c.columns, a.columns)):
            factor, steps = factors[index], [axis.step for axis in factors[index].stack]
            is_repeated = 0 in steps  # its copy would have every member
            if math.gcd(factor.offset, factor.ld, *steps) % alignment and not is_repeated:
                factors[index] = workspace.take_aligned(factor, _PANEL)
                copies.append(combine(target, factor, factors[index], alpha=1, beta=0))
        return copies + super().multiply(v, target, factors[0], factors[1], c, alpha, beta)

    def products(self, target: Target, problem: Problem) -> tuple[Product, ...]:
        """After the copies, which take as long whatever the variant."""
        (product,) = super().products(target, problem)
        (for_a, for_b), (a, b, c) = _alignments(product.batch, *product[:3]), product.lds
        return (product._replace(lds=(round_up(a, for_a), round_up(b, for_b), c)),)

    def kernels(self, target: Target) -> Iterator[dict[str, int]]:
        return (settings(_NAMES, *values) for values in _KERNELS)

    def registers(self, v: Values, target: Target) -> Any:
        return v.tile_n // 2

    def tiling(self, v: Values, target: Target) -> Tiling:
        return Tiling(
            tile_m=v.tile_m,
            tile_n=v.tile_n,
            tile_k=v.tile_k,
            warps=v.tile_m // 16,
            resident=self._resident(v, target),
            multiplying=v.tile_m * (v.tile_n + _RATES.operand) * v.tile_k * _RATES.multiply,
            latency=20,
            finishing=0,
            scalar_loads=None,
            takes_edges=True,
            rates=_RATES,
            vector=_UNIT,
        )

    def _resident(self, v: Values, target: Target) -> int:
        registers = max(_LOADER_REGISTERS, self.registers(v, target) + 48)
        return resident_groups(target.device, self.group_size(v, target), registers, _local_bytes(v))


def _alignments(batch: int, m: int, n: int, k: int) -> list[int]:
    """For A and for B, that which is worth a copy."""
    large_enough = [(one, uses) for one, (terms, uses) in _COPYING.items() if batch * m * n * k >= terms]
    return [max((one for one, least in large_enough if uses >= least), default=1) for uses in (n, m)]


def _local_bytes(v: Values) -> Any:
    """The ring, the workers' patches, and a block for the signals."""
    return v.stages * (v.tile_m + v.tile_n) * v.tile_k * 2 + v.tile_m // 16 * _PATCH_BYTES + 1024
