"""The launches that check an output on the device: see verify.cl."""

from tuitune.kernels.model.call import Matrix, Slot
from tuitune.kernels.model.family import Target
from tuitune.kernels.model.launch import Buffers, Launch, Program, ceil_div, mode_of

_BUFFERS = Buffers(a=Slot.A, b=Slot.B, c=Slot.C)
_POISON_SPAN = 4096  # elements for each work-group


def project(target: Target, matrix: Matrix) -> Launch:
    """C = matrix B, where the matrix lies in A and the others are vectors."""
    group, (down, across) = _group_size(target), matrix.strides
    sizes = {"m": matrix.rows, "n": matrix.columns, "mode": mode_of(C=matrix._replace(transposed=False))}
    return Launch(
        program=Program.of("project", ("steps/verify.cl",), *target, {}),
        groups=(ceil_div(matrix.rows, group), 1),
        group_size=group,
        arguments=sizes | {"offset": matrix.offset, "down": down, "across": across},
        buffers=_BUFFERS,
    )


def poison(target: Target, count: int) -> Launch:
    """Fills the start of C with NaN."""
    return Launch(
        program=Program.of("poison", ("steps/verify.cl",), *target, {}),
        groups=(ceil_div(count, _POISON_SPAN), 1),
        group_size=_group_size(target),
        arguments={"m": count, "n": _POISON_SPAN, "mode": 0, "offset": 0, "down": 0, "across": 0},
        buffers=_BUFFERS,
    )


def _group_size(target: Target) -> int:
    return 1 if target.device.is_cpu else min(32, target.device.max_work_group)
