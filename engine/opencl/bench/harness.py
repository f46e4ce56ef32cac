"""What every bench needs on the device: a queue, operands, and the means of checking results."""

import time
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
import pyopencl as cl

from tuitune.engine.checking.definitions import Array, Storage, equation
from tuitune.engine.checking.edge_cases import EdgeCall
from tuitune.engine.checking.projection import Projection
from tuitune.engine.checking.reference import TOLERANCE, Expectation, random_values, widen
from tuitune.engine.dtypes import dtype_of
from tuitune.engine.errors import TuituneError
from tuitune.engine.host.devices import Listing
from tuitune.engine.libraries.tunable import Failure
from tuitune.engine.opencl import describe
from tuitune.engine.opencl.arrays import new_queue
from tuitune.engine.opencl.bench.failures import as_failures
from tuitune.engine.opencl.bench.operands import GUARD, OperandStore
from tuitune.engine.opencl.executor import Compiler, Executable, scalar_packer
from tuitune.kernels.model.call import Matrix, Slot
from tuitune.kernels.model.family import Target
from tuitune.kernels.model.launch import Launch
from tuitune.kernels.model.precision import PRECISIONS, Precision
from tuitune.kernels.model.problem import Problem
from tuitune.kernels.steps import verify

_KEPT_BUFFERS, _SMALL_BUFFER_BYTES = 100, 3 * 2**19


class Harness:
    def __init__(
        self, listing: Listing, find_binary: Callable[[str], bytes | None] = lambda fingerprint: None
    ) -> None:
        self._device = listing.device
        with as_failures():
            cl_device = _find(listing)
            self.queue = new_queue(cl_device)
        self.compiler = Compiler(self.queue.context, cl_device, self._device, find_binary)
        self.operands = OperandStore(self.queue, self._device)
        self._proven: set[str] = set()
        # An allocation takes a GPU's driver longer than a small call, so the checks keep their buffers.
        self._projection = lru_cache(maxsize=1024)(self._make_projection)
        self._small_buffer = lru_cache(maxsize=_KEPT_BUFFERS)(self._make_buffer)

    def prepare(self, problem: Problem) -> None:
        if problem.precision not in self._proven:
            with as_failures():
                self._prove_checking(PRECISIONS[problem.precision])
            self._proven.add(problem.precision)
        with as_failures(full_size=True):
            self._projection(problem)
            self.operands.get(problem)

    def check(
        self, problem: Problem, run: Callable[[], float], offset: int = 0, cleared: bool = False
    ) -> float:
        """`run` makes the call on the problem's operands, with the output at `offset` in its buffer.

        What it returns, this does. `cleared` says that it sets to zero what the call must leave alone.
        """
        precision = PRECISIONS[problem.precision]
        with as_failures(full_size=True):
            output, (projection, *vectors) = self.operands.get(problem).c, self._projection(problem)
            (rows, columns), triangle = projection.shape, "" if cleared else projection.triangle
            result, count = Matrix(Slot.C, rows, columns, columns, offset, triangle=triangle), rows * columns
            poison = verify.poison(Target(self._device, precision), count + 2 * GUARD)
            self.launch([poison], precision, [output] * 3)
            seconds = run()
            starts = {result.offset - GUARD, result.offset + count}
            guards = [self._read(output, precision, GUARD, start) for start in starts if start >= 0]
            found = self._project(result, precision, [output, *vectors])
        if not all(np.isnan(guard).all() for guard in guards):
            raise Failure("wrong", "it wrote outside its output")
        if (row := projection.first_bad_row(found)) is not None:
            log = f"row {row} of C v, for a random v, is {found[row]}, not {projection.expected[row]}"
            raise Failure("wrong", f"wrong result at {problem.size}", f"{log}, in {problem}")
        return seconds

    def check_edge_call(
        self, edge_call: EdgeCall, expectation: Expectation, run: Callable[[list[Any]], object]
    ) -> None:
        """`run` makes the call on the buffers that it is given."""
        call = edge_call.call
        with as_failures():
            buffers = [self._stage(slot, values) for slot, values in enumerate(edge_call.buffers)]
            run(buffers)
            after = self._read(buffers[Slot.C], PRECISIONS[call.precision], len(edge_call.buffers[Slot.C]))
        if (ratio := expectation.error_ratio(after)) >= TOLERANCE:
            log = f"the error is {ratio:.3g} units of rounding (inf: a NaN, or a stray write) in\n{call}"
            raise Failure("wrong", f"wrong result at {edge_call.problem.size}", log)

    def launch(
        self,
        launches: list[Launch],
        precision: Precision,
        buffers: list[Any],
        alpha: complex = 1,
        beta: complex = 0,
    ) -> None:
        self.run(self.compiler.prepare(launches, precision), precision, buffers, alpha, beta)

    def run(
        self,
        executable: Executable,
        precision: Precision,
        buffers: list[Any],
        alpha: complex = 1,
        beta: complex = 0,
    ) -> float:
        """Returns the wall time, which is what a program waits for, and which no driver can misreport."""
        pack = scalar_packer(precision)
        arguments = [*buffers, self.operands.workspace(executable.workspace_bytes)], pack(alpha), pack(beta)
        began = time.perf_counter()
        executable.enqueue(self.queue, *arguments).wait()
        return time.perf_counter() - began

    def upload(self, values: Array) -> Any:
        return cl.Buffer(self.queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=values)

    def _stage(self, slot: int, values: Array) -> Any:
        """Written anew for each run, since a variant may have harmed even its inputs."""
        if values.nbytes > _SMALL_BUFFER_BYTES:
            return self.upload(values)
        buffer = self._small_buffer(slot, values.nbytes)
        cl.enqueue_copy(self.queue, buffer, values)
        return buffer

    def _make_buffer(self, slot: int, size: int) -> Any:
        """The slot only keeps a call's buffers apart in the cache."""
        return cl.Buffer(self.queue.context, cl.mem_flags.READ_WRITE, size)

    def _make_projection(self, problem: Problem) -> tuple[Projection, Any, Any]:
        """With buffers for its vector and for the device's product."""
        operands = self.operands.get(problem)
        a, b = Storage(operands.host_a), Storage(operands.host_b)
        # The output's elements are never read.
        projection = Projection(equation(problem, a, b, a), PRECISIONS[problem.precision])
        product = np.zeros(len(projection.expected), projection.vector.dtype)
        return projection, self.upload(projection.vector), self.upload(product)

    def _prove_checking(self, precision: Precision) -> None:
        rng = np.random.default_rng(2)
        values, vector = random_values(rng, 37 * 41, precision), random_values(rng, 41, precision.accumulator)
        buffers = list(map(self.upload, (values, vector, np.zeros(37, vector.dtype))))
        self.launch([verify.poison(Target(self._device, precision), 41)], precision, buffers[:1] * 3)
        found = self._project(Matrix(Slot.A, 37, 41, ld=41), precision, buffers)
        if not (
            np.isnan(found[0])
            and np.allclose(found[1:], widen(values).reshape(37, 41)[1:] @ vector, atol=1e-4)
        ):
            raise Failure("wrong", "the device gets a plain matrix-vector product wrong")

    def _project(self, matrix: Matrix, precision: Precision, buffers: list[Any]) -> Array:
        """The buffers hold the matrix and, in the precision of its sums, a vector and their product."""
        target, summed = Target(self._device, precision), precision.accumulator
        # Poisoned first, so that the product of an earlier check can never pass for this one's.
        poison = verify.poison(target._replace(precision=summed), matrix.rows)
        self.launch([poison, verify.project(target, matrix)], precision, buffers)
        return self._read(buffers[Slot.C], summed, matrix.rows)

    def _read(self, buffer: Any, precision: Precision, count: int, start: int = 0) -> Array:
        values = np.empty(count, dtype_of(precision))
        cl.enqueue_copy(self.queue, values, buffer, src_offset=start * precision.bytes)
        return values


def _find(listing: Listing) -> Any:
    try:
        return describe.device_of(listing)
    except TuituneError as error:
        raise Failure("launch", str(error)) from None
