"""CLBlast's C interface, through ctypes."""

import ctypes
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from tuitune.engine.libraries.blas.c_interface import Convention, c_arguments
from tuitune.engine.libraries.tunable import Failure
from tuitune.engine.opencl.bench.failures import status_failure
from tuitune.kernels.clblast import PRECISION_CODES
from tuitune.kernels.model.call import Call
from tuitune.kernels.model.precision import PRECISIONS

_BUILD_FAILURE, _INVALID_DIMENSION = -11, -1017
_OWN_STATUSES = {
    -2048: "it has no such kernel",
    -2047: "this version's kernel has parameters that tuitune does not know",
    -2046: "the kernel needs more local memory than the device has",
    -2044: "it finds no double precision on the device",
    -2041: "it has no stock parameters for the device",
}


class Library:
    """Its overrides hold for the whole process, and cannot be taken back."""

    def __init__(self, path: Path, queue: Any) -> None:
        try:
            self._library = ctypes.CDLL(str(path))
            self._override = self._library.CLBlastOverrideParameters
        except (OSError, AttributeError) as error:
            raise Failure("launch", f"{path} cannot be loaded as CLBlast: {error}") from None
        self._device = ctypes.c_void_p(queue.device.int_ptr)
        self._queue = ctypes.pointer(ctypes.c_void_p(queue.int_ptr))

    def override(self, kernel: str, precision: str, parameters: Mapping[str, int]) -> None:
        count = len(parameters)
        names = (ctypes.c_char_p * count)(*map(str.encode, parameters))
        values = (ctypes.c_size_t * count)(*parameters.values())
        code = PRECISION_CODES[precision]
        _check(self._override(self._device, kernel.encode(), code, ctypes.c_size_t(count), names, values))

    def clear_cache(self) -> None:
        _check(self._library.CLBlastClearCache())

    def compile(self, call: Call, buffers: Sequence[Any]) -> None:
        """Without a launch: a routine builds its program before it looks at its sizes."""
        empty = call._replace(**{name: getattr(call, name)._replace(rows=0, columns=0) for name in "abc"})
        status = self._function(_name(call))(*_arguments(empty, buffers, 1, 0, False), self._queue, None)
        _check(0 if status == _INVALID_DIMENSION else status)

    def has(self, call: Call) -> bool:
        return hasattr(self._library, f"CLBlast{_name(call)}")

    def bind(
        self, call: Call, buffers: Sequence[Any], alpha: complex, beta: complex, column_major: bool
    ) -> Callable[[], None]:
        """A function that enqueues the call. The triangular routines work in place, on `c`."""
        return self.bind_by_name(_name(call), *_arguments(call, buffers, alpha, beta, column_major))

    def bind_by_name(self, name: str, *arguments: Any) -> Callable[[], None]:
        """For a name such as Saxpy, with the arguments that come before the queue."""
        function, arguments = self._function(name), (*arguments, self._queue, None)
        return lambda: _check(function(*arguments))

    def _function(self, name: str) -> Any:
        return getattr(self._library, f"CLBlast{name}")


def _name(call: Call) -> str:
    return call.precision.upper() + call.routine + "StridedBatched" * bool(call.c.stack)


def _arguments(
    call: Call, buffers: Sequence[Any], alpha: complex, beta: complex, column_major: bool
) -> list[Any]:
    operands = [
        place(buffers[one.slot], one.offset, one.ld, *(axis.step for axis in one.stack))
        for one in (call.a, call.b, call.c)
    ]
    convention = Convention(ctypes.c_size_t, scalar)
    found = c_arguments(call.problem, convention, operands, alpha, beta, call.a.unit_diagonal, column_major)
    return found + [ctypes.c_size_t(axis.length) for axis in call.c.stack]


def place(buffer: Any, offset: int, *steps: int) -> list[Any]:
    """The arguments that stand for one operand."""
    return [ctypes.c_void_p(buffer.int_ptr), *map(ctypes.c_size_t, (offset, *steps))]


def scalar(precision: str, value: complex) -> Any:
    return _scalar_type(precision)(*[value.real, value.imag][: PRECISIONS[precision].parts])


@cache
def _scalar_type(letter: str) -> Any:
    real = ctypes.c_double if PRECISIONS[letter].is_double else ctypes.c_float
    if not PRECISIONS[letter].is_complex:
        return real
    return type("Complex", (ctypes.Structure,), {"_fields_": [("real", real), ("imag", real)]})


def _check(status: int) -> None:
    """It prints its reasons, and the engine takes them from the worker's output."""
    if not status:
        return
    ctypes.CDLL(None).fflush(None)
    if status == _BUILD_FAILURE:
        raise Failure("build", "CLBlast's program did not compile")
    if status > -1000:
        raise status_failure(status, full_size=True)
    raise Failure("launch", f"CLBlast's status {status}: {_OWN_STATUSES.get(status, 'see clblast_c.h')}")
