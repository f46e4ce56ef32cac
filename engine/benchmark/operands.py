"""Row-major operands on which a problem is timed, the same for every contestant."""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tuitune.engine.benchmark.problems import AnyProblem, VectorProblem
from tuitune.engine.checking.definitions import Array
from tuitune.engine.checking.projection import heavy_diagonal
from tuitune.engine.checking.reference import random_values
from tuitune.kernels.model.call import dense_call
from tuitune.kernels.model.precision import PRECISIONS
from tuitune.kernels.model.problem import Problem
from tuitune.kernels.model.routines import Shape, Structure

_PERIOD = 100_003  # of the random data, which is slow to draw; a prime, so that no two rows are alike


def operands_of(problem: AnyProblem) -> list[Array]:
    """The inputs, then the output. Level 2 and 3 always have two inputs, of which one may go unused."""
    rng, precision = np.random.default_rng(0), PRECISIONS[problem.precision]

    def random(*shape: int) -> Array:
        return np.resize(random_values(rng, min(_PERIOD, math.prod(shape)), precision), shape)

    if isinstance(problem, VectorProblem):
        vectors = [random(problem.length) for _ in problem.operand_bytes]
        if problem.definition.updates:
            return vectors
        return [*vectors, np.zeros((), (vectors[0].real if problem.routine == "nrm2" else vectors[0]).dtype)]
    first, second, result = _shapes(problem)
    if problem.definition.a.structure is Structure.SYMMETRIC:  # in full, for a peer that lacks the routine
        a = sliding_window_view(random(2 * first[0] - 1), first[0]).copy()
    else:
        a = random(*first)
    if problem.definition.is_triangular:
        np.fill_diagonal(a, heavy_diagonal(len(a)))
    return [a, random(*second), np.zeros(result, a.dtype)]


def _shapes(problem: Problem) -> list[Shape]:
    routine, call = problem.definition, dense_call(problem)
    stack = (problem.batch,) * (problem.batch > 1)
    return [
        (*stack, view.rows) if operand.is_vector else (*stack, view.stored.rows, view.stored.columns)
        for operand, view in ((routine.a, call.a), (routine.b, call.b), (routine.c, call.c))
    ]
