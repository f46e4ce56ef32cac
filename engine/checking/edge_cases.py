"""Small calls that go through a kernel's rarely taken paths. Every variant must get them right."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from tuitune.engine.checking.definitions import Array, Equation, Storage, equation
from tuitune.engine.checking.reference import Expectation, random_values
from tuitune.kernels.model.call import Call, Matrix, Slot, dense_call
from tuitune.kernels.model.precision import PRECISIONS, Precision
from tuitune.kernels.model.problem import Problem
from tuitune.kernels.model.routines import Operation, Option, Shape

_MARGIN = 64


class EdgeCall(NamedTuple):
    """A call with its buffers, which hold NaN wherever the routine has no business."""

    problem: Problem
    call: Call
    buffers: list[Array]
    alpha: complex
    beta: complex

    def equation(self, buffers: Sequence[Array]) -> Equation:
        """It takes from the call only where each operand lies, and the two options that a form lacks."""
        storages = (
            Storage(buffers[one.slot], one.offset, one.ld, one.conjugated, one.unit_diagonal)
            for one in (self.call.a, self.call.b, self.call.c)
        )
        return equation(self.problem, *storages)

    def expectation(self) -> Expectation:
        places = self.equation([np.arange(len(buffer)) for buffer in self.buffers]).output.stored
        return Expectation(self.equation(self.buffers), self.buffers[Slot.C], places, self.alpha, self.beta)


@lru_cache(maxsize=32)
def with_expectations(problem: Problem, plain: bool = False) -> list[tuple[EdgeCall, Expectation]]:
    return [(one, one.expectation()) for one in edge_calls(problem, plain)]


@lru_cache(maxsize=32)
def extremes_with_expectations(problem: Problem) -> list[tuple[EdgeCall, Expectation]]:
    return [(one, one.expectation()) for one in extreme_calls(problem)]


def extreme_calls(problem: Problem) -> list[EdgeCall]:
    """Level-3 calls with values at the ends of the range. Each has one kind, so that none hides another."""
    routine, limits = problem.definition, np.finfo(PRECISIONS[problem.precision].dtype)
    tiny = 64 * limits.tiny
    if routine.operation is Operation.SOLVE:
        # Tiny unknowns, and more of them than any leaf takes.
        shape = (530, 10) if problem.letter(Option.SIDE) == "L" else (10, 530)
        solve = edge_call(problem._replace(shape=shape), odd=False)
        solve.buffers[Slot.A] *= 2**60
        solve.buffers[Slot.B] *= 2**60 * tiny
        return [solve]

    calls = [edge_call(problem._replace(shape=routine.shape_from((70, 40, 50))), odd=False) for _ in range(4)]
    infinite, not_a_number, huge, small = (_row_of_a(one, 33) for one in calls)
    infinite[33], not_a_number[33], huge[33] = -np.inf, np.nan, limits.max
    # Large partners keep the small row's products well within the range.
    for slot in (Slot.A, Slot.B):
        calls[-1].buffers[slot] *= 2**40
    small /= 2**40
    small *= tiny
    return calls


def _row_of_a(one: EdgeCall, index: int) -> Array:
    """A view of the terms that A gives to one row, or from the right to one column, of the result."""
    left, right = one.equation(one.buffers).products[0]
    row: Array = (right.T if one.problem.letter(Option.SIDE) == "R" else left).stored[index]
    return row


def edge_calls(problem: Problem, plain: bool = False) -> list[EdgeCall]:
    """One with every option set and nothing aligned, one aligned with ragged edges, one with a
    sum long enough to be split, and the smallest."""
    routine = problem.definition
    shapes: list[Shape] = [(67, 131, 45), (264, 272, 104), (5, 9, 1100), (1, 1, 1)]
    if routine.level == 2 and routine.a.has_triangle:
        shapes = [(67,), (600,), (1,)]
    elif routine.level == 2:
        deep = (3, 9000) if problem.letter(Option.TRANS_A) == "N" else (9000, 3)
        shapes = [(131, 67), (520, 1160), deep, (1, 1)]
    elif routine.a.has_triangle:
        shapes[2] = (530, 9) if problem.letter(Option.SIDE) == "L" else (9, 530)
    return [
        edge_call(problem._replace(shape=routine.shape_from(shape)), odd=index % 2 == 0, plain=plain)
        for index, shape in enumerate(shapes)
    ]


def edge_call(problem: Problem, odd: bool, plain: bool = False) -> EdgeCall:
    """A plain one asks only what any BLAS can do: no conjugation, no reversed vector, TRMM and TRSM
    in place, and no NaN in the output. Unless it is odd, its A starts its buffer."""
    routine, precision = problem.definition, PRECISIONS[problem.precision]
    call = dense_call(problem)
    a, b, c = (_padded(matrix, odd) for matrix in (call.a, call.b, call.c))
    if plain:
        a = a._replace(offset=a.offset * odd)
        b = c if routine.is_triangular else a if routine.has_one_input else b
    if odd:
        conjugated = precision.is_complex and not plain and routine.may_conjugate
        a = a._replace(conjugated=conjugated, unit_diagonal=routine.is_triangular)
        b = c if routine.is_triangular else b._replace(conjugated=conjugated and call.b.columns > 9)
    if routine.level == 2:
        b, c = (_strided(b, 2 if plain else -2), _strided(c, 3)) if odd else (_strided(b, 1), _strided(c, 1))
    alpha, beta = (0.75 - 0.5j, 1.25 + 0.25j) if odd else (1, 0)
    if not precision.is_complex:
        alpha, beta = alpha.real, beta.real

    buffers = [np.full(1, np.nan, precision.dtype)] * 3
    for matrix in (a, b, c):
        length = _MARGIN + matrix.offset + matrix.stored.rows * abs(matrix.ld)
        buffers[matrix.slot] = np.full(length, np.nan, precision.dtype)
    one = EdgeCall(
        problem, call._replace(a=a, b=b, c=c), buffers, alpha, 0 if routine.is_triangular else beta
    )
    _fill(one.equation(buffers), precision, with_output=bool(beta or plain))
    return one


def _fill(stated: Equation, precision: Precision, with_output: bool) -> None:
    rng = np.random.default_rng(0)
    for factor in [*stated.products[0], *[stated.output] * with_output]:
        values = random_values(rng, factor.stored.size, precision).reshape(factor.stored.shape)
        if factor.inverted:
            values = values / len(values) ** 0.5 + np.eye(len(values))
        factor.stored[...] = np.where(factor.touched, values, np.nan)


def _padded(matrix: Matrix, odd: bool) -> Matrix:
    return matrix._replace(ld=matrix.ld + (3 if odd else 8), offset=_MARGIN + odd)


def _strided(vector: Matrix, stride: int) -> Matrix:
    return vector._replace(ld=stride, offset=_MARGIN + max(0, -stride) * vector.rows)
