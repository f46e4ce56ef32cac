"""A BLAS call as views of buffers, with sides, orders and transposes folded into the views."""

import math
from enum import IntEnum
from functools import cache
from typing import NamedTuple, Self

from tuitune.kernels.model.precision import PRECISIONS
from tuitune.kernels.model.problem import Problem
from tuitune.kernels.model.routines import ALL_ROUTINES, Option, Routine

_OTHER_TRIANGLE = {"": "", "L": "U", "U": "L"}
MOST_AXES = 3  # of a stack that a kernel walks


class Slot(IntEnum):
    """The buffers of a call."""

    A = 0
    B = 1
    C = 2
    WORKSPACE = 3
    ALPHA = 4  # where that is on the device


class Axis(NamedTuple):
    """One direction in a stack of matrices."""

    length: int
    step: int  # in elements; 0 repeats a matrix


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
    # With "S" the other triangle is the mirror image, not zeros. With "H" it is the conjugate of that,
    # and the diagonal is real.
    symmetry: str = ""
    stack: tuple[Axis, ...] = ()  # the outermost first; a call's operands have the same lengths
    wide: bool = False  # whether it holds unfinished sums, which have the type of the precision's accumulator

    @property
    def T(self) -> Self:
        return self._replace(
            rows=self.columns,
            columns=self.rows,
            transposed=not self.transposed,
            triangle=_OTHER_TRIANGLE[self.triangle],
        )

    @property
    def H(self) -> Self:
        return self.T._replace(conjugated=not self.conjugated)

    @property
    def batch(self) -> int:
        """Matrices in the stack."""
        return math.prod(axis.length for axis in self.stack)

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
            symmetry=self.symmetry if rows == columns else "",
        )


class Call(NamedTuple):
    """A routine's operation on views, of which `a` and `b` are already transposed as the caller asked.

    A call from the right is transposed to one from the left. In place, `c` is `b`.
    """

    routine: str
    precision: str
    a: Matrix
    b: Matrix
    c: Matrix
    known_alpha: int | None = None  # 0 and 1 save work, so they change the launches

    @property
    def definition(self) -> Routine:
        return ALL_ROUTINES[self.routine]

    @property
    def problem(self) -> Problem:
        """The row-major problem that walks memory as this call does."""
        routine, a, b, c = self.definition, self.a, self.b, self.c
        depth, side = a.columns, "L"
        if c.transposed and Option.SIDE in routine.options:
            a, c, side = a.T, c.T, "R"
        elif c.transposed and Option.TRANS_B in routine.options:
            a, b, c = b.T, a.T, c.T
        letters = {
            Option.SIDE: side,
            Option.TRIANGLE: (a if routine.a.has_triangle else c).stored.triangle,
            Option.TRANS_A: "T" if a.transposed else "N",
            Option.TRANS_B: "T" if b.transposed else "N",
        }
        form = "".join(letters[option] for option in routine.options)
        sizes = dict(zip(routine.extent_letters(form), (c.rows, c.columns, depth), strict=True))
        shape = tuple(map(sizes.__getitem__, routine.dimensions))
        return Problem(self.routine, self.precision, form, shape, c.batch)


class Options(NamedTuple):
    """A routine with the options that BLAS gives it. A rank update has its `trans` twice."""

    routine: str
    trans_a: str | bool = "N"  # `call` needs a letter
    trans_b: str | bool = "N"
    lower: bool = True
    side: str = "L"
    unit_diag: bool = False

    @property
    def definition(self) -> Routine:
        return ALL_ROUTINES[self.routine]

    @property
    def names(self) -> tuple[str, str, str]:
        """Of the three operands, as the caller knows them."""
        return _names(self.routine)

    def call(self, precision: str, a: Matrix, b: Matrix, c: Matrix, known_alpha: int | None = None) -> Call:
        """On plain views of the operands as the caller has them. In place, `b` is `c`."""
        routine, triangle = self.definition, "L" if self.lower else "U"
        if routine.c.has_triangle:
            c = c._replace(triangle=triangle, symmetry=routine.c.symmetry)
        if routine.a.has_triangle:
            a = a._replace(triangle=triangle, symmetry=routine.a.symmetry, unit_diagonal=self.unit_diag)
        is_complex = PRECISIONS[precision].is_complex
        a, b = (
            one if trans == "N" else one.H if trans == "C" and is_complex else one.T
            for one, trans in ((a, self.trans_a), (b, self.trans_b))
        )
        if self.side == "R":
            a, b, c = a.T, b.T, c.T
        return Call(self.routine, precision, a, b, c, known_alpha)


@cache
def _names(name: str) -> tuple[str, str, str]:
    routine = ALL_ROUTINES[name]
    return routine.a.name, routine.b.name, routine.c.name


def dense_call(problem: Problem) -> Call:
    """The problem on contiguous operands, each in a buffer of its own."""
    routine, (m, n, k) = problem.definition, problem.extents
    letters = routine.letters(problem.form)
    from_right, triangle = letters[Option.SIDE] == "R", letters[Option.TRIANGLE]
    if from_right:
        m, n = n, m
    turns_a, turns_b = letters[Option.TRANS_A] == "T", letters[Option.TRANS_B] == "T"
    a = _dense(Slot.A, m, k, turns_a != from_right, triangle * routine.a.has_triangle)
    c = _dense(Slot.C, m, n, from_right, triangle * routine.c.has_triangle)
    a, c = a._replace(symmetry=routine.a.symmetry), c._replace(symmetry=routine.c.symmetry)
    if routine.is_rank_update:
        b = a if routine.has_one_input else a._replace(slot=Slot.B)
    else:
        b = _dense(Slot.B, k, n, turns_b != from_right)
    if problem.batch > 1:
        a, b, c = (one._replace(stack=(Axis(problem.batch, one.rows * one.columns),)) for one in (a, b, c))
    return Call(routine.name, problem.precision, a, b, c)


def _dense(slot: Slot, rows: int, columns: int, transposed: bool, stored_triangle: str = "") -> Matrix:
    if transposed:
        return _dense(slot, columns, rows, False, stored_triangle).T
    return Matrix(slot, rows, columns, ld=columns, triangle=stored_triangle)
