"""A user's arrays on the device, each between two guard zones, with copies to restore and check it by."""

from typing import Any

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from tuitune.engine.libraries.own.sized import GUARD_BYTES
from tuitune.engine.libraries.tunable import Failure
from tuitune.engine.opencl.user_programs import compile_kernel

_SOURCE = """
__kernel void differ(__global const uint4 *a, __global const uint4 *b, ulong count, __global uint *found) {
  for (ulong i = get_global_id(0); i < count; i += get_global_size(0))
    if (any(a[i] != b[i])) *found = 1;
}
"""
_WORD = 16  # bytes that the kernel compares at once
_MOST_ITEMS = 2**20


class Guarded:
    def __init__(self, queue: Any, values: NDArray[Any], mark: int, is_output: bool) -> None:
        """`mark` makes its guards differ from those of other arrays, so that a stray copy shows."""
        self._queue, self.shape, self.dtype, self._bytes = queue, values.shape, values.dtype, values.nbytes
        self.whole_bytes = 2 * GUARD_BYTES + -(-values.nbytes // _WORD) * _WORD
        self._guard = np.resize(_guard_pattern(values.dtype, mark), GUARD_BYTES + _WORD)
        self.before, self.whole = self._buffer(), self._buffer()
        # The last contents that were found right, which spares reading most results back.
        self.accepted = self._buffer() if is_output else self.before
        self.has_accepted = not is_output
        for offset, part in zip(
            (0, GUARD_BYTES, GUARD_BYTES + self._bytes), self._parts(values), strict=True
        ):
            cl.enqueue_copy(queue, self.before, part, dst_offset=offset)
        self.restore()
        self.inner = self.whole.get_sub_region(GUARD_BYTES, self._bytes)

    def restore(self) -> None:
        cl.enqueue_copy(self._queue, self.whole, self.before)

    def accept(self) -> None:
        cl.enqueue_copy(self._queue, self.accepted, self.whole)
        self.has_accepted = True

    def read(self, buffer: Any = None) -> NDArray[Any]:
        values = np.empty(self._bytes, np.uint8)
        cl.enqueue_copy(self._queue, values, buffer or self.whole, src_offset=GUARD_BYTES)
        return values.view(self.dtype).reshape(self.shape)

    def stray_write(self) -> str | None:
        """Where, in words."""
        zones = (0, GUARD_BYTES), (GUARD_BYTES + self._bytes, self.whole_bytes - GUARD_BYTES - self._bytes)
        for (offset, length), side in zip(zones, ("before the start of", "past the end of"), strict=True):
            cl.enqueue_copy(self._queue, found := np.empty(length, np.uint8), self.whole, src_offset=offset)
            if not np.array_equal(found, self._guard[:length]):
                return side
        return None

    def _parts(self, values: NDArray[Any]) -> list[NDArray[np.uint8]]:
        after = self.whole_bytes - GUARD_BYTES - self._bytes
        return [self._guard[:GUARD_BYTES], values.reshape(-1).view(np.uint8), self._guard[:after]]

    def _buffer(self) -> Any:
        return cl.Buffer(self._queue.context, cl.mem_flags.READ_WRITE, self.whole_bytes)


def _guard_pattern(dtype: np.dtype[Any], mark: int) -> NDArray[np.uint8]:
    """For floats a signalling NaN: reading it spoils a result, and any arithmetic changes its bits."""
    if dtype.kind not in "fc":
        return np.array([0xA5, 0x5A ^ mark, 0xC3, 0x3C], np.uint8)
    infinity = np.array([np.inf], np.finfo(dtype).dtype)
    return np.asarray(infinity.view(f"u{infinity.itemsize}") | (1 + mark)).view(np.uint8)


class Comparer:
    """Compares buffers bit by bit, on the device."""

    def __init__(self, queue: Any, is_cpu: bool) -> None:
        self._queue, self._is_cpu = queue, is_cpu
        self._kernel = compile_kernel(queue.context, queue.device, "differ", _SOURCE, [])[1]
        self._found = cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, 4)
        proof = Guarded(queue, np.zeros(4, np.uint32), 0, is_output=False)
        was_alike = self.is_as_accepted(proof)
        cl.enqueue_copy(queue, proof.inner, np.ones(1, np.uint32))
        if not was_alike or self.is_as_accepted(proof):
            raise Failure("wrong", "the device gets a plain comparison of two buffers wrong")

    def is_as_accepted(self, array: Guarded) -> bool:
        if not array.has_accepted:
            return False
        count, found = array.whole_bytes // _WORD, np.zeros(1, np.uint32)
        cl.enqueue_copy(self._queue, self._found, found)
        # PoCL compiles anew for each size of a work-group.
        items, local = -(-min(count, _MOST_ITEMS) // 64) * 64, (1,) if self._is_cpu else None
        arguments = array.whole, array.accepted, np.uint64(count), self._found
        self._kernel(self._queue, (1 if self._is_cpu else items,), local, *arguments)
        cl.enqueue_copy(self._queue, found, self._found)
        return not found[0]
