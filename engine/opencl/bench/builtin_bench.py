"""Builds, checks and times our own kernels in a worker."""

import contextlib
import os
from functools import lru_cache
from pathlib import Path
from typing import Any

import pyopencl as cl

from tuitune.engine.checking.edge_cases import EdgeCall, extremes_with_expectations, with_expectations
from tuitune.engine.checking.reference import Expectation
from tuitune.engine.host.devices import Listing
from tuitune.engine.libraries.blas.cases import problem_of
from tuitune.engine.libraries.tunable import Bench
from tuitune.engine.opencl.bench.failures import as_failures
from tuitune.engine.opencl.bench.harness import Harness
from tuitune.engine.opencl.bench.operands import GUARD
from tuitune.engine.opencl.executor import Executable
from tuitune.engine.store.records import Case
from tuitune.kernels.catalog import Catalog
from tuitune.kernels.model.call import Call, dense_call
from tuitune.kernels.model.family import Family
from tuitune.kernels.model.launch import Launch, Program
from tuitune.kernels.model.precision import PRECISIONS
from tuitune.kernels.model.problem import Problem
from tuitune.kernels.model.variant import Variant

_KEPT_PROGRAMS = 200
_KEPT_LAUNCH_LISTS = 100  # enough for the default of every case under way


class BuiltinBench(Bench):
    def __init__(self, listing: Listing, scratch: Path) -> None:
        self.catalog, self._device = Catalog(listing.device), listing.device
        self._binary_cache = scratch / "cache" / "binaries"
        self._harness = Harness(listing, self._cached_binary)
        self._compiler, self._operands = self._harness.compiler, self._harness.operands
        self._warmed: set[Program] = set()
        self._executable = lru_cache(maxsize=_KEPT_LAUNCH_LISTS)(self._make_executable)
        self._idle_launches = lru_cache(maxsize=_KEPT_LAUNCH_LISTS)(self._make_idle_launches)

    def build(self, case: Case, variant: str) -> None:
        self.load(case, variant)
        # PoCL has left its work in the cache that all workers share, and a binary would cost it more.
        if not self._device.is_pocl_cpu:
            with contextlib.suppress(OSError, cl.Error):  # the runner can always build by itself
                self._cache_binaries(self._programs(case, variant))

    def prepare(self, case: Case) -> None:
        problem = problem_of(case)
        self._harness.prepare(problem)
        for family in self.catalog.families(problem):
            _edge_calls(problem, family)  # made here, they are not taken for a leak

    def load(self, case: Case, variant: str) -> None:
        precision = PRECISIONS[case.column]
        self._compiler.forget_oldest(_KEPT_PROGRAMS)
        with as_failures():
            for idle in self._idle_launches(problem_of(case), variant):
                executable = self._compiler.prepare([idle], precision)
                # PoCL finishes compiling at the first launch, so every kernel must take sizes of zero.
                if self._device.is_cpu and idle.program not in self._warmed:
                    self._harness.run(executable, precision, [self._operands.workspace(0)] * 3)
                    self._warmed.add(idle.program)

    def check(self, case: Case, variant: str) -> float:
        problem, parsed = problem_of(case), Variant.parse(variant)
        for edge_call, expectation in _edge_calls(problem, self.catalog.family(problem, parsed)):
            self.check_edge_call(edge_call, expectation, parsed)
        return self._harness.check(problem, lambda: self.time(case, variant), offset=GUARD)

    def check_edge_call(self, edge_call: EdgeCall, expectation: Expectation, variant: Variant) -> None:
        def run(buffers: list[Any]) -> None:
            launches, precision = self.catalog.launches(call, variant), PRECISIONS[call.precision]
            self._harness.launch(launches, precision, buffers, edge_call.alpha, edge_call.beta)

        call = edge_call.call
        self._harness.check_edge_call(edge_call, expectation, run)

    def time(self, case: Case, variant: str) -> float:
        with as_failures(full_size=True):
            operands = self._operands.get(problem_of(case))
            return self._harness.run(
                self._executable(problem_of(case), variant), PRECISIONS[case.column], [*operands[2:]]
            )

    def binaries(self, case: Case, variant: str) -> dict[str, bytes]:
        self.check(case, variant)  # so that a lazy driver's binaries hold all that a call needs
        with as_failures():
            return {
                p.fingerprint(self._device): self._compiler.binary(p) for p in self._programs(case, variant)
            }

    def _programs(self, case: Case, variant: str) -> list[Program]:
        return self.catalog.programs(problem_of(case), Variant.parse(variant))

    def _make_idle_launches(self, problem: Problem, variant: str) -> list[Launch]:
        return [
            launch.idle for launch in self.catalog.one_launch_per_program(problem, Variant.parse(variant))
        ]

    def _make_executable(self, problem: Problem, variant: str) -> Executable:
        launches = self.catalog.launches(_guarded_call(problem), Variant.parse(variant))
        return self._compiler.prepare(launches, PRECISIONS[problem.precision])

    def _cache_binaries(self, programs: list[Program]) -> None:
        self._binary_cache.mkdir(parents=True, exist_ok=True)
        for program in programs:
            if not (path := self._binary_cache / program.fingerprint(self._device)).exists():
                draft = path.with_suffix(f".{os.getpid()}")
                draft.write_bytes(self._compiler.binary(program))
                draft.replace(path)

    def _cached_binary(self, fingerprint: str) -> bytes | None:
        with contextlib.suppress(OSError):
            return (self._binary_cache / fingerprint).read_bytes()
        return None


def _edge_calls(problem: Problem, family: Family) -> list[tuple[EdgeCall, Expectation]]:
    series = problem._replace(shape=(), batch=min(problem.batch, 2))
    return with_expectations(series) + (extremes_with_expectations(series) if family.has_narrow_range else [])


def _guarded_call(problem: Problem) -> Call:
    call = dense_call(problem)
    return call._replace(c=call.c._replace(offset=GUARD))
