"""The nearest of many shapes, in a time that hardly grows with their number."""

from collections.abc import Iterable

import numpy as np

from tuitune.kernels.model.problem import Problem


class NearestShapes:
    def __init__(self, problems: Iterable[Problem]) -> None:
        """They must be of one series, and at least one."""
        self._problems = list(problems)
        self._places = np.log2(np.array([problem.sizes for problem in self._problems], np.float64).T.copy())

    def around(self, problem: Problem, count: int) -> list[Problem]:
        """The nearest first, and the larger on a tie."""
        offsets = self._places - np.log2(np.array(problem.sizes, np.float64))[:, None]
        squares = np.einsum("ij,ij->j", offsets, offsets)
        last = min(count, len(squares)) - 1
        # With a margin, so that rounding decides no tie.
        near = np.flatnonzero(squares <= np.partition(squares, last)[last] + 1e-12)
        candidates = map(self._problems.__getitem__, near.tolist())
        return sorted(candidates, key=problem.remoteness)[:count]
