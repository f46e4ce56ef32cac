"""The host's BLAS on a run's cases, quickly, so that the run's end can say how the winners stand to it."""

import asyncio
import contextlib
import time
from collections.abc import Iterable, Iterator
from statistics import geometric_mean
from typing import NamedTuple

from tuitune.engine.benchmark.host_blas import HostBlas
from tuitune.engine.benchmark.operands import operands_of
from tuitune.engine.benchmark.problems import blas_problems, cut_down
from tuitune.engine.host import children, feed
from tuitune.engine.host.resources import free_memory, usable_cores
from tuitune.engine.host.sensors.processor import share_taken_by_others
from tuitune.engine.store.database import CaseState
from tuitune.engine.store.records import Case, HostRates

_MOST_FLOPS = 2.5e9  # for each core; by then a rate has all but levelled off
_MOST_BYTES = 2**29  # beyond any cache
_SECONDS = 0.01


class _Wanted(NamedTuple):
    cases: tuple[Case, ...]


async def host_rates(states: Iterable[CaseState], seconds: float) -> HostRates | None:
    """For the largest winner of each cell, as far as the time allows. A child process does the work."""
    largest: dict[str, Case] = {}
    for case in (state.winner.case for state in states if state.winner and blas_problems(state.case)):
        largest[case.cell] = max(largest.get(case.cell, case), case, key=lambda one: one.flops)
    if not (largest and seconds):
        return None
    found, deadline = [], time.monotonic() + seconds
    with contextlib.suppress(OSError):  # no process can be started, and the run has done its work
        child = feed.Feed(__name__, _Wanted(tuple(largest.values())), HostRates, children.environment())
        with contextlib.closing(child):
            while not child.ending and time.monotonic() < deadline:
                await asyncio.sleep(0.05)
                found += child.take()
    return found[-1] if found else None


def _growing_answers(wanted: _Wanted) -> Iterator[HostRates]:
    load = share_taken_by_others()
    blas, rates = HostBlas(), {}
    limits = _MOST_FLOPS * usable_cores(), min(_MOST_BYTES, free_memory() // 4)
    for case in wanted.cases:
        problems = [cut_down(problem, *limits) for problem in blas_problems(case)]
        found = [blas.measure(problem, operands_of(problem), _SECONDS) for problem in problems]
        if all(found):
            rates[case.key] = geometric_mean(one.gflops for one in found if one)
            yield HostRates(blas.description, rates, load)


if __name__ == "__main__":
    feed.serve(_Wanted, _growing_answers)
