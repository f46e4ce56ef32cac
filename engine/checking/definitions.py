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
    """A view of stored elements, and the matrix that it stands for."""

    stored: Array
    triangle: str = ""  # "L" or "U" where only that triangle of the view counts
    symmetric: bool = False  # the other triangle is its mirror image, not zeros
    inverted: bool = False
    conjugated: bool = False
    unit_diagonal: bool = False

    @property
    def T(self) -> Self:
        return self._replace(stored=self.stored.T, triangle={"": "", "L": "U", "U": "L"}[self.triangle])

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

    def matrix(self, rows: int, columns: int, triangle: str = "") -> Factor:
        size = self.buffer.itemsize
        view = as_strided(self.buffer[self.offset :], (rows, columns), ((self.ld or columns) * size, size))
        return Factor(view, triangle, conjugated=self.conjugated, unit_diagonal=self.unit_diagonal)

    def op(self, trans: str, rows: int, columns: int) -> Factor:
        """BLAS's op(X), which has that many rows and columns."""
        return self.matrix(rows, columns) if trans == "N" else self.matrix(columns, rows).T


class Equation(NamedTuple):
    """output = alpha (the sum of the products) + beta output."""

    output: Factor
    products: list[tuple[Factor, Factor]]


def equation(problem: Problem, a: Storage, b: Storage, c: Storage) -> Equation:
    if problem.routine not in DEFINITIONS:
        raise NotImplementedError(f"{problem.routine} has no definition to check its results against")
    return DEFINITIONS[problem.routine](problem.form, problem.shape, a, b, c)


def _gemv(form: str, shape: Shape, a: Storage, x: Storage, y: Storage) -> Equation:
    m, n = shape
    if form == "N":
        return Equation(y.matrix(m, 1), [(a.matrix(m, n), x.matrix(n, 1))])
    return Equation(y.matrix(n, 1), [(a.matrix(m, n).T, x.matrix(m, 1))])


def _symv(form: str, shape: Shape, a: Storage, x: Storage, y: Storage) -> Equation:
    (n,) = shape
    return Equation(y.matrix(n, 1), [(a.matrix(n, n, form)._replace(symmetric=True), x.matrix(n, 1))])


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
}
