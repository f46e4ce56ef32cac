"""Calls on device arrays. All that follows from shapes and strides is worked out once and kept."""

import threading
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from tuitune.engine.host import caches
from tuitune.engine.libraries.lookup import Lookup
from tuitune.engine.libraries.planner import Planner
from tuitune.engine.opencl import arrays
from tuitune.engine.opencl.copier import Copier
from tuitune.engine.opencl.describe import describe
from tuitune.engine.opencl.executor import Compiler, Executable, scalar_packer
from tuitune.engine.store.folder import database_folder
from tuitune.kernels.model.call import Call, Options
from tuitune.kernels.model.precision import Precision
from tuitune.library import forks, tracing
from tuitune.library.signature import (
    Signature,
    check_scalars,
    check_signature,
    overlap_error,
)
from tuitune.library.views import device_calls, is_same_view, overlap

# These keep a context or a queue alive, so only the most recent are kept.
_MOST_CONTEXTS, _MOST_QUEUES, _MOST_CALLS = 8, 32, 4096
PLAIN_NUMBERS = frozenset((int, float, np.float32, np.float64))  # scalars that need no checking

caches.replace_unfit_caches()  # now, since the program may open its device before it makes a call


class DatabaseWarning(UserWarning):
    """A database is damaged, or a winner in it cannot be used. The call goes on with a default."""


class _Prepared(NamedTuple):
    signature: Signature
    executable: Executable
    pack: Callable[[Any], bytes]
    record: Callable[[], None] | None  # counts the call for TUITUNE_RECORD


class Kernels:
    """What has been built for one device in one context. `lock` guards it, and its queues' states."""

    def __init__(self, queue: Any) -> None:
        self.lock, self.device = threading.RLock(), describe(queue.device)
        if self.device.is_pocl_cpu and (cause := caches.pocl_trouble()):  # it might abort the program
            raise RuntimeError(cause)
        self.lookup = Lookup(database_folder(), self.device)
        self.compiler = Compiler(queue.context, queue.device, self.device, self.lookup.binary)
        self.copier = Copier(self.device)
        self.prepared: dict[object, Any] = {}  # by all that a call's launches depend on
        self.goes_backward = True  # whether the last call of level 1 did; they take turns
        self._planner = Planner(self.lookup, _warn_once)

    def keep(self, key: object, prepared: Any) -> Any:
        return _keep(self.prepared, key, prepared, _MOST_CALLS)

    def executable(self, calls: list[Call], precision: Precision, state: arrays.QueueState) -> Executable:
        prepare, parts = partial(self.compiler.prepare, precision=precision), []
        for call in calls:
            choice, executable = self._planner.plan(call, prepare, state.make_room)
            parts.append(executable)
            if choice:
                tracing.log_choice(call.problem, choice, self.lookup)
        steps = [step for part in parts for step in part.steps]
        return Executable(steps, max((part.workspace_bytes for part in parts), default=0))

    def require(self, precision: Precision, name: str) -> None:
        """`name` is that of the first operand."""
        if not self.device.supports(precision):
            single = "complex64" if precision.is_complex else "float32"
            raise TypeError(
                f"{name} is {precision.dtype} and {self.device.name} has no double precision; "
                f"convert the operands to {single}, or use another device"
            )


_registry_lock = threading.Lock()
_kernels: dict[object, Kernels] = {}
_queues: dict[int, tuple[Kernels, arrays.QueueState]] = {}
_warned: set[str] = set()


def reload() -> None:
    """Reads the databases again at the next call, and frees the kernels and the memory that were kept."""
    forks.refuse_if_forked()
    with _registry_lock:
        _kernels.clear()
        _queues.clear()
        _warned.clear()
        tracing.forget()


def kernels_for(queue: Any) -> tuple[Kernels, arrays.QueueState]:
    with _registry_lock:
        key = arrays.context_of(queue), queue.device
        kernels = _kernels.get(key) or _keep(_kernels, key, Kernels(queue), _MOST_CONTEXTS)
        return _queues.get(queue.int_ptr) or _keep(
            _queues, queue.int_ptr, (kernels, arrays.QueueState(queue)), _MOST_QUEUES
        )


def place_of(routine: Any, a: Any, b: Any, c: Any, queue: Any) -> tuple[Any, Kernels, arrays.QueueState]:
    """The queue for a call on these device arrays, and what is kept for it. `routine` has their `names`."""
    queue = queue or (c is not None and c.queue) or a.queue or b.queue
    if not isinstance(queue, arrays.Queue):
        raise ValueError("there is no queue to run on; pass a pyopencl.CommandQueue as queue")
    kernels, queue_state = _queues.get(queue.int_ptr) or kernels_for(queue)
    context = queue_state.context
    if not (a.context == context and b.context == context and (c is None or c.context == context)):
        name = routine.names[0 if a.context != context else 1 if b.context != context else 2]
        raise ValueError(f"{name} is in another context than the queue; copy it there with to_device")
    return queue, kernels, queue_state


def run_on_device(options: Options, a: Any, b: Any, c: Any, alpha: Any, beta: Any, queue: Any) -> Any:
    queue, kernels, queue_state = place_of(options, a, b, c, queue)
    if c is None:
        c = _new_output(options, a, b, alpha, beta, queue)

    try:
        known_alpha = 0 if alpha == 0 else 1 if alpha == 1 else None
        distances = arrays.distances(a.base_data, b.base_data, c.base_data)
        layouts = a.shape, a.strides, a.offset, b.shape, b.strides, b.offset, c.shape, c.strides, c.offset
        key = options, known_alpha, distances, layouts, a.dtype, b.dtype, c.dtype
        prepared = kernels.prepared.get(key)
    except (TypeError, ValueError):  # an option that cannot be hashed, or an alpha that is no number
        check_scalars(check_signature(options, a, b, c), alpha, beta, has_output=True)
        raise
    with kernels.lock:
        # It may have been prepared for another queue, or when there was more room.
        if prepared is None or (
            prepared.executable.workspace_bytes > queue_state.workspace_bytes
            and not queue_state.make_room(prepared.executable)
        ):
            prepared = kernels.keep(
                key, _prepare(kernels, queue_state, options, a, b, c, known_alpha, distances)
            )
        if type(alpha) not in PLAIN_NUMBERS or type(beta) not in PLAIN_NUMBERS:
            check_scalars(prepared.signature, alpha, beta, has_output=True)
            alpha, beta = (
                (alpha, beta) if prepared.signature.precision.is_complex else (alpha.real, beta.real)
            )
        queue_state.run(prepared.executable, a, b, c, prepared.pack(alpha), prepared.pack(beta))
    if prepared.record:
        prepared.record()
    return c


def _new_output(options: Options, a: Any, b: Any, alpha: Any, beta: Any, queue: Any) -> Any:
    signature, routine = check_signature(options, a, b, None), options.definition
    check_scalars(signature, alpha, beta, has_output=False)
    order = "F" if routine.is_triangular and b.flags.f_contiguous and not b.flags.c_contiguous else "C"
    c = arrays.empty(queue, signature.result_shape, a.dtype, order, a.allocator)
    if routine.is_rank_update:
        clear_other_triangle(options, a, b, c, queue)
    return c


def clear_other_triangle(options: Options, a: Any, b: Any, c: Any, queue: Any) -> None:
    run_on_device(options._replace(lower=not options.lower), a, b, c, 0, 0, queue)


def _prepare(
    kernels: Kernels,
    state: arrays.QueueState,
    options: Options,
    a: Any,
    b: Any,
    c: Any,
    known_alpha: int | None,
    distances: tuple[int | None, int | None],
) -> _Prepared:
    signature = check_signature(options, a, b, c)
    kernels.require(signature.precision, "a")
    in_place = options.definition.is_triangular and is_same_view(b, c, distances[1])
    calls = device_calls(signature, a, b, c, in_place, known_alpha)
    for index, (operand, distance) in enumerate(zip((a,) if in_place else (a, b), distances, strict=False)):
        if overlap(operand, c, distance):
            raise overlap_error(options, index)
    is_tunable = calls and calls[0].problem.is_real and known_alpha != 0
    record = tracing.recorder(calls[0].problem, len(calls)) if is_tunable else None
    executable = kernels.executable(calls, signature.precision, state)
    return _Prepared(signature, executable, scalar_packer(signature.precision), record)


def _keep(cache: dict[Any, Any], key: object, value: Any, most: int) -> Any:
    if len(cache) >= most:
        del cache[next(iter(cache))]
    cache[key] = value
    return value


def _warn_once(message: str) -> None:
    if message not in _warned:
        _warned.add(message)
        warnings.warn(f"tuitune: {message}", DatabaseWarning, stacklevel=2)
