"""The launches of dot, nrm2, axpy and scal. Each vector is a view with one column."""

import math
from typing import NamedTuple

from tuitune.kernels.model.call import Matrix, Slot
from tuitune.kernels.model.family import Target
from tuitune.kernels.model.launch import Buffers, Launch, Program, ceil_div, places

_MOST_PARTIALS = 4096


class _Grid(NamedTuple):
    group: int  # items
    loads: int  # the vectors that each asks for at once
    steps: int = 1  # the least that a work-group makes


_CPU = _Grid(1, 4, steps=256)  # a work-group must outweigh its start
# The quickest on an H200. With more loads under way, the memory mixes reads and writes less well.
_UPDATES, _SCALING_FLOATS, _SUMS = _Grid(128, 1), _Grid(128, 2), _Grid(512, 4)


class DeviceAlpha(NamedTuple):
    """Where alpha lies in its buffer, and how long it is, both in reals."""

    offset: int
    parts: int


def update(
    target: Target, x: Matrix, y: Matrix | None, out: Matrix, alpha: DeviceAlpha | None
) -> list[Launch]:
    """out = alpha x + y, or alpha x."""
    offset, parts = alpha or (0, 0)
    macros = {"adds": y is not None, "alpha_parts": parts}
    grid = _fitted(_UPDATES if y or target.precision.is_double else _SCALING_FLOATS, target)
    launch = _launch(target, "update_vector", "level1/update.cl", macros, (x, y or x, out), grid)
    arguments = {**launch.arguments, "alpha_offset": offset}
    return [launch._replace(arguments=arguments, also_alpha=True)] if x.rows else []


def reduction(target: Target, x: Matrix, y: Matrix | None, out: Matrix) -> list[Launch]:
    """out = x . y, or the norm of x. A norm is real, and its offset counts reals."""
    grid = _fitted(_SUMS, target)
    grid = grid._replace(steps=grid.steps * max(1, ceil_div(x.rows, _span(grid, target) * _MOST_PARTIALS)))
    macros: dict[str, int] = {"norm": y is None, "conjugated": x.conjugated}
    first = _launch(target, "reduce", "level1/reduce.cl", macros, (x, y or x, out), grid)
    partials = first.groups[0]
    first = first._replace(also_workspace=True, workspace_bytes=partials * 2 * target.precision.real_bytes)
    second = first._replace(groups=(1, 1), arguments={**first.arguments, "n": 0, "partials": partials})
    return [first, second] if partials > 1 else [first]


def backward(launches: list[Launch]) -> list[Launch]:
    """The same results, from the vectors' ends. After a pass forward, those are what the cache holds."""
    return [launch._replace(arguments={**launch.arguments, "backward": 1}) for launch in launches]


def _fitted(grid: _Grid, target: Target) -> _Grid:
    """An item's partial sum is up to two reals in local memory, of which half is left to the driver."""
    device = target.device
    room = max(1, device.local_memory // (4 * target.precision.real_bytes))
    return _CPU if device.is_cpu else grid._replace(group=min(grid.group, device.max_work_group, room))


def _span(grid: _Grid, target: Target) -> int:
    """The elements of one work-group."""
    return math.prod(grid) * target.vector


def _launch(
    target: Target, kernel: str, file: str, macros: dict[str, int], vectors: tuple[Matrix, ...], grid: _Grid
) -> Launch:
    (x, y, out), span = vectors, _span(grid, target)
    sizes = {"n": x.rows, "span": span, "backward": 0, "alpha_offset": 0, "partials": 0}
    macros = macros | {"group": grid.group, "loads": grid.loads}
    return Launch(
        program=Program.of(kernel, ("level1/level1.cl", file), *target, macros),
        groups=(max(1, ceil_div(x.rows, span)), 1),
        group_size=grid.group,
        arguments=sizes | places(x=x, y=y, out=out),
        # An empty array has no buffer.
        buffers=Buffers(a=x.slot, b=y.slot, c=out.slot) if x.rows else Buffers(a=Slot.C, b=Slot.C, c=Slot.C),
    )
