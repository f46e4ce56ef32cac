"""Measures a device's peaks, which OpenCL does not report: multiply-adds, and reads from its memory."""

import time
import warnings
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyopencl as cl

from tuitune.kernels.model.device import Device

_FLOPS_A_ROUND = 2 * 12 * 8  # in each lane: the kernel's chains, and its steps
_SHORTEST = 0.02  # seconds; a launch's own cost is then lost in it
_VECTOR_BYTES = 64  # that `read_all` counts in


class Peaks:
    def __init__(self, queue: Any, device: Device) -> None:
        self._queue, self._device = queue, device
        self._group = 1 if device.is_cpu else min(256, device.max_work_group)
        self._items = max(1, device.compute_units) * self._group * 16
        self._program, self._best = cache(self._build), {False: 0.0, True: 0.0}

    def gflops(self, is_double: bool, reached: float) -> float:
        """Without any matrix units. A figure below a rate that was `reached` is measured again."""
        if self._best[is_double] <= reached:
            self._best[is_double] = max(self._best[is_double], self._measure_gflops(is_double))
        return self._best[is_double]

    def _measure_gflops(self, is_double: bool) -> float:
        kernel, rounds = cl.Kernel(self._program(is_double), "multiply_add"), 16
        data = self._zeros((1 + self._items) * _VECTOR_BYTES)
        while self._seconds(kernel, data, rounds, 2) < _SHORTEST and rounds < 2**24:
            rounds *= 4
        flops = _FLOPS_A_ROUND * self._lanes(is_double) * rounds * self._items
        return flops / self._seconds(kernel, data, rounds, 3) / 1e9

    @cached_property
    def gigabytes_a_second(self) -> float:
        device = self._device
        size = min(2**29 if device.is_cpu else 2**31, device.max_buffer, device.global_memory // 4)
        count = max(1, size // (4 * _VECTOR_BYTES * self._items)) * 4
        size = count * _VECTOR_BYTES * self._items
        kernel = cl.Kernel(self._program(False), "read_all")
        return size / self._seconds(kernel, self._zeros(size), count, 5) / 1e9

    def _lanes(self, is_double: bool) -> int:
        return self._device.simd_bytes // (8 if is_double else 4) if self._device.is_cpu else 1

    def _build(self, is_double: bool) -> Any:
        lanes = self._lanes(is_double)
        real = f"{'double' if is_double else 'float'}{lanes if lanes > 1 else ''}"
        options = [f"-DREAL={real}", f"-DDOUBLE={is_double:d}", f"-DIS_CPU={self._device.is_cpu:d}"]
        source = Path(__file__).with_suffix(".cl").read_text(encoding="utf-8")
        with warnings.catch_warnings(action="ignore"):  # about whatever the compiler has printed
            return cl.Program(self._queue.context, source).build(options)

    def _zeros(self, size: int) -> Any:
        """Written, since memory that is merely allocated may all be one page. OpenCL 1.1 cannot fill."""
        buffer = cl.Buffer(self._queue.context, cl.mem_flags.READ_WRITE, size)
        zeros = np.zeros(2**20, np.uint8)
        cl.enqueue_copy(self._queue, buffer, zeros[:size])
        done = len(zeros)
        while done < size:
            cl.enqueue_copy(self._queue, buffer, buffer, byte_count=min(done, size - done), dst_offset=done)
            done *= 2
        return buffer

    def _seconds(self, kernel: Any, data: Any, count: int, launches: int) -> float:
        """Of the fastest."""
        times = []
        kernel.set_args(data, np.int32(count))
        for _ in range(launches):
            self._queue.finish()
            began = time.perf_counter()
            cl.enqueue_nd_range_kernel(self._queue, kernel, (self._items,), (self._group,))
            self._queue.finish()
            times.append(time.perf_counter() - began)
        return min(times)
