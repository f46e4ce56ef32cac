"""What a call must compute, worked out on the host in double precision."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from tuitune.kernels.model.call import Call, Matrix
from tuitune.kernels.model.precision import Precision

Array = NDArray[Any]

# The reference BLAS test programs accept an error of this many units of rounding.
TOLERANCE = 16


def random_values(rng: np.random.Generator, count: int, precision: Precision) -> Array:
    """Uniform in -1/2 .. 1/2. With a mean of zero, rounding errors do not pile up in long sums."""
    reals = rng.random(count * precision.parts, np.float64 if precision.is_double else np.float32)
    reals -= 0.5
    return reals.view(precision.dtype)


def window(buffer: Array, matrix: Matrix) -> Array:
    """The elements of a flat buffer that a view covers, without a copy."""
    strides = [stride * buffer.itemsize for stride in matrix.strides]
    return as_strided(buffer[matrix.offset :], (matrix.rows, matrix.columns), strides)


def touched(matrix: Matrix) -> Array:
    """Which elements of a view a routine may read or write."""
    if not matrix.triangle:
        return np.ones((matrix.rows, matrix.columns), bool)
    lower = np.tri(matrix.rows, k=-matrix.unit_diagonal, dtype=bool)
    return lower if matrix.triangle == "L" else lower.T


def widen(values: Array) -> Array:
    """In double precision. What is so already is not copied."""
    return values.astype(np.complex128 if values.dtype.kind == "c" else np.float64, copy=False)


def meaning(buffer: Array, matrix: Matrix) -> Array:
    """The matrix that a view stands for, with zeros outside its triangle."""
    values = widen(np.where(touched(matrix), window(buffer, matrix), 0))
    if matrix.triangle and matrix.unit_diagonal:
        np.fill_diagonal(values, 1)
    return values.conj() if matrix.conjugated else values


class Expectation:
    """What one call must leave in its output buffer."""

    def __init__(self, call: Call, buffers: Sequence[Array], alpha: complex, beta: complex) -> None:
        before, self._written = buffers[call.c.slot], touched(call.c)
        self._places = window(np.arange(len(before)), call.c)[self._written]
        self._outside = np.delete(np.arange(len(before)), self._places)
        self._outside_bytes = before[self._outside].tobytes()

        a, b, old = (meaning(buffers[matrix.slot], matrix) for matrix in (call.a, call.b, call.c))
        self._triangle = a if call.routine == "trsm" else None
        if call.routine == "trsm":
            expected, gauge = alpha * b, abs(a) @ abs(np.linalg.solve(a, alpha * b))
        else:
            a, b = _factors(call.routine, a, b)
            expected, gauge = alpha * (a @ b), abs(alpha) * (abs(a) @ abs(b))
            if beta:
                expected, gauge = expected + beta * old, gauge + abs(beta * old)
        limits = np.finfo(before.dtype)
        self._expected = expected[self._written]
        self._rounding = gauge[self._written] * float(limits.eps) + float(limits.tiny)

    def error_ratio(self, after: Array) -> float:
        """The worst error, in units of the rounding that its terms allow; for TRSM, the backward error.

        It is infinite for a NaN, or for a write outside the output.
        """
        if after[self._outside].tobytes() != self._outside_bytes:
            return np.inf
        found = after[self._places]
        if self._triangle is not None:
            found = (self._triangle @ found.reshape(self._written.shape)).ravel()
        worst = float((abs(found - self._expected) / self._rounding).max())
        return np.inf if np.isnan(worst) else worst


def _factors(routine: str, a: Array, b: Array) -> tuple[Array, Array]:
    """The two matrices whose plain product the routine takes."""
    match routine:
        case "symv":
            return a + (a.T - np.diag(a.diagonal())), b
        case "syrk":
            return a, a.T
        case "syr2k":
            return np.hstack([a, b]), np.vstack([b.T, a.T])
    return a, b
