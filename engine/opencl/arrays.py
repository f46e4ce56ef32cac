"""The library's dealings with pyopencl's arrays, queues and events."""

from collections import OrderedDict
from functools import cache
from typing import Any

import pyopencl as cl
import pyopencl.array

from tuitune.engine.opencl.executor import Executable
from tuitune.kernels.model.call import Slot

DeviceArray: Any = pyopencl.array.Array
Queue: Any = cl.CommandQueue

_MOST_EVENTS = 256
_PARENT = cl.mem_info.ASSOCIATED_MEMOBJECT
_SVM = getattr(cl, "SVMPointer", ())


class QueueState:
    """A queue with its workspace. Only one thread at a time may use it."""

    def __init__(self, queue: Any) -> None:
        # A handle of our own: the caller's may be finalised, and this keeps its address from being reused.
        self._queue, self.context = Queue.from_int_ptr(queue.int_ptr), queue.context
        self._unordered = bool(queue.properties & cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE)
        self._workspace: Any = None
        self.workspace_bytes = 0
        self._last: Any = None
        self._own_events: OrderedDict[int, Any] = OrderedDict()  # the latest, by id

    def make_room(self, executable: Executable) -> bool:
        """Whether the device could spare the workspace that it needs."""
        if executable.workspace_bytes > self.workspace_bytes:
            try:
                self._grow_workspace(executable.workspace_bytes)
            except cl.Error:
                return False
        return True

    def _grow_workspace(self, size: int) -> None:
        self._workspace, self.workspace_bytes = None, 0  # first, since the new one may need its memory
        buffer = cl.Buffer(self.context, cl.mem_flags.READ_WRITE, size)
        # A driver may find the memory only at the first use, and a call must not fail half done.
        after = [self._last] if self._last else None
        self._last = cl.enqueue_copy(self._queue, buffer, buffer, byte_count=1, dst_offset=1, wait_for=after)
        self._workspace, self.workspace_bytes = buffer, size

    def run(
        self, executable: Executable, a: Any, b: Any, c: Any, alpha: bytes, beta: bytes, factor: Any = None
    ) -> None:
        """`factor` is an array that holds alpha, for the kernels that read it on the device."""
        if not executable.steps:
            return
        if executable.workspace_bytes > self.workspace_bytes:
            self._grow_workspace(executable.workspace_bytes)
        buffers = [a.base_data, b.base_data, c.base_data, self._workspace, None]
        lists, own, awaited = [a.events, b.events, c.events], self._own_events, []
        if factor is not None:
            buffers[Slot.ALPHA] = factor.base_data
            lists.append(factor.events)
        # Our calls run in order anyway, and a driver takes microseconds to wait for one.
        for events in lists:
            for event in events:
                if id(event) not in own:
                    awaited.append(event)
        after = [*awaited, self._last] if self._unordered and self._last else awaited
        done = executable.enqueue(self._queue, buffers, alpha, beta, after or None, self._unordered)
        self._queue.flush()  # or another queue that waits for `done` might wait for ever
        own[id(done)] = self._last = done
        # `done` implies all that it waited for, so it takes their place. Array.add_event would
        # block once the list is long, and so would dropping an unfinished transfer's event.
        for events in lists:
            if len(events) == 1 and id(events[0]) in own:
                events[0] = done
            else:
                implied = {id(one) for one in awaited if not _is_copying(one)}
                events[:] = [*(one for one in events if id(one) not in implied and id(one) not in own), done]
        if len(own) > _MOST_EVENTS:
            own.popitem(last=False)


def _is_copying(event: Any) -> bool:
    return isinstance(event, cl.NannyEvent) and event.command_execution_status > 0


def distances(a: Any, b: Any, c: Any) -> tuple[int | None, int | None]:
    """By how many bytes buffer c starts after each of the others; None where they cannot overlap."""
    # The usual cases come first, since this is on the way to every launch.
    if a is b is c:
        return 0, 0
    if (
        type(a) is type(b) is type(c) is cl.Buffer
        and a.get_info(_PARENT) is b.get_info(_PARENT) is c.get_info(_PARENT) is None
    ):
        return 0 if a == c else None, 0 if b == c else None
    (root_a, start_a), (root_b, start_b), (root_c, start_c) = _place(a), _place(b), _place(c)
    return start_c - start_a if root_a == root_c else None, start_c - start_b if root_b == root_c else None


def _place(buffer: Any) -> tuple[int, int]:
    """The allocation that a buffer is part of, and where in it. An empty array has no buffer."""
    if buffer is None:
        return -1, 0
    if isinstance(buffer, _SVM):
        return 0, buffer.svm_ptr
    parent = buffer.get_info(_PARENT)
    return (buffer.int_ptr, 0) if parent is None else (parent.int_ptr, buffer.get_info(cl.mem_info.OFFSET))


def new_queue(device: Any) -> Any:
    return Queue(_context_for(device))


@cache
def _context_for(device: Any) -> Any:
    """Kept for good: Intel's CPU runtime ends a context with its last handle, even while a queue lives."""
    return cl.Context([device])


def context_of(queue: Any) -> Any:
    try:
        return queue.context
    except cl.Error:
        raise ValueError(
            "the queue's context has been released; keep the pyopencl.Context for as long as the queue"
        ) from None


def empty(queue: Any, shape: tuple[int, ...], dtype: Any, order: str, allocator: Any = None) -> Any:
    return DeviceArray(queue, shape, dtype, order=order, allocator=allocator)
