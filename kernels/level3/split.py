"""The single-precision core for Hopper's bfloat16 matrix units: see split.cl.

A product is three launches. The first cuts the factors into pieces. The second multiplies those,
unless it finds that they cannot stand for the factors. Only then does the third, the plain core,
do anything. So the choice is made on the device, and the host never waits for it.
"""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from tuitune.kernels.level3 import hopper
from tuitune.kernels.level3.core import PRODUCT_FILES, RARE_BITS, Core, has_zeros, oriented, product_arguments
from tuitune.kernels.level3.split_costs import plain_time, split_time
from tuitune.kernels.level3.tiled import TILED
from tuitune.kernels.model.call import Call, Matrix, Slot
from tuitune.kernels.model.family import Choices, Constraints, Target, Values, settings
from tuitune.kernels.model.launch import Buffers, Launch, Program, ceil_div, round_up
from tuitune.kernels.model.problem import Problem
from tuitune.kernels.model.routines import Operation
from tuitune.kernels.model.workspace import Workspace
from tuitune.kernels.steps.combine import combine, slices_to_fill

_SHARED_FILES = (*PRODUCT_FILES, hopper.FILE, "level3/pieces.cl")

# As in pieces.cl, in reals.
_STEP, _ROW_BYTES, _SPAN_BYTES = 32, 192, 8
_LARGEST_TILE = 128
_VERDICT_BYTES = 4  # at the start of the workspace
_PACK_GROUP, _PACK_GROUPS_PER_UNIT = 256, 8

_NAMES = "tile_m tile_n stages band fill"


class _Tile(NamedTuple):
    rows: int
    reals: int
    fill: int


_GUESSES = {_Tile(128, 128, 1): 4, _Tile(128, 64, 1): 4, _Tile(64, 64, 2): 4}  # with their stages
_MARGIN = 1.1  # for what the estimates get wrong


class _Packed(NamedTuple):
    """`Packed` of pieces.cl."""

    pieces: int
    spans: int
    rows: int
    groups: int
    members: int


class Split(Core):
    name = "split"
    switch = "TUITUNE_SPLIT"
    has_narrow_range = True
    specimen = settings(_NAMES, 128, 64, 4, 8, 1)
    files = (*_SHARED_FILES, "level3/split.cl")
    fixed_bits = RARE_BITS  # so one build serves every form
    reserved_bytes = _VERDICT_BYTES
    ptx_step = hopper.PTX_STEP

    def runs_on(self, target: Target) -> bool:
        return target.precision.real_bytes == 4 and hopper.is_one(target.device)

    def choices(self, target: Target) -> Choices:
        parts = target.precision.parts
        return {
            "tile_m": (64, _LARGEST_TILE),
            "tile_n": (64 // parts, _LARGEST_TILE // parts),
            "stages": (2, 3, 4, 6),
            "band": (4, 8, 16),
            "fill": (1, 2, 3),
        }

    def group_size(self, v: Values, target: Target) -> int:
        return 2 * v.tile_m + 32  # type: ignore[no-any-return]

    def constraints(self, v: Values, target: Target) -> Constraints:
        yield self.group_size(v, target) <= target.device.max_work_group, "the work-group must fit the device"
        ring = v.stages * (v.tile_m + v.tile_n * target.precision.parts) * _ROW_BYTES
        yield (
            v.fill * (ring + 1024) <= hopper.LOCAL_MEMORY,
            "`fill` work-groups must fit the chip's local memory",
        )

    def idle_parameters(self, target: Target, problem: Problem) -> tuple[str, ...]:
        return (
            ("band",)
            if problem.definition.is_triangular and problem.definition.operation is Operation.PRODUCT
            else ()
        )

    def guesses(self, target: Target, problem: Problem) -> Iterator[dict[str, int]]:
        for tile in sorted(_GUESSES, key=lambda tile: split_time(target, problem, *tile)):
            tile_n = tile.reals // target.precision.parts
            yield settings(_NAMES, tile.rows, tile_n, _GUESSES[tile], 8, tile.fill)

    def pays(self, target: Target, problem: Problem) -> bool:
        quickest = min(split_time(target, problem, *tile) for tile in _GUESSES)
        return _MARGIN * quickest < plain_time(target, problem)

    def launches(self, v: Values, target: Target, call: Call) -> list[Launch]:
        routine = call.definition
        if routine.is_rank_update and not routine.has_one_input and not target.precision.is_complex:
            return self._products(v, target, call.a, call.b.T, call.c, None, None, and_transpose=True)
        return super().launches(v, target, call)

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
        return self._products(v, target, a, b, c, alpha, beta)

    def _products(
        self,
        v: Values,
        target: Target,
        a: Matrix,
        b: Matrix,
        c: Matrix,
        alpha: int | None,
        beta: int | None,
        and_transpose: bool = False,
    ) -> list[Launch]:
        """c = alpha a b + beta c. Real pieces suit either side, so they can give b' a' as well."""
        a, b, c = oriented(a, b, c)
        workspace, parts = Workspace(target.precision, self.reserved_bytes, a, b, c), target.precision.parts
        is_square = b == a.T and parts == 1
        packed_a = _take_packed(workspace, target, a, a.rows)
        packed_b = packed_a if is_square else _take_packed(workspace, target, b.T, b.columns * parts)
        tiles, slices = c.batch * self.tiles(v, target, c.rows, c.columns), 1
        if not has_zeros(a, b):
            busy = ceil_div(tiles, 2) if c.triangle else tiles
            slices = slices_to_fill(target, v.fill, busy, a.columns * parts, 16 * _STEP)
        to = workspace.take_like(c, slices) if slices > 1 else c

        launches = [self._pack(target, a, b, packed_a, packed_b)._replace(workspace_bytes=workspace.size)]
        products = [(a, b, packed_a, packed_b, beta), (b.T, a.T, packed_b, packed_a, 1)]
        for left, right, packed_left, packed_right, own_beta in products[: 1 + and_transpose]:
            either = [
                self._multiply_pieces(v, target, left, right, to, slices, packed_left, packed_right),
                _if_refused(target, left, right, to, slices),
            ]
            if slices == 1:
                launches += [launch._replace(alpha=alpha, beta=own_beta) for launch in either]
            else:
                launches += [launch._replace(alpha=1, beta=0) for launch in either]
                launches.append(combine(target, to, c, slices, alpha, own_beta))
        return launches

    def _multiply_pieces(
        self,
        v: Values,
        target: Target,
        a: Matrix,
        b: Matrix,
        c: Matrix,
        slices: int,
        packed_a: _Packed,
        packed_b: _Packed,
    ) -> Launch:
        tiles, group_size = self.tiles(v, target, c.rows, c.columns), self.group_size(v, target)
        groups, arguments = c.batch * tiles, _arguments(a, b, c, tiles, packed_a, packed_b)
        # Tiles that differ in their work are left to the device to deal out, one to a work-group.
        if not (has_zeros(a, b) or c.triangle):
            groups = min(groups, v.fill * max(1, target.device.compute_units))
        macros = {name: getattr(v, name) for name in self.choices(target) if name != "fill"}
        return Launch(
            program=Program.of(
                "multiply",
                self.files,
                *target,
                macros | self.mode_macros(arguments["product.mode"]) | {"group": group_size},
                self.ptx_step,
            ),
            groups=(groups, slices),
            group_size=group_size,
            arguments=arguments,
            buffers=Buffers(a=Slot.WORKSPACE, b=Slot.WORKSPACE, c=c.slot),
        )

    def _pack(self, target: Target, a: Matrix, b: Matrix, packed_a: _Packed, packed_b: _Packed) -> Launch:
        if packed_b == packed_a:
            packed_b = packed_b._replace(groups=0)
        unused = Matrix(Slot.C, a.rows, b.columns, ld=0, stack=a.stack)
        arguments = _arguments(a, b, unused, 0, packed_a, packed_b)
        macros = self.mode_macros(arguments["product.mode"]) | {"group": _PACK_GROUP}
        return Launch(
            program=Program.of("pack", (*_SHARED_FILES, "level3/split_pack.cl"), *target, macros),
            groups=(packed_a.groups + packed_b.groups, 1),
            group_size=_PACK_GROUP,
            arguments=arguments,
            buffers=Buffers(a=a.slot, b=b.slot, c=Slot.WORKSPACE),
        )


def _take_packed(workspace: Workspace, target: Target, factor: Matrix, rows: int) -> _Packed:
    """For a factor with its sums along the rows, which become that many rows of reals."""
    members = factor.batch if any(axis.step for axis in factor.stack) else 1
    rows = round_up(rows, _LARGEST_TILE)
    steps = members * ceil_div(factor.columns * target.precision.parts, _STEP)
    chunks = rows * steps * _STEP // 8
    groups = min(ceil_div(chunks, _PACK_GROUP), _PACK_GROUPS_PER_UNIT * max(1, target.device.compute_units))
    pieces, spans = workspace.take(rows * steps * _ROW_BYTES), workspace.take(groups * _SPAN_BYTES)
    return _Packed(pieces=pieces // 16, spans=spans // 16, rows=rows, groups=groups, members=members)


def _arguments(
    a: Matrix, b: Matrix, c: Matrix, tiles: int, packed_a: _Packed, packed_b: _Packed
) -> dict[str, int]:
    parts = {"product": product_arguments(a, b, c, tiles), "a": packed_a._asdict(), "b": packed_b._asdict()}
    return {f"{part}.{name}": value for part, fields in parts.items() for name, value in fields.items()}


def _if_refused(target: Target, a: Matrix, b: Matrix, c: Matrix, slices: int) -> Launch:
    plain = TILED.product(_plain_values(target), target, a, b, c, slices)
    *before, kernel = plain.program.files
    program = plain.program._replace(files=(*before, "level3/guard.cl", kernel))
    return plain._replace(program=program, also_workspace=True)


@cache
def _plain_values(target: Target) -> Values:
    """Splitting is for large products, so one variant for those stands by for all."""
    large = Problem("gemm", target.precision.letter, "NN", (4096, 4096, 4096))
    return next(TILED.first_variants(target, large)).values
