"""Builds, checks and times our own kernels in a worker."""

import contextlib
import os
import time
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pyopencl as cl

from tuitune.engine.awkward import Exercise, exercises
from tuitune.engine.devices import Listing
from tuitune.engine.opencl import describe
from tuitune.engine.opencl.executor import Compiler, Executable, scalar_packer
from tuitune.engine.opencl.failures import as_failures
from tuitune.engine.opencl.operands import GUARD, OperandStore
from tuitune.engine.projection import Projection
from tuitune.engine.records import Case
from tuitune.engine.reference import TOLERANCE, Array, Expectation, random_values
from tuitune.engine.tunable import Bench, Failure
from tuitune.kernels import verify
from tuitune.kernels.call import Call, Matrix, Slot, dense_call
from tuitune.kernels.catalog import Catalog
from tuitune.kernels.family import Variant
from tuitune.kernels.launch import Launch, Program
from tuitune.kernels.precision import PRECISIONS, Precision
from tuitune.kernels.problem import Problem, format_shape

_KEPT_PROGRAMS = 200


class NativeBench(Bench):
    def __init__(self, listing: Listing, scratch: Path) -> None:
        self.catalog, self._device = Catalog(listing.device), listing.device
        self._shelf = scratch / "cache" / "binaries"
        with as_failures():
            cl_device = _find(listing)
            self._queue = cl.CommandQueue(cl.Context([cl_device]))
        self._compiler = Compiler(self._queue.context, cl_device, self._device, self._shelved)
        self._operands = OperandStore(self._queue, self._device)
        self._proven: set[str] = set()
        self._warmed: set[Program] = set()
        self._projection = lru_cache(maxsize=256)(self._make_projection)
        self._executable = lru_cache(maxsize=16)(self._make_executable)

    def build(self, case: Case, variant: str) -> None:
        self.load(case, variant)
        # PoCL has left its work in the cache that all workers share, and a binary would cost it more.
        if not self._device.is_cpu:
            with contextlib.suppress(OSError, cl.Error):  # the runner can always build by itself
                self._shelve(self._programs(case, variant))

    def prepare(self, case: Case) -> None:
        if case.precision not in self._proven:
            with as_failures():
                self._prove_checking(PRECISIONS[case.precision])
            self._proven.add(case.precision)
        with as_failures(full_size=True):
            self._projection(case.problem)
            self._operands.get(case.problem)

    def load(self, case: Case, variant: str) -> None:
        precision, parsed = PRECISIONS[case.precision], Variant.parse(variant)
        self._compiler.forget_oldest(_KEPT_PROGRAMS)
        with as_failures():
            for launch in self.catalog.one_launch_per_program(case.problem, parsed):
                idle = launch._replace(groups=(1, 1), integers=(0,) * len(launch.integers), workspace=0)
                executable = self._compiler.prepare([idle], precision)
                # PoCL finishes compiling at the first launch.
                if self._device.is_cpu and launch.program not in self._warmed:
                    self._run(executable, precision, [self._operands.workspace(0)] * 3)
                    self._warmed.add(launch.program)

    def check(self, case: Case, variant: str) -> float:
        problem, precision = case.problem, PRECISIONS[case.precision]
        with as_failures():
            for exercise, expectation in _exercises(problem._replace(shape=())):
                self.check_exercise(exercise, expectation, Variant.parse(variant))
        with as_failures(full_size=True):
            output, projection = self._operands.get(problem).c, self._projection(problem)
            matrix = _guarded_call(problem).c
            count = matrix.rows * matrix.columns
            self._launch(
                [verify.poison(self.catalog.target(case.precision), count + 2 * GUARD)],
                precision,
                [output] * 3,
            )
            seconds = self.time(case, variant)
            guards = [self._read(output, precision, GUARD, start) for start in (0, GUARD + count)]
            found = self._project(output, matrix, projection.vector, precision)
        if not np.isnan(guards).all():
            raise Failure("wrong", "it wrote outside its output")
        if (row := projection.first_bad_row(found)) is not None:
            log = f"row {row} of C v, for a random v, is {found[row]}, not {projection.expected[row]}"
            raise Failure("wrong", f"wrong result at {format_shape(case.shape)}", log)
        return seconds

    def check_exercise(self, exercise: Exercise, expectation: Expectation, variant: Variant) -> None:
        call, precision = exercise.call, PRECISIONS[exercise.call.precision]
        buffers = [self._upload(values) for values in exercise.buffers]
        self._launch(self.catalog.launches(call, variant), precision, buffers, exercise.alpha, exercise.beta)
        ratio = expectation.error_ratio(self._read(buffers[Slot.C], precision, len(exercise.buffers[Slot.C])))
        if ratio >= TOLERANCE:
            log = f"the error is {ratio:.3g} units of rounding (inf: a NaN, or a stray write) in\n{call}"
            raise Failure("wrong", f"wrong result at {format_shape(call.problem.shape)}", log)

    def time(self, case: Case, variant: str) -> float:
        with as_failures(full_size=True):
            operands = self._operands.get(case.problem)
            return self._run(
                self._executable(case.problem, variant), PRECISIONS[case.precision], [*operands[2:]]
            )

    def binaries(self, case: Case, variant: str) -> dict[str, bytes]:
        self.check(case, variant)  # so that a lazy driver's binaries hold all that a call needs
        with as_failures():
            return {
                p.fingerprint(self._device): self._compiler.binary(p) for p in self._programs(case, variant)
            }

    def _programs(self, case: Case, variant: str) -> list[Program]:
        return self.catalog.programs(case.problem, Variant.parse(variant))

    def _make_executable(self, problem: Problem, variant: str) -> Executable:
        launches = self.catalog.launches(_guarded_call(problem), Variant.parse(variant))
        return self._compiler.prepare(launches, PRECISIONS[problem.precision])

    def _make_projection(self, problem: Problem) -> Projection:
        operands = self._operands.get(problem)
        return Projection(dense_call(problem), operands.host_a, operands.host_b)

    def _prove_checking(self, precision: Precision) -> None:
        rng, target = np.random.default_rng(2), self.catalog.target(precision.letter)
        values, vector = random_values(rng, 37 * 41, precision), random_values(rng, 41, precision)
        buffer = self._upload(values)
        self._launch([verify.poison(target, 41)], precision, [buffer] * 3)
        found = self._project(buffer, Matrix(Slot.A, 37, 41, ld=41), vector, precision)
        if not (
            np.isnan(found[0]) and np.allclose(found[1:], values.reshape(37, 41)[1:] @ vector, atol=1e-4)
        ):
            raise Failure("wrong", "the device gets a plain matrix-vector product wrong")

    def _project(self, buffer: Any, matrix: Matrix, vector: Array, precision: Precision) -> Array:
        result = self._upload(np.zeros(matrix.rows, precision.dtype))
        launch = verify.project(self.catalog.target(precision.letter), matrix)
        self._launch([launch], precision, [buffer, self._upload(vector), result])
        return self._read(result, precision, matrix.rows)

    def _launch(
        self,
        launches: list[Launch],
        precision: Precision,
        buffers: list[Any],
        alpha: complex = 1,
        beta: complex = 0,
    ) -> None:
        self._run(self._compiler.prepare(launches, precision), precision, buffers, alpha, beta)

    def _run(
        self,
        executable: Executable,
        precision: Precision,
        buffers: list[Any],
        alpha: complex = 1,
        beta: complex = 0,
    ) -> float:
        """Returns the wall time, which is what a program waits for, and which no driver can misreport."""
        pack = scalar_packer(precision)
        arguments = [*buffers, self._operands.workspace(executable.workspace_bytes)], pack(alpha), pack(beta)
        began = time.perf_counter()
        executable.enqueue(self._queue, *arguments).wait()
        return time.perf_counter() - began

    def _upload(self, values: Array) -> Any:
        return cl.Buffer(self._queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=values)

    def _read(self, buffer: Any, precision: Precision, count: int, start: int = 0) -> Array:
        values = np.empty(count, precision.dtype)
        cl.enqueue_copy(self._queue, values, buffer, src_offset=start * precision.bytes)
        return values

    def _shelve(self, programs: list[Program]) -> None:
        self._shelf.mkdir(parents=True, exist_ok=True)
        for program in programs:
            if not (path := self._shelf / program.fingerprint(self._device)).exists():
                draft = path.with_suffix(f".{os.getpid()}")
                draft.write_bytes(self._compiler.binary(program))
                draft.replace(path)

    def _shelved(self, fingerprint: str) -> bytes | None:
        with contextlib.suppress(OSError):
            return (self._shelf / fingerprint).read_bytes()
        return None


def _guarded_call(problem: Problem) -> Call:
    call = dense_call(problem)
    return call._replace(c=call.c._replace(offset=GUARD))


@lru_cache(maxsize=12)
def _exercises(problem: Problem) -> list[tuple[Exercise, Expectation]]:
    return [(exercise, Expectation(*exercise)) for exercise in exercises(problem)]


def _find(listing: Listing) -> Any:
    """The very card that was chosen or, should the ids have changed, one of its model."""
    alike = {key: one for key, one in describe.all_devices() if describe.describe(one) == listing.device}
    alike = alike or {
        key: one
        for key, one in describe.all_devices()
        if describe.describe(one).identity == listing.device.identity
    }
    if not alike:
        raise Failure("launch", f"{listing.device.name} is no longer there")
    index = listing.id.partition(":")[2]
    return alike.get(listing.id) or next(
        (one for key, one in alike.items() if key.endswith(f":{index}")), alike[min(alike)]
    )
