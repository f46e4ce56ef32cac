"""Small calls that go through a kernel's rarely taken paths. Every variant must get them right."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from tuitune.engine.checking.definitions import Array, Equation, Storage, equation
from tuitune.engine.checking.reference import Expectation, random_values, widen
from tuitune.engine.dtypes import dtype_of, limits_of
from tuitune.kernels.model.call import Axis, Call, Matrix, Slot, dense_call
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
        """It takes from the call only where each operand lies, and the options that a form lacks."""
        storages = (
            Storage(buffers[one.slot], one.offset, one.ld, one.conjugated, one.unit_diagonal, one.stack)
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
    problem = problem._replace(batch=1)
    routine, limits = problem.definition, limits_of(dtype_of(PRECISIONS[problem.precision]))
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
    sum long enough to be split, and the smallest. For a stack, two stacks follow."""
    routine = problem.definition
    shapes: list[Shape] = [(67, 131, 45), (264, 272, 104), (5, 9, 1100), (1, 1, 1)]
    if routine.level == 2 and routine.a.has_triangle:
        shapes = [(67,), (600,), (1,)]
    elif routine.level == 2:
        deep = (3, 9000) if problem.letter(Option.TRANS_A) == "N" else (9000, 3)
        shapes = [(131, 67), (520, 1160), deep, (1, 1)]
    elif routine.a.has_triangle:
        shapes[2] = (530, 9) if problem.letter(Option.SIDE) == "L" else (9, 530)
    problems = [problem._replace(shape=routine.shape_from(shape), batch=1) for shape in shapes]
    if problem.batch > 1:
        problems += [
            problem._replace(shape=(35, 19, 21), batch=12),
            problem._replace(shape=(72, 40, 600), batch=3),
        ]
    return [edge_call(one, odd=index % 2 == 0, plain=plain) for index, one in enumerate(problems)]


def edge_call(problem: Problem, odd: bool, plain: bool = False) -> EdgeCall:
    """A plain one asks only what any BLAS can do: no conjugation, no reversed vector, TRMM and TRSM
    in place, and no NaN in the output. Unless it is odd, its A starts its buffer."""
    routine, precision = problem.definition, PRECISIONS[problem.precision]
    call = dense_call(problem)
    a, b, c = (_padded(matrix, odd) for matrix in (call.a, call.b, call.c))
    if plain:
        a = a._replace(offset=a.offset * odd)
        b = c if routine.is_triangular else b
    if odd:
        conjugated = precision.is_complex and not plain and routine.may_conjugate
        # HEMV conjugates a matrix that is in Fortran order.
        a = a._replace(
            conjugated=conjugated or problem.routine == "hemv", unit_diagonal=routine.is_triangular
        )
        b = c if routine.is_triangular else b._replace(conjugated=conjugated and call.b.columns > 9)
    if routine.has_one_input:
        b = a
    if routine.level == 2:
        c = _strided(c, 3 if odd else 1)
        b = c if b.slot == c.slot else _strided(b, (2 if plain else -2) if odd else 1)
    if problem.batch > 1:
        a, b, c = _stacked(a, b, c, problem.batch, odd)
    alpha, beta = (0.75 - 0.5j, 1.25 + 0.25j) if odd else (1, 0)
    if not precision.is_complex or routine.c.symmetry == "H":
        alpha, beta = alpha if precision.is_complex and not routine.has_one_input else alpha.real, beta.real

    buffers = [np.full(1, np.nan, dtype_of(precision))] * 3
    for matrix in (a, b, c):
        length = _MARGIN + matrix.offset + matrix.stored.rows * abs(matrix.ld)
        length += sum((count - 1) * max(0, step) for count, step in matrix.stack)
        buffers[matrix.slot] = np.full(length, np.nan, dtype_of(precision))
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
        factor.stored[...] = np.where(factor.touched, widen(values), np.nan)
        if factor.hermitian:
            np.fill_diagonal(factor.stored.imag, np.nan)


def _padded(matrix: Matrix, odd: bool) -> Matrix:
    return matrix._replace(ld=matrix.ld + (3 if odd else 8), offset=_MARGIN + odd)


def _stacked(a: Matrix, b: Matrix, c: Matrix, batch: int, odd: bool) -> tuple[Matrix, ...]:
    """An odd stack has three axes if it can. A and B each repeat along one, and A runs backwards."""
    counts = (2, batch // 4, 2) if odd and batch % 4 == 0 and batch > 4 else (batch,)

    def spread(matrix: Matrix, repeated: int | None, backwards: bool = False) -> Matrix:
        step, axes = matrix.stored.rows * matrix.ld + (1 if odd else 16), []
        # The first axis gets the shortest step, so that no two can be merged.
        for index, count in enumerate(counts):
            axes.append(Axis(count, 0 if index == repeated else -step if backwards else step))
            step *= count
        offset = matrix.offset - sum((count - 1) * min(0, step) for count, step in axes)
        return matrix._replace(offset=offset, stack=tuple(axes))

    return spread(a, 1, backwards=odd), spread(b, 2), spread(c, None)


def _strided(vector: Matrix, stride: int) -> Matrix:
    return vector._replace(ld=stride, offset=_MARGIN + max(0, -stride) * vector.rows)
