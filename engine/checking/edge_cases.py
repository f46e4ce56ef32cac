"""Small calls that go through a kernel's rarely taken paths. Every variant must get them right."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from tuitune.engine.checking.reference import Array, Expectation, random_values, touched, window
from tuitune.kernels.model.call import Call, Matrix, Slot, dense_call
from tuitune.kernels.model.precision import PRECISIONS
from tuitune.kernels.model.problem import ROUTINES, Problem, Shape

_MARGIN = 64


class EdgeCall(NamedTuple):
    """A call with its buffers, which hold NaN wherever the routine has no business."""

    call: Call
    buffers: list[Array]
    alpha: complex
    beta: complex


@lru_cache(maxsize=32)
def with_expectations(problem: Problem, plain: bool = False) -> list[tuple[EdgeCall, Expectation]]:
    return [(edge_call, Expectation(*edge_call)) for edge_call in edge_calls(problem, plain)]


def edge_calls(problem: Problem, plain: bool = False) -> list[EdgeCall]:
    """One with every option set and nothing aligned, one aligned with ragged edges, one with a
    sum long enough to be split, and the smallest."""
    routine = ROUTINES[problem.routine]
    shapes: list[Shape] = [(67, 131, 45), (264, 272, 104), (5, 9, 1100), (1, 1, 1)]
    if routine.level == 2:
        shapes = [(131, 67), (520, 1160), (3, 9000) if problem.form == "N" else (9000, 3), (1, 1)]
    if routine.name == "symv":
        shapes = [(67,), (600,), (1,)]
    if routine.name in ("trmm", "trsm"):
        shapes[2] = (530, 9) if problem.form[0] == "L" else (9, 530)
    return [
        edge_call(problem._replace(shape=routine.shape_from(shape)), odd=index % 2 == 0, plain=plain)
        for index, shape in enumerate(shapes)
    ]


def edge_call(problem: Problem, odd: bool, plain: bool = False) -> EdgeCall:
    """A plain one asks only what any BLAS can do: no conjugation, no reversed vector, TRMM and TRSM
    in place, and no NaN in the output. Unless it is odd, its A starts its buffer."""
    precision = PRECISIONS[problem.precision]
    call = dense_call(problem)
    a, b, c = (_padded(matrix, odd) for matrix in (call.a, call.b, call.c))
    triangular = problem.routine in ("trmm", "trsm")
    if plain:
        a = a._replace(offset=a.offset * odd)
        b = c if triangular else a if problem.routine == "syrk" else b
    if odd:
        conjugated = precision.is_complex and not plain and problem.routine not in ("symv", "syrk", "syr2k")
        a = a._replace(conjugated=conjugated, unit_diagonal=triangular)
        b = c if triangular else b._replace(conjugated=conjugated and call.b.columns > 9)
    if ROUTINES[problem.routine].level == 2:
        b, c = (_strided(b, 2 if plain else -2), _strided(c, 3)) if odd else (_strided(b, 1), _strided(c, 1))
    alpha, beta = (0.75 - 0.5j, 1.25 + 0.25j) if odd else (1, 0)
    if not precision.is_complex:
        alpha, beta = alpha.real, beta.real

    rng = np.random.default_rng(0)
    buffers = [np.full(1, np.nan, precision.dtype)] * 3
    for matrix in (a, b, c):
        length = _MARGIN + matrix.offset + matrix.stored.rows * abs(matrix.ld)
        buffer = buffers[matrix.slot] = np.full(length, np.nan, precision.dtype)
        if matrix.slot != Slot.C or beta or plain:
            values = random_values(rng, matrix.rows * matrix.columns, precision).reshape(matrix.rows, -1)
            if problem.routine == "trsm" and matrix is a:
                values = values / matrix.rows**0.5 + np.eye(matrix.rows)
            window(buffer, matrix)[...] = np.where(touched(matrix), values, np.nan)
    return EdgeCall(call._replace(a=a, b=b, c=c), buffers, alpha, 0 if triangular else beta)


def _padded(matrix: Matrix, odd: bool) -> Matrix:
    return matrix._replace(ld=matrix.ld + (3 if odd else 8), offset=_MARGIN + odd)


def _strided(vector: Matrix, stride: int) -> Matrix:
    return vector._replace(ld=stride, offset=_MARGIN + max(0, -stride) * vector.rows)
