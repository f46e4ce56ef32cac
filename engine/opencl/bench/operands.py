"""The full-size operands that trials run on. One pool of random numbers serves every case."""

from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl

from tuitune.engine.checking.definitions import Array
from tuitune.engine.checking.projection import heavy_diagonal
from tuitune.engine.checking.reference import random_values
from tuitune.engine.dtypes import dtype_of
from tuitune.engine.host.resources import free_memory
from tuitune.engine.libraries.tunable import Failure
from tuitune.kernels.model.device import Device
from tuitune.kernels.model.precision import PRECISIONS
from tuitune.kernels.model.problem import Problem, format_bytes
from tuitune.kernels.model.routines import Operation

GUARD = 1024  # elements before and after the output that must stay as they are
_SHIFT = 4098  # reals by which B is ahead of A in the pool, so that they differ


class Operands(NamedTuple):
    host_a: Array
    host_b: Array
    a: Any
    b: Any
    c: Any


class OperandStore:
    def __init__(self, queue: Any, device: Device) -> None:
        self._queue, self._device = queue, device
        self._pools: dict[
            str, Array
        ] = {}  # by `kind`: the letter of the precision that an element's reals have
        self._buffers: dict[tuple[str, str], Any] = {}
        self._covered: dict[str, Array] = {}  # the pool's values under the diagonal that "t" has now
        self._latest: dict[Problem, Operands] = {}

    def get(self, problem: Problem) -> Operands:
        """They hold until another problem's are asked for."""
        if problem not in self._latest:
            self._latest.clear()  # first, since it would keep the buffers that must make room
            self._latest[problem] = self._arrange(problem)
        return self._latest[problem]

    def workspace(self, size: int) -> Any:
        return self._buffer("workspace", "", max(size, 16), None)

    def _arrange(self, problem: Problem) -> Operands:
        precision = PRECISIONS[problem.precision]
        (count_a, count_b, count_c), k = problem.operand_elements, problem.extents[2]
        kind = {"c": "s", "z": "d"}.get(precision.letter, precision.letter)
        is_solve = problem.definition.operation is Operation.SOLVE
        sizes = {
            # The diagonal is written as k rows of k + 1, and NVIDIA's driver wants room for all of the last.
            **({"t": (count_a + k) * precision.bytes} if is_solve else {"a": count_a * precision.bytes}),
            "b": count_b * precision.bytes,
            "c": (count_c + 2 * GUARD) * precision.bytes,
        }
        reals = max(count_a + k * is_solve, count_b) * precision.parts + _SHIFT
        self._make_room(sizes, kind, reals * PRECISIONS[kind].bytes)
        if len(self._pools.get(kind, ())) < reals:
            self._pools.pop(kind, None)
            # The same seed gives a longer pool the same start, so what is uploaded stays right.
            self._pools[kind] = random_values(np.random.default_rng(0), reals, PRECISIONS[kind])
        hosts = {"a": self._pools[kind], "t": self._pools[kind], "b": self._pools[kind][_SHIFT:]}
        a, b, c = (self._buffer(role, kind, size, hosts.get(role)) for role, size in sizes.items())
        host_a = hosts["a"][: count_a * precision.parts].view(dtype_of(precision))
        host_b = hosts["b"][: count_b * precision.parts].view(dtype_of(precision))
        if is_solve:
            self._move_diagonal(a, kind, host_a[:: k + 1])
        return Operands(host_a, host_b, a, b, c)

    def _buffer(self, role: str, kind: str, size: int, contents: Array | None) -> Any:
        if self._size(role, kind) < size:
            self._buffers.pop((role, kind), None)
            buffer = cl.Buffer(self._queue.context, cl.mem_flags.READ_WRITE, size)
            if role == "t":
                self._covered.pop(kind, None)
            if contents is not None:
                cl.enqueue_copy(self._queue, buffer, contents[: size // contents.itemsize])
            self._buffers[role, kind] = buffer
        return self._buffers[role, kind]

    def _move_diagonal(self, buffer: Any, kind: str, covered: Array) -> None:
        old = self._covered.get(kind)
        if old is not None and (old.dtype, len(old)) == (covered.dtype, len(covered)):
            return
        heavy = np.full(len(covered), heavy_diagonal(len(covered)), covered.dtype)
        for values in (heavy,) if old is None else (old, heavy):
            size, origin = values.itemsize, (0, 0)
            region = {"region": (size, len(values)), "buffer_pitches": ((len(values) + 1) * size,)}
            cl.enqueue_copy(self._queue, buffer, values, buffer_origin=origin, host_origin=origin, **region)
        self._covered[kind] = covered.copy()

    def _size(self, role: str, kind: str) -> int:
        return self._buffers[role, kind].size if (role, kind) in self._buffers else 0

    def _make_room(self, sizes: dict[str, int], kind: str, pool_bytes: int) -> None:
        growth = sum(size for role, size in sizes.items() if size > self._size(role, kind))
        if not growth:
            return
        on_host = pool_bytes + sum(sizes.values()) * self._device.shares_host_memory
        held = sum(buffer.size for buffer in self._buffers.values())
        if held + growth > self._device.global_memory // 3 or on_host > free_memory() // 2:
            self._buffers.clear()
            self._pools.clear()
        # Linux grants memory that it does not have, and then kills a process to get it back.
        if on_host > 0.8 * (free := free_memory()):
            cause = f"it needs {format_bytes(on_host)} of the host's memory, and {format_bytes(free)} is free"
            raise Failure("launch", cause, too_large=True)
