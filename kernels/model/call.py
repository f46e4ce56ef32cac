"""A BLAS call as views of buffers, with sides, orders and transposes folded into the views."""

from enum import IntEnum
from typing import NamedTuple, Self

from tuitune.kernels.model.problem import Problem

_OTHER_TRIANGLE = {"": "", "L": "U", "U": "L"}


class Slot(IntEnum):
    """The buffers of a call."""

    A = 0
    B = 1
    C = 2
    WORKSPACE = 3


class Matrix(NamedTuple):
    """A view, in elements. A vector is one column, and `ld` is its stride, which may be negative."""

    slot: Slot
    rows: int
    columns: int
    ld: int
    offset: int = 0
    transposed: bool = False  # whether the view's columns, not its rows, are contiguous
    conjugated: bool = False
    triangle: str = ""  # "L" or "U" where only that triangle of the view may be touched
    unit_diagonal: bool = False

    @property
    def T(self) -> Self:
        return self._replace(
            rows=self.columns,
            columns=self.rows,
            transposed=not self.transposed,
            triangle=_OTHER_TRIANGLE[self.triangle],
        )

    @property
    def stored(self) -> Self:
        """The view whose rows are contiguous."""
        return self.T if self.transposed else self

    @property
    def strides(self) -> tuple[int, int]:
        """The steps down a column and across a row."""
        return (1, self.ld) if self.transposed else (self.ld, 1)

    def block(self, rows: range, columns: range) -> Self:
        """A block on the diagonal keeps the triangle; any other must lie wholly inside it."""
        down, across = self.strides
        return self._replace(
            rows=len(rows),
            columns=len(columns),
            offset=self.offset + rows.start * down + columns.start * across,
            triangle=self.triangle if rows == columns else "",
        )


class Call(NamedTuple):
    """One of these, where `a` and `b` are already transposed as the caller asked:

    gemm, gemv, symv  c = alpha a b + beta c
    syrk              c = alpha a a' + beta c
    syr2k             c = alpha (a b' + b a') + beta c
    trmm              c = alpha a b         A call from the right is transposed to this,
    trsm              a c = alpha b         and `c` is `b` for one in place.
    """

    routine: str
    precision: str
    a: Matrix
    b: Matrix
    c: Matrix
    known_alpha: int | None = None  # 0 and 1 save work, so they change the launches

    @property
    def problem(self) -> Problem:
        """The row-major problem that walks memory as this call does."""
        a, b, c = self.a, self.b, self.c
        shape: tuple[int, ...]
        match self.routine:
            case "gemv":
                form, shape = _letter(a), (a.stored.rows, a.stored.columns)
            case "symv":
                form, shape = a.stored.triangle, (a.rows,)
            case "gemm":
                if c.transposed:
                    a, b = b.T, a.T
                form, shape = _letter(a) + _letter(b), (a.rows, b.columns, a.columns)
            case "syrk" | "syr2k":
                form, shape = c.stored.triangle + _letter(a), (a.rows, a.columns)
            case _:
                side, factor = ("R", a.T) if c.transposed else ("L", a)
                form, shape = side + a.stored.triangle + _letter(factor), (c.stored.rows, c.stored.columns)
        return Problem(self.routine, self.precision, form, shape)


def dense_call(problem: Problem) -> Call:
    """The problem on contiguous operands, each in a buffer of its own."""
    routine, form = problem.routine, problem.form
    m, n, k = problem.extents
    b, c = _dense(Slot.B, k, n), _dense(Slot.C, m, n)
    match routine:
        case "gemv":
            a = _dense(Slot.A, m, k, form)
        case "symv":
            a = _dense(Slot.A, m, k)._replace(triangle=form)
        case "gemm":
            a, b = _dense(Slot.A, m, k, form[0]), _dense(Slot.B, k, n, form[1])
        case "syrk" | "syr2k":
            a, c = _dense(Slot.A, m, k, form[1]), c._replace(triangle=form[0])
            b = a._replace(slot=Slot.B) if routine == "syr2k" else a
        case _:
            a, b = _dense(Slot.A, k, k)._replace(triangle=form[1]), _dense(Slot.B, m, n)
            a = a.T if form[2] == "T" else a
            if form[0] == "R":
                a, b, c = a.T, b.T, c.T
    return Call(routine, problem.precision, a, b, c)


def _dense(slot: Slot, rows: int, columns: int, letter: str = "N") -> Matrix:
    return Matrix(slot, rows, columns, ld=rows if letter == "T" else columns, transposed=letter == "T")


def _letter(matrix: Matrix) -> str:
    return "T" if matrix.transposed else "N"
