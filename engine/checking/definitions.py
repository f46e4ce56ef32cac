"""Each routine as BLAS defines it, on row-major arrays as they are stored.

The kernels get their views from `kernels/model/call.py`. Nothing here comes from there, nor from the
routines' data: a form that one side misreads then fails the check, where it would pass in both.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from tuitune.kernels.model.problem import Problem

Array = NDArray[Any]
Shape = tuple[int, ...]


class Factor(NamedTuple):
    """A view of stored elements, and the matrix that it stands for. Leading axes make it a stack."""

    stored: Array
    triangle: str = ""  # "L" or "U" where only that triangle of the view counts
    symmetric: bool = False  # the other triangle is its mirror image, not zeros
    inverted: bool = False
    conjugated: bool = False
    unit_diagonal: bool = False
    hermitian: bool = False  # a symmetric one's mirror image is conjugated, and its diagonal is real

    @property
    def T(self) -> Self:
        triangle = {"": "", "L": "U", "U": "L"}[self.triangle]
        return self._replace(stored=self.stored.swapaxes(-1, -2), triangle=triangle)

    @property
    def H(self) -> Self:
        return self.T._replace(conjugated=not self.conjugated)

    @property
    def as_hermitian(self) -> Self:
        return self._replace(symmetric=True, hermitian=True)

    @property
    def touched(self) -> Array:
        """Which elements a routine may read or write."""
        if not self.triangle:
            return np.ones(self.stored.shape, bool)
        lower = np.tri(len(self.stored), k=-self.unit_diagonal, dtype=bool)
        return lower if self.triangle == "L" else lower.T


class Storage(NamedTuple):
    """Where an operand lies in a flat buffer."""

    buffer: Array
    offset: int = 0
    ld: int | None = None  # from row to row, or along a vector; None leaves no gap
    conjugated: bool = False
    unit_diagonal: bool = False
    stack: tuple[tuple[int, int | None], ...] = ()  # each axis's count, and its step unless there is no gap

    def matrix(self, rows: int, columns: int, triangle: str = "") -> Factor:
        axes = [*self.stack, (rows, self.ld or columns), (columns, 1)]
        strides = [self.buffer.itemsize * (rows * columns if step is None else step) for _, step in axes]
        start = self.buffer[self.offset :].view(f"V{self.buffer.itemsize}")  # as_strided would lose bfloat16
        view = as_strided(start, [count for count, _ in axes], strides).view(self.buffer.dtype)
        return Factor(view, triangle, conjugated=self.conjugated, unit_diagonal=self.unit_diagonal)

    def op(self, trans: str, rows: int, columns: int) -> Factor:
        """BLAS's op(X), which has that many rows and columns."""
        return self.matrix(rows, columns) if trans == "N" else self.matrix(columns, rows).T


class Equation(NamedTuple):
    """output = alpha (the sum of the products) + beta output.

    For a Hermitian output, a second product has the conjugate of alpha.
    """

    output: Factor
    products: list[tuple[Factor, Factor]]


def equation(problem: Problem, a: Storage, b: Storage, c: Storage) -> Equation:
    if problem.routine not in DEFINITIONS:
        raise NotImplementedError(f"{problem.routine} has no definition to check its results against")
    if problem.batch > 1:
        a, b, c = (one._replace(stack=one.stack or ((problem.batch, None),)) for one in (a, b, c))
    return DEFINITIONS[problem.routine](problem.form, problem.shape, a, b, c)


def _gemv(form: str, shape: Shape, a: Storage, x: Storage, y: Storage) -> Equation:
    m, n = shape
    if form == "N":
        return Equation(y.matrix(m, 1), [(a.matrix(m, n), x.matrix(n, 1))])
    return Equation(y.matrix(n, 1), [(a.matrix(m, n).T, x.matrix(m, 1))])


def _symv(form: str, shape: Shape, a: Storage, x: Storage, y: Storage) -> Equation:
    (n,) = shape
    return Equation(y.matrix(n, 1), [(a.matrix(n, n, form)._replace(symmetric=True), x.matrix(n, 1))])


def _hemv(form: str, shape: Shape, a: Storage, x: Storage, y: Storage) -> Equation:
    (n,) = shape
    return Equation(y.matrix(n, 1), [(a.matrix(n, n, form).as_hermitian, x.matrix(n, 1))])


def _trmv(form: str, shape: Shape, a: Storage, x: Storage, y: Storage) -> Equation:
    return _trmm(f"L{form}", (*shape, 1), a, x, y)


def _trsv(form: str, shape: Shape, a: Storage, x: Storage, y: Storage) -> Equation:
    return _trsm(f"L{form}", (*shape, 1), a, x, y)


def _gemm(form: str, shape: Shape, a: Storage, b: Storage, c: Storage) -> Equation:
    m, n, k = shape
    return Equation(c.matrix(m, n), [(a.op(form[0], m, k), b.op(form[1], k, n))])


def _syrk(form: str, shape: Shape, a: Storage, b: Storage, c: Storage) -> Equation:
    n, k = shape
    op_a = a.op(form[1], n, k)
    return Equation(c.matrix(n, n, form[0]), [(op_a, op_a.T)])


def _syr2k(form: str, shape: Shape, a: Storage, b: Storage, c: Storage) -> Equation:
    n, k = shape
    op_a, op_b = a.op(form[1], n, k), b.op(form[1], n, k)
    return Equation(c.matrix(n, n, form[0]), [(op_a, op_b.T), (op_b, op_a.T)])


def _herk(form: str, shape: Shape, a: Storage, b: Storage, c: Storage) -> Equation:
    n, k = shape
    op_a = a.op(form[1], n, k)
    return Equation(c.matrix(n, n, form[0]).as_hermitian, [(op_a, op_a.H)])


def _her2k(form: str, shape: Shape, a: Storage, b: Storage, c: Storage) -> Equation:
    n, k = shape
    op_a, op_b = a.op(form[1], n, k), b.op(form[1], n, k)
    return Equation(c.matrix(n, n, form[0]).as_hermitian, [(op_a, op_b.H), (op_b, op_a.H)])


def _symm(form: str, shape: Shape, a: Storage, b: Storage, c: Storage, hermitian: bool = False) -> Equation:
    (side, triangle), (m, n) = tuple(form), shape
    order = m if side == "L" else n
    whole = a.matrix(order, order, triangle)._replace(symmetric=True, hermitian=hermitian)
    return Equation(c.matrix(m, n), [(whole, b.matrix(m, n)) if side == "L" else (b.matrix(m, n), whole)])


def _hemm(form: str, shape: Shape, a: Storage, b: Storage, c: Storage) -> Equation:
    return _symm(form, shape, a, b, c, hermitian=True)


def _trmm(form: str, shape: Shape, a: Storage, b: Storage, c: Storage, inverted: bool = False) -> Equation:
    (side, triangle, trans), (m, n) = tuple(form), shape
    order = m if side == "L" else n
    stored = a.matrix(order, order, triangle)._replace(inverted=inverted)
    op_a = stored if trans == "N" else stored.T
    return Equation(c.matrix(m, n), [(op_a, b.matrix(m, n)) if side == "L" else (b.matrix(m, n), op_a)])


def _trsm(form: str, shape: Shape, a: Storage, b: Storage, c: Storage) -> Equation:
    return _trmm(form, shape, a, b, c, inverted=True)


DEFINITIONS: dict[str, Callable[[str, Shape, Storage, Storage, Storage], Equation]] = {
    "gemv": _gemv,
    "symv": _symv,
    "gemm": _gemm,
    "trmm": _trmm,
    "trsm": _trsm,
    "syrk": _syrk,
    "syr2k": _syr2k,
    "symm": _symm,
    "hemm": _hemm,
    "herk": _herk,
    "her2k": _her2k,
    "hemv": _hemv,
    "trmv": _trmv,
    "trsv": _trsv,
}
