"""BLAS on OpenCL, with the kernels that `tuitune` found fastest. This module is public.

Operands are float32, float64, complex64 or complex128, all alike, in C or Fortran order or views
of either. `gemm` also takes float16 and ml_dtypes' bfloat16. A given output is updated in place,
and every function returns its result. `out` is another name for `c` and `y`.

`pyopencl.array.Array` operands stay on the device, and the call does not block: it waits on, and
adds to, their `events`. NumPy operands are copied there and back, on `queue`'s device, else on
the one that TUITUNE_DEVICE names, else on the best.

op(A) is A, its transpose or its conjugate transpose, for `trans` "N" or False, "T" or True, and "C".
"""

from typing import Any, TypeVar, cast

from tuitune.kernels.model.call import Options
from tuitune.library.device_calls import DatabaseWarning, reload
from tuitune.library.dispatch import dispatch
from tuitune.library.vector_calls import AXPY, DOT, NRM2, SCAL, dispatch_vectors

__all__ = [
    "DatabaseWarning",
    "axpy",
    "dot",
    "gemm",
    "gemv",
    "hemm",
    "hemv",
    "her2k",
    "herk",
    "nrm2",
    "reload",
    "scal",
    "symm",
    "symv",
    "syr2k",
    "syrk",
    "trmm",
    "trmv",
    "trsm",
    "trsv",
]

Array = TypeVar("Array")  # numpy.ndarray or pyopencl.array.Array
Trans = str | bool


def gemm(
    a: Array,
    b: Array,
    c: Array | None = None,
    *,
    alpha: complex = 1,
    beta: complex = 0,
    trans_a: Trans = "N",
    trans_b: Trans = "N",
    out: Array | None = None,
    queue: Any = None,
) -> Array:
    """C = alpha op(A) op(B) + beta C. Axes before the last two are a stack, broadcast as in numpy.matmul."""
    c = c if out is None else _only(out, c, "c")
    return dispatch(Options("gemm", trans_a, trans_b), a, b, c, alpha, beta, queue)


def symm(
    a: Array,
    b: Array,
    c: Array | None = None,
    *,
    alpha: complex = 1,
    beta: complex = 0,
    side: str = "L",
    lower: bool = True,
    out: Array | None = None,
    queue: Any = None,
) -> Array:
    """C = alpha A B + beta C, or with side "R" alpha B A + beta C.

    It reads one triangle of a symmetric (not Hermitian) A.
    """
    c = c if out is None else _only(out, c, "c")
    return dispatch(Options("symm", lower=lower, side=side), a, b, c, alpha, beta, queue)


def hemm(
    a: Array,
    b: Array,
    c: Array | None = None,
    *,
    alpha: complex = 1,
    beta: complex = 0,
    side: str = "L",
    lower: bool = True,
    out: Array | None = None,
    queue: Any = None,
) -> Array:
    """C = alpha A B + beta C, or with side "R" alpha B A + beta C.

    It reads one triangle of a Hermitian A.
    """
    c = c if out is None else _only(out, c, "c")
    return dispatch(Options("hemm", lower=lower, side=side), a, b, c, alpha, beta, queue)


def syrk(
    a: Array,
    c: Array | None = None,
    *,
    alpha: complex = 1,
    beta: complex = 0,
    lower: bool = True,
    trans: Trans = "N",
    out: Array | None = None,
    queue: Any = None,
) -> Array:
    """One triangle of C = alpha op(A) op(A)' + beta C. In a new C, the other is zero."""
    c = c if out is None else _only(out, c, "c")
    return dispatch(Options("syrk", trans, trans, lower), a, a, c, alpha, beta, queue)


def syr2k(
    a: Array,
    b: Array,
    c: Array | None = None,
    *,
    alpha: complex = 1,
    beta: complex = 0,
    lower: bool = True,
    trans: Trans = "N",
    out: Array | None = None,
    queue: Any = None,
) -> Array:
    """One triangle of C = alpha (op(A) op(B)' + op(B) op(A)') + beta C. In a new C, the other is zero."""
    c = c if out is None else _only(out, c, "c")
    return dispatch(Options("syr2k", trans, trans, lower), a, b, c, alpha, beta, queue)


def herk(
    a: Array,
    c: Array | None = None,
    *,
    alpha: float = 1,
    beta: float = 0,
    lower: bool = True,
    trans: Trans = "N",
    out: Array | None = None,
    queue: Any = None,
) -> Array:
    """One triangle of the Hermitian C = alpha op(A) op(A)^H + beta C. `trans` is "N", or "C" or True."""
    c = c if out is None else _only(out, c, "c")
    return dispatch(Options("herk", trans, trans, lower), a, a, c, alpha, beta, queue)


def her2k(
    a: Array,
    b: Array,
    c: Array | None = None,
    *,
    alpha: complex = 1,
    beta: float = 0,
    lower: bool = True,
    trans: Trans = "N",
    out: Array | None = None,
    queue: Any = None,
) -> Array:
    """As `herk`, for C = alpha op(A) op(B)^H + conj(alpha) op(B) op(A)^H + beta C."""
    c = c if out is None else _only(out, c, "c")
    return dispatch(Options("her2k", trans, trans, lower), a, b, c, alpha, beta, queue)


def trmm(
    a: Array,
    b: Array,
    *,
    alpha: complex = 1,
    side: str = "L",
    lower: bool = True,
    trans: Trans = "N",
    unit_diag: bool = False,
    overwrite_b: bool = False,
    out: Array | None = None,
    queue: Any = None,
) -> Array:
    """alpha op(A) B, or alpha B op(A) with side "R", for a triangular A.

    The result goes to `out`, to B with `overwrite_b`, or else to a new array.
    """
    options = Options("trmm", trans, "N", lower, side, unit_diag)
    return dispatch(options, a, b, _only(out, b, "overwrite_b") if overwrite_b else out, alpha, 0, queue)


def trsm(
    a: Array,
    b: Array,
    *,
    alpha: complex = 1,
    side: str = "L",
    lower: bool = True,
    trans: Trans = "N",
    unit_diag: bool = False,
    overwrite_b: bool = False,
    out: Array | None = None,
    queue: Any = None,
) -> Array:
    """The X of op(A) X = alpha B, or of X op(A) = alpha B with side "R", for a triangular A.

    The result goes to `out`, to B with `overwrite_b`, or else to a new array.
    """
    options = Options("trsm", trans, "N", lower, side, unit_diag)
    return dispatch(options, a, b, _only(out, b, "overwrite_b") if overwrite_b else out, alpha, 0, queue)


def gemv(
    a: Array,
    x: Array,
    y: Array | None = None,
    *,
    alpha: complex = 1,
    beta: complex = 0,
    trans: Trans = "N",
    out: Array | None = None,
    queue: Any = None,
) -> Array:
    """y = alpha op(A) x + beta y."""
    y = y if out is None else _only(out, y, "y")
    return dispatch(Options("gemv", trans), a, x, y, alpha, beta, queue)


def symv(
    a: Array,
    x: Array,
    y: Array | None = None,
    *,
    alpha: complex = 1,
    beta: complex = 0,
    lower: bool = True,
    out: Array | None = None,
    queue: Any = None,
) -> Array:
    """y = alpha A x + beta y, for a symmetric (not Hermitian) A of which one triangle is read."""
    y = y if out is None else _only(out, y, "y")
    return dispatch(Options("symv", lower=lower), a, x, y, alpha, beta, queue)


def hemv(
    a: Array,
    x: Array,
    y: Array | None = None,
    *,
    alpha: complex = 1,
    beta: complex = 0,
    lower: bool = True,
    out: Array | None = None,
    queue: Any = None,
) -> Array:
    """y = alpha A x + beta y, for a Hermitian A of which one triangle is read."""
    y = y if out is None else _only(out, y, "y")
    return dispatch(Options("hemv", lower=lower), a, x, y, alpha, beta, queue)


def trmv(
    a: Array,
    x: Array,
    *,
    lower: bool = True,
    trans: Trans = "N",
    unit_diag: bool = False,
    overwrite_x: bool = False,
    out: Array | None = None,
    queue: Any = None,
) -> Array:
    """op(A) x, for a triangular A.

    The result goes to `out`, to x with `overwrite_x`, or else to a new array.
    """
    options = Options("trmv", trans, "N", lower, "L", unit_diag)
    return dispatch(options, a, x, _only(out, x, "overwrite_x") if overwrite_x else out, 1, 0, queue)


def trsv(
    a: Array,
    x: Array,
    *,
    lower: bool = True,
    trans: Trans = "N",
    unit_diag: bool = False,
    overwrite_x: bool = False,
    out: Array | None = None,
    queue: Any = None,
) -> Array:
    """The y of op(A) y = x, for a triangular A.

    The result goes to `out`, to x with `overwrite_x`, or else to a new array.
    """
    options = Options("trsv", trans, "N", lower, "L", unit_diag)
    return dispatch(options, a, x, _only(out, x, "overwrite_x") if overwrite_x else out, 1, 0, queue)


def dot(x: Array, y: Array, *, conjugate: bool = False, out: Array | None = None, queue: Any = None) -> Any:
    """The sum of x y, or of conj(x) y: a NumPy scalar or, for device arrays, a device array of shape ()."""
    return dispatch_vectors(
        DOT if conjugate is False else DOT._replace(conjugate=conjugate), x, y, out, 1, queue
    )


def nrm2(x: Array, *, out: Array | None = None, queue: Any = None) -> Any:
    """The Euclidean norm, which is real, returned as by `dot`. No square overflows or underflows."""
    return dispatch_vectors(NRM2, x, x, out, 1, queue)


def axpy(
    x: Array, y: Array, *, alpha: complex | Array = 1, out: Array | None = None, queue: Any = None
) -> Array:
    """alpha x + y, into y or else into `out`, which may be x. alpha may be a device array of shape ()."""
    return cast(Array, dispatch_vectors(AXPY, x, y, y if out is None else out, alpha, queue))


def scal(x: Array, *, alpha: complex | Array, out: Array | None = None, queue: Any = None) -> Array:
    """alpha x, into x or else into `out`. alpha may be a device array of shape ()."""
    return cast(Array, dispatch_vectors(SCAL, x, x, x if out is None else out, alpha, queue))


def _only(out: Array | None, other: Array | None, name: str) -> Array | None:
    """The output, if two arguments do not disagree on it."""
    if out is not None and other is not None and out is not other:
        raise ValueError(f"out and {name} name two places for the result; pass only one")
    return other if out is None else out
