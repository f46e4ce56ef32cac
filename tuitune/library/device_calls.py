"""Calls on device arrays. All that follows from shapes and strides is worked out once and kept."""

import contextlib
import threading
import warnings
from collections.abc import Callable
from itertools import islice
from typing import Any, NamedTuple

from tuitune.engine.host import caches
from tuitune.engine.libraries.lookup import Choice, Lookup
from tuitune.engine.opencl import arrays
from tuitune.engine.opencl.copier import Copier
from tuitune.engine.opencl.describe import describe
from tuitune.engine.opencl.executor import BuildError, Compiler, Executable, GroupTooLarge, scalar_packer
from tuitune.engine.store.folder import database_folder
from tuitune.kernels.model.call import Call, Options
from tuitune.kernels.model.launch import Program, workspace_bytes
from tuitune.kernels.model.problem import format_bytes
from tuitune.kernels.model.variant import Variant
from tuitune.kernels.smaller_groups import in_smaller_groups
from tuitune.library import forks, tracing
from tuitune.library.signature import (
    Signature,
    check_scalars,
    check_signature,
    device_call,
    overlap,
    overlap_error,
)

# These keep a context or a queue alive, so only the most recent are kept.
_MOST_CONTEXTS, _MOST_QUEUES, _MOST_CALLS = 8, 32, 4096
_PLAIN_NUMBERS = (int, float)  # scalars that need no checking

caches.replace_unfit_caches()  # now, since the program may open its device before it makes a call


class DatabaseWarning(UserWarning):
    """A database is damaged, or a winner in it cannot be used. The call goes on with a default."""


class _Prepared(NamedTuple):
    signature: Signature
    executable: Executable
    pack: Callable[[Any], bytes]
    record: Callable[[], None] | None  # counts the call for TUITUNE_RECORD


class _Kernels:
    """What has been built for one device in one context. `lock` guards it, and its queues' states."""

    def __init__(self, queue: Any) -> None:
        self.lock, self.device = threading.RLock(), describe(queue.device)
        if self.device.is_pocl_cpu and (cause := caches.pocl_trouble()):  # it might abort the program
            raise RuntimeError(cause)
        self.lookup = Lookup(database_folder(), self.device)
        self.compiler = Compiler(queue.context, queue.device, self.device, self.lookup.binary)
        self.copier = Copier(self.device)
        self.prepared: dict[object, _Prepared] = {}
        self._unbuildable: set[Program] = set()
        if self.lookup.faults:
            _warn_once(f"{self.lookup.faults[-1]}; defaults stand in for any winner that is lost")

    def executable(self, call: Call, signature: Signature, state: arrays.QueueState) -> Executable:
        """That of the chosen variant or, if it does not build, fit or have room, of a plain default."""
        catalog, precision = self.lookup.catalog, signature.precision
        if (launches := catalog.trivial_launches(call)) is not None:
            return self.compiler.prepare(launches, precision)
        problem, choice = call.problem, self.lookup.choose(call.problem)
        fallbacks = dict.fromkeys([*islice(catalog.plain_variants(problem), 1), *catalog.defaults(problem)])
        for fallback in [variant for variant in fallbacks if variant != choice.variant]:
            if isinstance(outcome := self._try(call, signature, choice.variant, state), Executable):
                break
            choice = Choice(fallback, "default", outcome)
        else:
            choice, outcome = self._last_resort(call, signature, choice)
        tracing.log_choice(problem, choice, self.lookup)
        return outcome

    def _last_resort(self, call: Call, signature: Signature, choice: Choice) -> tuple[Choice, Executable]:
        def prepare(variant: Variant) -> Executable:
            return self.compiler.prepare(self.lookup.catalog.launches(call, variant), signature.precision)

        try:
            return choice, prepare(choice.variant)
        except GroupTooLarge as error:
            for variant in in_smaller_groups(self.device, call.problem):
                with contextlib.suppress(GroupTooLarge):
                    return Choice(variant, "default", str(error)), prepare(variant)
            raise

    def _try(
        self, call: Call, signature: Signature, variant: Variant, state: arrays.QueueState
    ) -> Executable | str:
        """The executable, or why the variant cannot serve the call."""
        launches = self.lookup.catalog.launches(call, variant)
        needed, no_build = (
            workspace_bytes(launches),
            f"the variant `{variant}` does not build with this driver",
        )
        no_room = f"there is no room for the {format_bytes(needed)} of workspace that `{variant}` needs"
        if needed and not call.problem.has_room(self.device, needed):
            return no_room
        if any(launch.program in self._unbuildable for launch in launches):
            return no_build
        try:
            executable = self.compiler.prepare(launches, signature.precision)
        except BuildError as error:
            self._unbuildable.add(error.program)
            _warn_once(f"{no_build}; run tuitune again")
            return no_build
        except GroupTooLarge as error:
            return str(error)
        return executable if state.make_room(executable) else no_room


_registry_lock = threading.Lock()
_kernels: dict[object, _Kernels] = {}
_queues: dict[int, tuple[_Kernels, arrays.QueueState]] = {}
_warned: set[str] = set()


def reload() -> None:
    """Reads the databases again at the next call, and frees the kernels and the memory that were kept."""
    forks.refuse_if_forked()
    with _registry_lock:
        _kernels.clear()
        _queues.clear()
        _warned.clear()
        tracing.forget()


def kernels_for(queue: Any) -> tuple[_Kernels, arrays.QueueState]:
    with _registry_lock:
        key = arrays.context_of(queue), queue.device
        kernels = _kernels.get(key) or _keep(_kernels, key, _Kernels(queue), _MOST_CONTEXTS)
        return _queues.get(queue.int_ptr) or _keep(
            _queues, queue.int_ptr, (kernels, arrays.QueueState(queue)), _MOST_QUEUES
        )


def run_on_device(options: Options, a: Any, b: Any, c: Any, alpha: Any, beta: Any, queue: Any) -> Any:
    queue = queue or (c is not None and c.queue) or a.queue or b.queue
    if not isinstance(queue, arrays.Queue):
        raise ValueError("there is no queue to run on; pass a pyopencl.CommandQueue as queue")
    kernels, queue_state = _queues.get(queue.int_ptr) or kernels_for(queue)
    context = queue_state.context
    if not (a.context == context and b.context == context and (c is None or c.context == context)):
        name = options.names[0 if a.context != context else 1 if b.context != context else 2]
        raise ValueError(f"{name} is in another context than the queue; copy it there with to_device")
    if c is None:
        c = _new_output(options, a, b, alpha, beta, queue)

    try:
        known_alpha = 0 if alpha == 0 else 1 if alpha == 1 else None
        distances = arrays.distances(a.base_data, b.base_data, c.base_data)
        layouts = a.shape, a.strides, a.offset, b.shape, b.strides, b.offset, c.shape, c.strides, c.offset
        key = options, known_alpha, distances, layouts, a.dtype, b.dtype, c.dtype
        prepared = kernels.prepared.get(key)
    except (TypeError, ValueError):  # an option that cannot be hashed, or an alpha that is no number
        check_scalars(options, check_signature(options, a, b, c).precision, alpha, beta, has_output=True)
        raise
    with kernels.lock:
        # It may have been prepared for another queue, or when there was more room.
        if prepared is None or not queue_state.make_room(prepared.executable):
            prepared = _keep(
                kernels.prepared,
                key,
                _prepare(kernels, queue_state, options, a, b, c, known_alpha, distances),
                _MOST_CALLS,
            )
        if type(alpha) not in _PLAIN_NUMBERS or type(beta) not in _PLAIN_NUMBERS:
            check_scalars(options, prepared.signature.precision, alpha, beta, has_output=True)
            alpha, beta = (
                (alpha, beta) if prepared.signature.precision.is_complex else (alpha.real, beta.real)
            )
        queue_state.run(prepared.executable, a, b, c, prepared.pack(alpha), prepared.pack(beta))
    if prepared.record:
        prepared.record()
    return c


def _new_output(options: Options, a: Any, b: Any, alpha: Any, beta: Any, queue: Any) -> Any:
    signature = check_signature(options, a, b, None)
    check_scalars(options, signature.precision, alpha, beta, has_output=False)
    order = (
        "F" if options.definition.is_triangular and b.flags.f_contiguous and not b.flags.c_contiguous else "C"
    )
    c = arrays.empty(queue, signature.result_shape, a.dtype, order, a.allocator)
    if options.definition.is_rank_update:
        clear_other_triangle(options, a, b, c, queue)
    return c


def clear_other_triangle(options: Options, a: Any, b: Any, c: Any, queue: Any) -> None:
    run_on_device(options._replace(lower=not options.lower), a, b, c, 0, 0, queue)


def _prepare(
    kernels: _Kernels,
    state: arrays.QueueState,
    options: Options,
    a: Any,
    b: Any,
    c: Any,
    known_alpha: int | None,
    distances: tuple[int | None, int | None],
) -> _Prepared:
    signature = check_signature(options, a, b, c)
    require_precision(kernels, signature)
    same_view = distances[1] == b.offset - c.offset and (b.shape, b.strides) == (c.shape, c.strides)
    in_place = options.definition.is_triangular and same_view
    call = device_call(signature, a, b, c, in_place, known_alpha)
    for index, (operand, distance) in enumerate(zip((a,) if in_place else (a, b), distances, strict=False)):
        if distance is not None and overlap(operand, c, distance):
            raise overlap_error(options, index)
    multiplies = kernels.lookup.catalog.trivial_launches(call) is None
    record = tracing.recorder(call.problem) if multiplies else None
    return _Prepared(
        signature, kernels.executable(call, signature, state), scalar_packer(signature.precision), record
    )


def require_precision(kernels: _Kernels, signature: Signature) -> None:
    precision = signature.precision
    if not kernels.device.supports(precision):
        single = "complex64" if precision.is_complex else "float32"
        raise TypeError(
            f"a is {precision.dtype} and {kernels.device.name} has no double precision; "
            f"convert the operands to {single}, or use another device"
        )


def _keep(cache: dict[Any, Any], key: object, value: Any, most: int) -> Any:
    if len(cache) >= most:
        del cache[next(iter(cache))]
    cache[key] = value
    return value


def _warn_once(message: str) -> None:
    if message not in _warned:
        _warned.add(message)
        warnings.warn(f"tuitune: {message}", DatabaseWarning, stacklevel=2)
