"""Builds, checks and times CLBlast in a worker, through whole routine calls."""

import math
import time
from collections.abc import Iterator
from functools import lru_cache, partial
from pathlib import Path
from statistics import fmean, geometric_mean
from typing import Any

import pyopencl as cl

from tuitune.engine.checking import edge_cases
from tuitune.engine.checking.reference import Expectation
from tuitune.engine.host.devices import Listing
from tuitune.engine.libraries.blas.cases import details_of, problems_of
from tuitune.engine.libraries.clblast import installed, overrides
from tuitune.engine.libraries.tunable import Bench
from tuitune.engine.opencl.bench.clblast_api import Library
from tuitune.engine.opencl.bench.failures import as_failures
from tuitune.engine.opencl.bench.harness import Harness
from tuitune.engine.store.records import Case
from tuitune.engine.workers.child_bench import ChildBench
from tuitune.kernels.model.call import dense_call
from tuitune.kernels.model.precision import PRECISIONS
from tuitune.kernels.model.problem import Problem
from tuitune.kernels.model.variant import Variant

_MOST_CHILDREN = 2  # a rematch needs no more: the stock library, and the switch with one stock kernel
_KEPT_VARIANTS = 100
_LONG_CALL, _REPEAT_SECONDS, _MOST_REPEATS = 0.04, 0.008, 9


class CLBlastBench(Bench):
    """An override cannot be taken back, and C cannot read the stock values. So whatever is to run a
    stock kernel runs in a child: a fresh process that never overrides that kernel."""

    def __init__(self, listing: Listing, scratch: Path) -> None:
        self._listing, self._scratch = listing, scratch
        self._own = OneProcess(listing, scratch)
        self._children: dict[frozenset[str], ChildBench] = {}  # by the kernels overridden; oldest first

    def build(self, case: Case, variant: str) -> None:
        self._for(case, variant).build(case, variant)
        self._close_children(keep=0)

    def prepare(self, case: Case) -> None:
        """The stock library is part of the means of checking: without it, nothing may win."""
        self._own.prepare(case)
        self._for(case, overrides.STOCK).prepare(case)

    def load(self, case: Case, variant: str) -> None:
        bench = self._for(case, variant)
        bench.prepare(case)
        bench.load(case, variant)

    def check(self, case: Case, variant: str) -> float:
        return self._for(case, variant).check(case, variant)

    def time(self, case: Case, variant: str) -> float:
        return self._for(case, variant).time(case, variant)

    def _for(self, case: Case, variant: str) -> Bench:
        needed = overrides.for_trial(case, variant, self._listing.device)
        if overrides.is_complete(needed):
            return self._own
        if not (child := self._children.pop(frozenset(needed), None)):
            self._close_children(keep=_MOST_CHILDREN - 1)
            child = ChildBench(f"{__name__}:{OneProcess.__name__}", self._listing, self._scratch)
        self._children[frozenset(needed)] = child
        return child

    def _close_children(self, keep: int) -> None:
        while len(self._children) > keep:
            self._children.pop(next(iter(self._children))).close()


class OneProcess(Bench):
    """Runs CLBlast in this process. Programs use both layouts, and level 3 takes another path for
    each, so every call of it is made in both."""

    def __init__(self, listing: Listing, scratch: Path) -> None:
        self._device, self._harness = listing.device, Harness(listing)
        self._library = Library(installed.library_path(), self._harness.queue)
        self._in_force: tuple[Case, str] | None = None
        self._loaded: set[tuple[Case, str]] = set()

    def build(self, case: Case, variant: str) -> None:
        """The runner finds the result in the driver's cache, where the driver has one."""
        self.load(case, variant)

    def prepare(self, case: Case) -> None:
        for problem in problems_of(case):
            self._harness.prepare(problem)

    def load(self, case: Case, variant: str) -> None:
        if len(self._loaded) >= _KEPT_VARIANTS:  # its cache only grows
            self._library.clear_cache()
            self._loaded.clear()
        if (case, variant) in self._loaded:
            return
        self._apply(case, variant)
        with as_failures():
            for problem in problems_of(case):
                self._library.compile(dense_call(problem), [self._harness.operands.workspace(0)] * 3)
            # PoCL finishes compiling at the first launch.
            for edge_call, _ in self._edge_calls(case, variant) if self._device.is_cpu else ():
                for column_major in (False, True):
                    self._run_edge_call(
                        edge_call, column_major, list(map(self._harness.upload, edge_call.buffers))
                    )
        self._loaded.add((case, variant))

    def check(self, case: Case, variant: str) -> float:
        self._apply(case, variant)
        for edge_call, expectation in self._edge_calls(case, variant):
            for column_major in (False, True):
                run = partial(self._run_edge_call, edge_call, column_major)
                self._harness.check_edge_call(edge_call, expectation, run)
        for problem in problems_of(case):
            for column_major in _layouts(problem):
                run_whole = partial(self._run, problem, column_major, cleared=True)
                self._harness.check(problem, run_whole, cleared=True)
        return self.time(case, variant)

    def time(self, case: Case, variant: str) -> float:
        """The case's flops at the mean rate of its calls: a workload's by their counts, else geometric."""
        self._apply(case, variant)
        flops = [problem.flops for problem in problems_of(case)]
        times = [
            fmean(self._time(problem, layout) for layout in _layouts(problem))
            for problem in problems_of(case)
        ]
        counts = [call.calls for call in details_of(case).mix]
        if all(counts):
            return case.flops * fmean(times, counts) / fmean(flops, counts)
        return case.flops * geometric_mean(times) / geometric_mean(flops)

    def _apply(self, case: Case, variant: str) -> None:
        if self._in_force != (case, variant):
            for kernel, parameters in overrides.for_trial(case, variant, self._device).items():
                self._library.override(kernel, case.column, parameters)
            self._in_force = case, variant

    def _time(self, problem: Problem, column_major: bool) -> float:
        """Before the first call another process may have had the device, and the caches. And a short
        call is mostly the driver allocating, whose stalls say nothing about the variant."""
        if (first := self._run(problem, column_major)) > _LONG_CALL:
            return first
        times = [self._run(problem, column_major)]
        while sum(times) < _REPEAT_SECONDS and len(times) < _MOST_REPEATS:
            times.append(self._run(problem, column_major))
        return min(times)

    def _run(self, problem: Problem, column_major: bool, cleared: bool = False) -> float:
        with as_failures(full_size=True):
            queue, operands, call = (
                self._harness.queue,
                self._harness.operands.get(problem),
                dense_call(problem),
            )
            size = math.prod(problem.extents[:2]) * PRECISIONS[problem.precision].bytes
            if problem.definition.is_triangular:
                cl.enqueue_copy(queue, operands.c, operands.b, byte_count=size).wait()
            elif cleared:  # some of its routines read the output even with beta = 0
                cl.enqueue_fill_buffer(queue, operands.c, bytes(4), 0, size).wait()
            enqueue = self._library.bind(call, operands[2:], 1, 0, column_major)
            began = time.perf_counter()
            enqueue()
            queue.finish()
            return time.perf_counter() - began

    def _run_edge_call(self, edge_call: edge_cases.EdgeCall, column_major: bool, buffers: list[Any]) -> None:
        self._library.bind(edge_call.call, buffers, edge_call.alpha, edge_call.beta, column_major)()
        self._harness.queue.finish()

    def _edge_calls(self, case: Case, variant: str) -> Iterator[tuple[edge_cases.EdgeCall, Expectation]]:
        for form in dict.fromkeys(problem._replace(shape=()) for problem in problems_of(case)):
            if not case.row.startswith("XgemvFast"):
                yield from edge_cases.with_expectations(form, plain=True)
            elif variant != overrides.STOCK:
                _, group, each = Variant.parse(variant).parameters.values()  # VW, WGS and WPT
                yield from _least_fast_calls(form, group, each)


def _layouts(problem: Problem) -> tuple[bool, ...]:
    return (False, True) if problem.definition.level == 3 else (False,)


@lru_cache(maxsize=8)
def _least_fast_calls(form: Problem, group: int, each: int) -> list[tuple[edge_cases.EdgeCall, Expectation]]:
    """The edge cases for a fast GEMV kernel are those that it only just takes."""
    shapes = (group * each, group), (group, group * each), (3 * group * each, 5 * group * each)
    edge_calls = (edge_cases.edge_call(form._replace(shape=shape), odd=False, plain=True) for shape in shapes)
    return [(edge_call, edge_call.expectation()) for edge_call in edge_calls]
