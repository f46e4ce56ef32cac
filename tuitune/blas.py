"""BLAS on OpenCL, with the kernels that `tuitune` found fastest. This module is public.

Operands are float32, float64, complex64 or complex128, all alike, in C or Fortran order or views
of either. A given output is updated in place, and every function returns its result.

`pyopencl.array.Array` operands stay on the device, and the call does not block: it waits on, and
adds to, their `events`. NumPy operands are copied there and back, on `queue`'s device, else on
the one that TUITUNE_DEVICE names, else on the best.

op(A) is A, its transpose or its conjugate transpose, for `trans` "N", "T" or "C".
"""

from typing import Any, TypeVar

from tuitune.kernels.model.call import Options
from tuitune.library.device_calls import DatabaseWarning, reload
from tuitune.library.dispatch import dispatch

__all__ = ["DatabaseWarning", "gemm", "gemv", "reload", "symv", "syr2k", "syrk", "trmm", "trsm"]

Array = TypeVar("Array")  # numpy.ndarray or pyopencl.array.Array


def gemm(
    a: Array,
    b: Array,
    c: Array | None = None,
    *,
    alpha: complex = 1,
    beta: complex = 0,
    trans_a: str = "N",
    trans_b: str = "N",
    queue: Any = None,
) -> Array:
    """C = alpha op(A) op(B) + beta C."""
    return dispatch(Options("gemm", trans_a, trans_b), a, b, c, alpha, beta, queue)


def gemv(
    a: Array,
    x: Array,
    y: Array | None = None,
    *,
    alpha: complex = 1,
    beta: complex = 0,
    trans: str = "N",
    queue: Any = None,
) -> Array:
    """y = alpha op(A) x + beta y."""
    return dispatch(Options("gemv", trans), a, x, y, alpha, beta, queue)


def symv(
    a: Array,
    x: Array,
    y: Array | None = None,
    *,
    alpha: complex = 1,
    beta: complex = 0,
    lower: bool = True,
    queue: Any = None,
) -> Array:
    """y = alpha A x + beta y, for a symmetric (not Hermitian) A of which one triangle is read."""
    return dispatch(Options("symv", lower=lower), a, x, y, alpha, beta, queue)


def syrk(
    a: Array,
    c: Array | None = None,
    *,
    alpha: complex = 1,
    beta: complex = 0,
    lower: bool = True,
    trans: str = "N",
    queue: Any = None,
) -> Array:
    """One triangle of C = alpha op(A) op(A)' + beta C. In a new C, the other is zero."""
    return dispatch(Options("syrk", trans, trans, lower), a, a, c, alpha, beta, queue)


def syr2k(
    a: Array,
    b: Array,
    c: Array | None = None,
    *,
    alpha: complex = 1,
    beta: complex = 0,
    lower: bool = True,
    trans: str = "N",
    queue: Any = None,
) -> Array:
    """One triangle of C = alpha (op(A) op(B)' + op(B) op(A)') + beta C. In a new C, the other is zero."""
    return dispatch(Options("syr2k", trans, trans, lower), a, b, c, alpha, beta, queue)


def trmm(
    a: Array,
    b: Array,
    *,
    alpha: complex = 1,
    side: str = "L",
    lower: bool = True,
    trans: str = "N",
    unit_diag: bool = False,
    overwrite_b: bool = False,
    out: Array | None = None,
    queue: Any = None,
) -> Array:
    """alpha op(A) B, or alpha B op(A) with side "R", for a triangular A.

    The result goes to `out`, to B with `overwrite_b`, or else to a new array.
    """
    options = Options("trmm", trans, "N", lower, side, unit_diag)
    return dispatch(options, a, b, _destination(b, overwrite_b, out), alpha, 0, queue)


def trsm(
    a: Array,
    b: Array,
    *,
    alpha: complex = 1,
    side: str = "L",
    lower: bool = True,
    trans: str = "N",
    unit_diag: bool = False,
    overwrite_b: bool = False,
    out: Array | None = None,
    queue: Any = None,
) -> Array:
    """The X of op(A) X = alpha B, or of X op(A) = alpha B with side "R", for a triangular A.

    The result goes to `out`, to B with `overwrite_b`, or else to a new array.
    """
    options = Options("trsm", trans, "N", lower, side, unit_diag)
    return dispatch(options, a, b, _destination(b, overwrite_b, out), alpha, 0, queue)


def _destination(b: Array, overwrite_b: bool, out: Array | None) -> Array | None:
    if overwrite_b and out is not None and out is not b:
        raise ValueError("out and overwrite_b name two places for the result; pass only one")
    return b if overwrite_b else out
