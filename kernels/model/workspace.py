"""Deals out the workspace, so that the steps of a call do not overwrite each other."""

from tuitune.kernels.model.call import Matrix, Slot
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
        """The first of consecutive dense matrices with that shape, order and triangle."""
        size = self._precision.bytes
        offset = self.take(copies * matrix.rows * matrix.columns * size) // size
        return matrix._replace(slot=Slot.WORKSPACE, offset=offset, ld=matrix.stored.columns)


def bytes_spanned(precision: Precision, matrix: Matrix, copies: int = 1) -> int:
    """How much workspace consecutive dense matrices need; none if they lie elsewhere."""
    if matrix.slot != Slot.WORKSPACE:
        return 0
    return (matrix.offset + copies * matrix.rows * matrix.columns) * precision.bytes
