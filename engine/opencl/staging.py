"""Large copies between NumPy arrays and a device, made by several threads through pinned memory.

A driver copies ordinary memory through a pinned buffer of its own with one thread, at a fraction of the
bus's speed. Here each thread has a pinned bounce buffer, so that some gather or scatter chunks while those of
others are on the bus.
"""

import contextlib
import mmap
import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl

from tuitune.engine.checking.definitions import Array


class _Chunk(NamedTuple):
    view: Array
    offset: int  # where it starts in the device's buffer


class _Bounce(NamedTuple):
    memory: Array
    lock: threading.Lock  # held for as long as a thread has a chunk

    def shaped_like(self, view: Array) -> Array:
        return np.ndarray(view.shape, view.dtype, self.memory)


class Staging:
    """The device's buffer holds an array's elements in C order. Every method returns when it is done."""

    def __init__(self, queue: Any, threads: int, chunk_bytes: int) -> None:
        # A queue of its own, so that one thread's copies do not wait for another's kernels.
        self._queue, self._chunk_bytes = cl.CommandQueue(queue.context, queue.device), chunk_bytes
        size, flags = threads * chunk_bytes, cl.map_flags.READ | cl.map_flags.WRITE
        buffer = cl.Buffer(queue.context, cl.mem_flags.READ_WRITE | cl.mem_flags.ALLOC_HOST_PTR, size)
        pinned, _ = cl.enqueue_map_buffer(self._queue, buffer, flags, 0, (threads, chunk_bytes), np.uint8)
        self._bounces = [_Bounce(memory, threading.Lock()) for memory in pinned]
        self._pool = ThreadPoolExecutor(threads, "tuitune-copy")

    def upload(self, buffer: Any, source: Array) -> None:
        def send(chunk: _Chunk, bounce: _Bounce) -> None:
            staged = bounce.shaped_like(chunk.view)
            staged[...] = chunk.view
            cl.enqueue_copy(self._queue, buffer, staged, dst_offset=chunk.offset, is_blocking=False).wait()

        # PoCL 3.0 finds a buffer's memory at its first use, and crashes if two threads make that together.
        cl.enqueue_copy(self._queue, buffer, buffer, byte_count=1, dst_offset=1)
        self._for_each_chunk(source, send)

    def download(self, target: Array, buffer: Any) -> None:
        def fetch(chunk: _Chunk, bounce: _Bounce) -> None:
            staged = bounce.shaped_like(chunk.view)
            cl.enqueue_copy(self._queue, staged, buffer, src_offset=chunk.offset, is_blocking=False).wait()
            chunk.view[...] = staged

        self._for_each_chunk(target, fetch)

    def touch(self, new: Array) -> None:
        """Writes a zero to each page, which makes the system find and clear the memory of a new array."""

        def touch_pages(chunk: _Chunk, _: _Bounce) -> None:
            chunk.view.reshape(-1)[:: mmap.PAGESIZE // chunk.view.itemsize] = 0

        self._for_each_chunk(new, touch_pages)

    def _for_each_chunk(self, array: Array, action: Callable[[_Chunk, _Bounce], None]) -> None:
        chunks = deque(_chunks(array, self._chunk_bytes))
        errors: list[Exception] = []

        def work(bounce: _Bounce) -> None:
            while chunks:
                with bounce.lock:
                    try:
                        chunk = chunks.popleft()
                    except IndexError:
                        return
                    try:
                        action(chunk, bounce)
                    except Exception as error:
                        errors.append(error)
                        chunks.clear()

        own, *others = self._bounces[: len(chunks)]
        try:
            # Where no thread can start, as at the interpreter's exit, the caller does it all.
            with contextlib.suppress(RuntimeError):
                for bounce in others:
                    self._pool.submit(work, bounce)
            work(own)
        finally:
            chunks.clear()
            _wait_for(others)
        if errors:
            del errors[1:]
            raise errors.pop()  # in the list it would make a cycle, which keeps the call's device memory


def _chunks(array: Array, most_bytes: int, offset: int = 0) -> Iterator[_Chunk]:
    """Runs along the first axis or, where one of its items is too large, parts of that."""
    item_bytes = array.nbytes // len(array)
    height = max(1, most_bytes // item_bytes)
    for start in range(0, len(array), height):
        if item_bytes <= most_bytes:
            yield _Chunk(array[start : start + height], offset + start * item_bytes)
        else:
            yield from _chunks(array[start], most_bytes, offset + start * item_bytes)


def _wait_for(bounces: list[_Bounce]) -> None:
    """Ctrl-C is put off, since until then a thread may be writing to the caller's array."""
    try:
        for bounce in bounces:
            with bounce.lock:
                pass
    except BaseException:
        _wait_for(bounces)
        raise
