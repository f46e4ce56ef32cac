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


def error_ratio(call: Call, before: Sequence[Array], after: Array, alpha: complex, beta: complex) -> float:
    """The worst error in the output buffer, in units of the rounding that its terms allow.

    For TRSM it is the backward error. It is infinite for a NaN, or a write outside the output.
    """
    untouched = np.ones(len(after), bool)
    window(untouched, call.c)[...] = ~touched(call.c)
    if after[untouched].tobytes() != before[call.c.slot][untouched].tobytes():
        return np.inf

    a, b, old = (meaning(before[matrix.slot], matrix) for matrix in (call.a, call.b, call.c))
    new = meaning(after, call.c)
    if call.routine == "trsm":
        b, new, alpha = new, alpha * b, 1
    elif call.routine == "symv":
        a += a.T - np.diag(a.diagonal())
    elif call.routine == "syrk":
        b = a.T
    elif call.routine == "syr2k":
        a, b = np.hstack([a, b]), np.vstack([b.T, a.T])
    expected, gauge = alpha * (a @ b), abs(alpha) * (abs(a) @ abs(b))
    if beta and call.routine not in ("trmm", "trsm"):
        expected, gauge = expected + beta * old, gauge + abs(beta * old)
    limits = np.finfo(after.dtype)
    ratios = abs(new - expected) / (gauge * float(limits.eps) + float(limits.tiny))
    worst = float(ratios[touched(call.c)].max())
    return np.inf if np.isnan(worst) else worst
