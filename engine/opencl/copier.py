"""Takes NumPy arrays to a device and back: large ones through pinned memory, others by the driver's copy."""

import threading
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyopencl as cl

from tuitune.engine.checking.definitions import Array
from tuitune.engine.host.resources import usable_cores
from tuitune.engine.opencl import arrays
from tuitune.engine.opencl.staging import Staging
from tuitune.kernels.model.device import Device

CHUNK_BYTES = 4 * 2**20
LEAST_STAGED_BYTES = 8 * 2**20
LEAST_THREADS, MOST_THREADS = 4, 8
MOST_KEPT = 1 / 32  # of the device's memory


class Copier:
    """For one device in one context, and any number of threads."""

    def __init__(self, device: Device) -> None:
        self._lock = threading.Lock()
        self._may_stage = not (device.is_cpu or device.shares_host_memory)
        self._staging: Staging | None = None
        self._most_kept = device.global_memory * MOST_KEPT
        self._kept: list[Any] = []

    def stages(self, *operands: Array) -> bool:
        """Whether any of them is to go through pinned memory."""
        return self._may_stage and any(operand.nbytes >= LEAST_STAGED_BYTES for operand in operands)

    def allocate(self, queue: Any, operands: Sequence[Array]) -> list[Any]:
        """A device array for each, in the order that a copy is quickest in."""
        buffers = self._reuse(operands) if self.stages(*operands) else [None] * len(operands)
        return [
            arrays.DeviceArray(queue, one.shape, one.dtype, order=_order_of(one), data=buffer)
            for one, buffer in zip(operands, buffers, strict=True)
        ]

    def keep(self, idle: Sequence[Any]) -> None:
        """Saves a call's device arrays for the next, since large ones are slow to allocate and to free."""
        if self.stages(*idle) and sum(array.nbytes for array in idle) <= self._most_kept:
            with self._lock:
                self._kept = [array.base_data for array in idle if array.size]

    def upload(self, target: Any, source: Array) -> None:
        source = source.T if _order_of(target) == "F" else source
        if staging := self._staging_for(source, target.queue):
            staging.upload(target.base_data, source)
        elif source.size:
            cl.enqueue_copy(target.queue, target.base_data, np.ascontiguousarray(source))

    def download(self, target: Array, source: Any, is_new: bool) -> None:
        """Waits for the source's events. `is_new` says that the target has never been written to."""
        target = target.T if _order_of(source) == "F" else target
        if staging := self._staging_for(target, source.queue):
            if is_new:
                staging.touch(target)  # while the kernels run
            source.finish()
            staging.download(target, source.base_data)
            return
        whole = target if target.flags.c_contiguous else np.empty(target.shape, target.dtype)
        cl.enqueue_copy(source.queue, whole, source.base_data, wait_for=source.events)
        if whole is not target:
            target[...] = whole

    def _reuse(self, operands: Sequence[Array]) -> list[Any]:
        """For each, a kept buffer of its size or None. The rest are freed, to make room for new ones."""
        with self._lock:
            kept, self._kept = self._kept, []
        buffers = []
        for operand in operands:
            sizes = [buffer.size for buffer in kept]
            buffers.append(kept.pop(sizes.index(operand.nbytes)) if operand.nbytes in sizes else None)
        return buffers

    def _staging_for(self, array: Array, queue: Any) -> Staging | None:
        if not self.stages(array):
            return None
        with self._lock:
            if self._may_stage and not self._staging:
                self._staging = _new_staging(queue)
                self._may_stage = self._staging is not None
            return self._staging


def _new_staging(queue: Any) -> Staging | None:
    """None with too few cores to beat the driver, or where it has no pinned memory to give."""
    if (threads := min(usable_cores(), MOST_THREADS)) < LEAST_THREADS:
        return None
    try:
        return Staging(queue, threads, CHUNK_BYTES)
    except cl.Error:
        return None


def _order_of(array: Any) -> str:
    return "F" if len(array.shape) == 2 and abs(array.strides[0]) < abs(array.strides[1]) else "C"
