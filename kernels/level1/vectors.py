"""The launches of dot, nrm2, axpy and scal. Each vector is a view with one column."""

from typing import NamedTuple

from tuitune.kernels.model.call import Matrix, Slot
from tuitune.kernels.model.family import Target
from tuitune.kernels.model.launch import Buffers, Launch, Program, ceil_div, places

_GROUP = 512  # items on a GPU
_GPU_LOADS, _CPU_LOADS = 2, 4  # the vectors that an item asks for at once
_LEAST_CPU_STEPS = 256  # a work-group must outweigh its start
_MOST_PARTIALS = 2048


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
    launch = _launch(
        target, "update_vector", "level1/update.cl", macros, (x, y or x, out), _least_span(target)
    )
    arguments = {**launch.arguments, "alpha_offset": offset}
    return [launch._replace(arguments=arguments, also_alpha=True)] if x.rows else []


def reduction(target: Target, x: Matrix, y: Matrix | None, out: Matrix) -> list[Launch]:
    """out = x . y, or the norm of x. A norm is real, and its offset counts reals."""
    least = _least_span(target)
    span = least * max(1, ceil_div(x.rows, least * _MOST_PARTIALS))
    macros: dict[str, int] = {"norm": y is None, "conjugated": x.conjugated}
    first = _launch(target, "reduce", "level1/reduce.cl", macros, (x, y or x, out), span)
    partials = first.groups[0]
    first = first._replace(also_workspace=True, workspace_bytes=partials * 4 * target.precision.real_bytes)
    second = first._replace(groups=(1, 1), arguments={**first.arguments, "n": 0, "partials": partials})
    return [first, second] if partials > 1 else [first]


def _group_size(target: Target) -> int:
    """Each item has a partial sum of four reals in local memory, of which half is left to the driver."""
    device = target.device
    room = max(1, device.local_memory // (8 * target.precision.real_bytes))
    return 1 if device.is_cpu else min(_GROUP, device.max_work_group, room)


def _loads(target: Target) -> int:
    return _CPU_LOADS if target.device.is_cpu else _GPU_LOADS


def _least_span(target: Target) -> int:
    steps = _LEAST_CPU_STEPS if target.device.is_cpu else 1
    return steps * _group_size(target) * _loads(target) * target.vector


def _launch(
    target: Target, kernel: str, file: str, macros: dict[str, int], vectors: tuple[Matrix, ...], span: int
) -> Launch:
    (x, y, out), group = vectors, _group_size(target)
    sizes = {"n": x.rows, "span": span, "alpha_offset": 0, "partials": 0}
    return Launch(
        program=Program.of(
            kernel, ("level1/level1.cl", file), *target, macros | {"group": group, "loads": _loads(target)}
        ),
        groups=(max(1, ceil_div(x.rows, span)), 1),
        group_size=group,
        arguments=sizes | places(x=x, y=y, out=out),
        # An empty array has no buffer.
        buffers=Buffers(a=x.slot, b=y.slot, c=out.slot) if x.rows else Buffers(a=Slot.C, b=Slot.C, c=Slot.C),
    )
