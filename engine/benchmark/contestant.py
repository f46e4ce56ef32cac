"""One interface for whatever can make a BLAS call, and how a call is timed through it."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from statistics import median
from typing import Any, NamedTuple

import numpy as np

from tuitune.engine.benchmark.problems import AnyProblem, VectorProblem
from tuitune.engine.checking.definitions import Array
from tuitune.engine.checking.reference import widen
from tuitune.kernels.model.problem import Problem

Bound = Callable[[], object]  # makes one whole call

VECTOR_ALPHA = -1  # libraries skip the work for 0 and 1, and any other would overflow or vanish in time
_FEWEST_CALLS, _MOST_CALLS = 3, 200
_LONG_CALL = 1.0  # seconds; one of those is enough
_SAMPLE = 10_007  # elements of a result that are kept


class Measurement(NamedTuple):
    gflops: float
    sample: Array  # of the result


class Contestant(ABC):
    """As it stands, for one that works on NumPy's arrays and returns when it is done."""

    name: str

    @abstractmethod
    def call(self, problem: Problem, a: Any, b: Any, c: Any) -> Bound | None:
        """With alpha = 1 and beta = 0. None if it lacks the routine.

        For a triangular routine, `c` must hold a copy of `b` first, since most work in place.
        """

    def vector_call(self, problem: VectorProblem, *operands: Any) -> Bound | None:
        return None

    def put(self, array: Array) -> Any:
        """A copy, in its memory."""
        return array.copy()

    def get(self, array: Any) -> Array:
        return np.asarray(array)

    def copy(self, to: Any, source: Any) -> None:
        np.copyto(to, source)

    def finish(self) -> None:  # noqa: B027
        """Waits for its calls."""

    def measure(self, problem: AnyProblem, operands: Sequence[Array], seconds: float) -> Measurement | None:
        """The median of the calls that fit into `seconds`, after one that builds and warms up."""
        own = [self.put(operand) for operand in operands]
        call = self.call(problem, *own) if isinstance(problem, Problem) else self.vector_call(problem, *own)
        if not call:
            return None

        def timed() -> float:
            if isinstance(problem, Problem) and problem.definition.is_triangular:
                self.copy(own[2], own[1])
            self.finish()
            began = time.perf_counter()
            call()
            self.finish()
            return time.perf_counter() - began

        timed()
        result = self.get(own[-1]).ravel()
        sample = widen(result[np.linspace(0, result.size - 1, min(_SAMPLE, result.size)).astype(np.int64)])
        times = [timed()]
        while sum(times) < _LONG_CALL and len(times) < (
            _MOST_CALLS if sum(times) < seconds else _FEWEST_CALLS
        ):
            times.append(timed())
        return Measurement(problem.flops / median(times) / 1e9, sample)
