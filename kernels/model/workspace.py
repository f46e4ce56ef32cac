"""Deals out the workspace, so that the steps of a call do not overwrite each other.

Its matrices are sums that are not finished, so they have the type of the precision's accumulator.
"""

from tuitune.kernels.model.call import Axis, Matrix, Slot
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
        start = self.size + -self.size % _ALIGNMENT
        self.size = start + count
        return start

    def take_like(self, matrix: Matrix, copies: int = 1) -> Matrix:
        """The first of consecutive dense matrices with that shape, order and triangle, for each member."""
        size, step = self._precision.accumulator.bytes, copies * matrix.rows * matrix.columns
        stack: tuple[Axis, ...] = ()
        for length, _ in reversed(matrix.stack):
            stack, step = (Axis(length, step), *stack), step * length
        place = self.take(step * size) // size, matrix.transposed
        shape = matrix.rows, matrix.columns, matrix.stored.columns
        return Matrix(Slot.WORKSPACE, *shape, *place, triangle=matrix.triangle, stack=stack)


def bytes_spanned(precision: Precision, matrix: Matrix, copies: int = 1) -> int:
    """How much workspace consecutive dense matrices need; none if they lie elsewhere."""
    if matrix.slot != Slot.WORKSPACE:
        return 0
    return (
        matrix.offset + matrix.batch * copies * matrix.rows * matrix.columns
    ) * precision.accumulator.bytes
