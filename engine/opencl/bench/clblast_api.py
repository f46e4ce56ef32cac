"""CLBlast's C interface, through ctypes."""

import ctypes
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from tuitune.engine.libraries.tunable import Failure
from tuitune.engine.opencl.bench.failures import status_failure
from tuitune.kernels.clblast import PRECISION_CODES
from tuitune.kernels.model.call import Call
from tuitune.kernels.model.precision import PRECISIONS

_ROW_MAJOR, _COLUMN_MAJOR = 101, 102
_TRANSPOSES, _TRIANGLES, _SIDES = {"N": 111, "T": 112}, {"U": 121, "L": 122}, {"L": 141, "R": 142}
_NON_UNIT, _UNIT = 131, 132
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
        status = self._function(call)(*self._arguments(empty, buffers, 1, 0, False))
        _check(0 if status == _INVALID_DIMENSION else status)

    def bind(
        self, call: Call, buffers: Sequence[Any], alpha: complex, beta: complex, column_major: bool
    ) -> Callable[[], None]:
        """A function that enqueues the call. TRMM and TRSM work in place, on `c`."""
        function, arguments = self._function(call), self._arguments(call, buffers, alpha, beta, column_major)
        return lambda: _check(function(*arguments))

    def _function(self, call: Call) -> Any:
        return getattr(self._library, f"CLBlast{call.precision.upper()}{call.routine}")

    def _arguments(
        self, call: Call, buffers: Sequence[Any], alpha: complex, beta: complex, column_major: bool
    ) -> list[Any]:
        """Read as column-major, the same bytes are the transposes, so that call is the transposed one."""
        form, shape = call.problem.form, call.problem.shape
        a, b, c = (
            [ctypes.c_void_p(buffers[one.slot].int_ptr), ctypes.c_size_t(one.offset), ctypes.c_size_t(one.ld)]
            for one in (call.a, call.b, call.c)
        )

        def turned(codes: dict[str, int], letter: str) -> int:
            return sum(codes.values()) - codes[letter] if column_major else codes[letter]

        step = -1 if column_major else 1
        sizes: Sequence[int] = shape[::step]
        last = [_scalar(call.precision, beta), *c]
        match call.routine:
            case "gemm":
                options, sizes = (
                    [_TRANSPOSES[letter] for letter in form[::step]],
                    [*shape[:2][::step], shape[2]],
                )
                operands = [*b, *a, *last] if column_major else [*a, *b, *last]
            case "gemv" | "symv":
                options = [turned(_TRANSPOSES if call.routine == "gemv" else _TRIANGLES, form)]
                operands = [*a, *b, *last]
            case "syrk" | "syr2k":
                options, sizes = [turned(_TRIANGLES, form[0]), turned(_TRANSPOSES, form[1])], shape
                operands = [*a, *(b if call.routine == "syr2k" else ()), *last]
            case "trmm" | "trsm":
                options = [turned(_SIDES, form[0]), turned(_TRIANGLES, form[1]), _TRANSPOSES[form[2]]]
                options.append(_UNIT if call.a.unit_diagonal else _NON_UNIT)
                operands = [*a, *c]
            case _:
                raise NotImplementedError(f"CLBlast's arguments for {call.routine} are not known")
        head = _COLUMN_MAJOR if column_major else _ROW_MAJOR, *options, *map(ctypes.c_size_t, sizes)
        return [*head, _scalar(call.precision, alpha), *operands, self._queue, None]


def _scalar(precision: str, value: complex) -> Any:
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
