"""Deals out the workspace, so that the steps of a call do not overwrite each other."""

from tuitune.kernels.model.call import Axis, Matrix, Slot
from tuitune.kernels.model.launch import round_up
from tuitune.kernels.model.precision import Precision

_ALIGNMENT = 256


class Workspace:
    """Hands out bytes in rising order. What a step took is free again once it has made its result."""

    def __init__(self, precision: Precision, start: int = 0, *in_use: Matrix) -> None:
        """It begins after `start` bytes, and after those of the matrices that lie in it."""
        self._precision = precision
        self.size = max([start, *(bytes_spanned(precision, matrix) for matrix in in_use)])

    def take(self, count: int) -> int:
        """Where that many bytes start."""
        start = round_up(self.size, _ALIGNMENT)
        self.size = start + count
        return start

    def take_like(self, matrix: Matrix, copies: int = 1) -> Matrix:
        """The first of consecutive wide matrices with that shape, order and triangle, for each member."""
        return self._take(matrix, copies, matrix.stored.columns, wide=True)

    def take_aligned(self, matrix: Matrix, multiple: int) -> Matrix:
        """Room for a copy whose stored rows each start at a multiple of so many elements."""
        return self._take(matrix, 1, round_up(matrix.stored.columns, multiple), wide=False)

    def _take(self, matrix: Matrix, copies: int, ld: int, wide: bool) -> Matrix:
        size, step = _element_bytes(self._precision, wide), copies * matrix.stored.rows * ld
        stack: tuple[Axis, ...] = ()
        for length, _ in reversed(matrix.stack):
            stack, step = (Axis(length, step), *stack), step * length
        layout = matrix.rows, matrix.columns, ld, self.take(step * size) // size, matrix.transposed
        return Matrix(Slot.WORKSPACE, *layout, triangle=matrix.triangle, stack=stack, wide=wide)


def bytes_spanned(precision: Precision, matrix: Matrix, copies: int = 1) -> int:
    """How much workspace consecutive matrices need; none if they lie elsewhere."""
    if matrix.slot != Slot.WORKSPACE:
        return 0
    elements = matrix.batch * copies * matrix.stored.rows * matrix.ld
    return (matrix.offset + elements) * _element_bytes(precision, matrix.wide)


def _element_bytes(precision: Precision, wide: bool) -> int:
    return (precision.accumulator if wide else precision).bytes
