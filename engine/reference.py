"""What a call must compute, worked out on the host in double precision."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from tuitune.kernels.call import Call, Matrix
from tuitune.kernels.precision import Precision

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
    return values.astype(np.complex128 if values.dtype.kind == "c" else np.float64)


def meaning(buffer: Array, matrix: Matrix) -> Array:
    """The matrix that a view stands for, with zeros outside its triangle."""
    values = widen(np.where(touched(matrix), window(buffer, matrix), 0))
    if matrix.triangle and matrix.unit_diagonal:
        np.fill_diagonal(values, 1)
    return values.conj() if matrix.conjugated else values


class Expectation:
    """What one call must leave in its output buffer."""

    def __init__(self, call: Call, buffers: Sequence[Array], alpha: complex, beta: complex) -> None:
        self._call, before = call, buffers[call.c.slot]
        self._latest = b"", 0.0
        self._outside = np.ones(len(before), bool)
        window(self._outside, call.c)[...] = ~touched(call.c)
        self._outside_bytes = before[self._outside].tobytes()

        a, b, old = (meaning(buffers[matrix.slot], matrix) for matrix in (call.a, call.b, call.c))
        if call.routine == "trsm":
            self._triangle, self._expected = a, alpha * b
            return
        if call.routine == "symv":
            a += a.T - np.diag(a.diagonal())
        elif call.routine == "syrk":
            b = a.T
        elif call.routine == "syr2k":
            a, b = np.hstack([a, b]), np.vstack([b.T, a.T])
        self._expected, self._gauge = alpha * (a @ b), abs(alpha) * (abs(a) @ abs(b))
        if beta:
            self._expected, self._gauge = self._expected + beta * old, self._gauge + abs(beta * old)

    def error_ratio(self, after: Array) -> float:
        """The worst error, in units of the rounding that its terms allow; for TRSM, the backward error.

        It is infinite for a NaN, or for a write outside the output.
        """
        # Variants that add in the same order give the same bits, and a search tries many in a row.
        if (raw := after.tobytes()) != self._latest[0]:
            self._latest = raw, self._error_ratio(after)
        return self._latest[1]

    def _error_ratio(self, after: Array) -> float:
        if after[self._outside].tobytes() != self._outside_bytes:
            return np.inf
        found = meaning(after, self._call.c)
        if self._call.routine == "trsm":
            found, gauge = self._triangle @ found, abs(self._triangle) @ abs(found)
        else:
            gauge = self._gauge
        limits = np.finfo(after.dtype)
        ratios = abs(found - self._expected) / (gauge * float(limits.eps) + float(limits.tiny))
        worst = float(ratios[touched(self._call.c)].max())
        return np.inf if np.isnan(worst) else worst
