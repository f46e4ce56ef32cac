"""Adds up equal calls."""

from collections.abc import Iterable

from tuitune.engine.libraries.blas.scope import Calls
from tuitune.kernels.model.problem import Problem

MOST_ROWS, MOST_CALLS = 10_000, 10**15


def costliest_first(all_calls: Iterable[Calls]) -> tuple[Calls, ...]:
    found: dict[Problem, Calls] = {}
    for calls in all_calls:
        earlier = found.get(calls.problem, calls._replace(times=0))
        found[calls.problem] = earlier._replace(times=min(earlier.times + calls.times, MOST_CALLS))
    return tuple(sorted(found.values(), key=lambda calls: (-calls.cost, calls.problem)))
