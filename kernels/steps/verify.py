"""The launches that check an output on the device: see verify.cl."""

from tuitune.kernels.model.call import Matrix, Slot
from tuitune.kernels.model.family import Target
from tuitune.kernels.model.launch import Launch, Program, ceil_div, mode_of

_SLOTS = Slot.A, Slot.B, Slot.C


def project(target: Target, matrix: Matrix) -> Launch:
    """C = matrix B, where the matrix lies in A and the others are vectors."""
    group = _group_size(target)
    mode = mode_of(C=matrix._replace(transposed=False))
    integers = matrix.rows, matrix.columns, mode, matrix.offset, *matrix.strides
    program = Program.of("project", ("steps/verify.cl",), *target, {})
    return Launch(program, (ceil_div(matrix.rows, group), 1), group, integers, _SLOTS)


def poison(target: Target, count: int) -> Launch:
    """Fills the start of C with NaN."""
    program = Program.of("poison", ("steps/verify.cl",), *target, {})
    return Launch(program, (ceil_div(count, 4096), 1), _group_size(target), (count, 4096, 0, 0, 0, 0), _SLOTS)


def _group_size(target: Target) -> int:
    return 1 if target.device.is_cpu else min(32, target.device.max_work_group)
