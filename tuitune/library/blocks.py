"""Splits a call on NumPy operands that the device cannot hold into smaller calls."""

from collections.abc import Iterator
from typing import NamedTuple

from tuitune.engine.checking.definitions import Array
from tuitune.kernels.model.call import Options
from tuitune.kernels.model.routines import Operation

_ALL = slice(None)


class HostCall(NamedTuple):
    """The operands are views, so a smaller call updates its part of the caller's output."""

    options: Options
    a: Array
    b: Array
    c: Array
    alpha: complex
    beta: complex = 0

    def op_a(self, rows: slice, columns: slice) -> Array:
        """The part of A that is this block of op(A)."""
        return self.a[rows, columns] if self.options.trans_a == "N" else self.a[columns, rows]

    def op_b(self, rows: slice, columns: slice) -> Array:
        return self.b[rows, columns] if self.options.trans_b == "N" else self.b[columns, rows]


def split(call: HostCall) -> Iterator[HostCall]:
    """Calls that, made in order, do the same. A triangular routine must be in place."""
    return _SPLITTERS[call.options.routine](call)


def _halves(length: int) -> tuple[slice, slice]:
    return slice(length // 2), slice(length // 2, None)


def _parts_of_sum(call: HostCall, length: int) -> Iterator[tuple[slice, complex]]:
    """Each half with its beta: the second adds to what the first has left."""
    return zip(_halves(length), (call.beta, 1), strict=True)


def _split_stack(call: HostCall) -> Iterator[HostCall]:
    """Along the first axis, which an operand may lack or repeat along."""
    for part in _halves(len(call.c)) if len(call.c) > 1 else [0]:
        a, b = (
            one if one.ndim < call.c.ndim or len(one) < len(call.c) else one[part] for one in (call.a, call.b)
        )
        yield call._replace(a=a, b=b, c=call.c[part])


def _split_gemm(call: HostCall) -> Iterator[HostCall]:
    if call.c.ndim > 2:
        yield from _split_stack(call)
        return
    (m, n), k = call.c.shape, call.a.shape[call.options.trans_a == "N"]
    if call.c.itemsize == 2 and m * n > 1:
        k = 0  # half a sum would be rounded to 16 bits
    if m >= max(n, k):
        yield from (call._replace(a=call.op_a(rows, _ALL), c=call.c[rows]) for rows in _halves(m))
    elif n >= k:
        yield from (call._replace(b=call.op_b(_ALL, columns), c=call.c[:, columns]) for columns in _halves(n))
    else:
        for part, beta in _parts_of_sum(call, k):
            yield call._replace(a=call.op_a(_ALL, part), b=call.op_b(part, _ALL), beta=beta)


def _split_gemv(call: HostCall) -> Iterator[HostCall]:
    if len(call.c) >= len(call.b):
        yield from (call._replace(a=call.op_a(rows, _ALL), c=call.c[rows]) for rows in _halves(len(call.c)))
    else:
        for part, beta in _parts_of_sum(call, len(call.b)):
            yield call._replace(a=call.op_a(_ALL, part), b=call.b[part], beta=beta)


def _mirror(call: HostCall) -> str:
    """The `trans` that turns a block of a symmetric or Hermitian matrix into its mirror image."""
    return "C" if call.options.definition.real_name else "T"


def _split_symmetric(call: HostCall) -> Iterator[HostCall]:
    options, b, c, left = call.options, call.b, call.c, call.options.side == "L"
    if c.size > call.a.size:
        for half in _halves(c.shape[left]):
            yield call._replace(b=_across(b, half, not left), c=_across(c, half, not left))
        return
    halves = _halves(len(call.a))
    for half in halves:
        yield call._replace(a=call.a[half, half], b=_across(b, half, left), c=_across(c, half, left))
    rows, columns = halves[::-1] if options.lower else halves
    block, general = call.a[rows, columns], "gemv" if c.ndim == 1 else "gemm"
    for trans, one, other in (("N", rows, columns), (_mirror(call), columns, rows)):
        if left:
            yield HostCall(Options(general, trans), block, b[other], c[one], call.alpha, 1)
        else:
            yield HostCall(Options(general, "N", trans), b[:, one], block, c[:, other], call.alpha, 1)


def _across(matrix: Array, part: slice, by_rows: bool) -> Array:
    return matrix[part] if by_rows else matrix[:, part]


def _split_rank_update(call: HostCall) -> Iterator[HostCall]:
    options = call.options
    n, k = len(call.c), call.a.shape[options.trans_a == "N"]
    if k > n:
        for part, beta in _parts_of_sum(call, k):
            yield call._replace(a=call.op_a(_ALL, part), b=call.op_b(_ALL, part), beta=beta)
        return
    halves = _halves(n)
    for half in halves:
        yield call._replace(a=call.op_a(half, _ALL), b=call.op_b(half, _ALL), c=call.c[half, half])
    rows, columns = halves[::-1] if options.lower else halves
    mirror, block = _mirror(call), call.c[rows, columns]
    gemm = Options("gemm", *(("N", mirror) if options.trans_a == "N" else (mirror, "N")))
    yield HostCall(gemm, call.op_a(rows, _ALL), call.op_b(columns, _ALL), block, call.alpha, call.beta)
    if not options.definition.has_one_input:
        alpha = call.alpha.conjugate() if mirror == "C" else call.alpha
        yield HostCall(gemm, call.op_b(rows, _ALL), call.op_a(columns, _ALL), block, alpha, 1)


def _split_triangular(call: HostCall) -> Iterator[HostCall]:
    options, x, left = call.options, call.c, call.options.side == "L"
    if x.size > call.a.size:
        for systems in _halves(x.shape[left]):
            part = _across(x, systems, not left)
            yield call._replace(b=part, c=part)
        return

    def unknowns(half: slice) -> Array:
        return _across(x, half, left)

    def on_diagonal(half: slice, alpha: complex) -> HostCall:
        part = unknowns(half)
        return HostCall(options, call.a[half, half], part, part, alpha)

    # The second half of the result depends on both halves of B, and the first on its own only.
    forwards = (options.lower == (options.trans_a == "N")) == left
    first, second = _halves(len(call.a))[:: 1 if forwards else -1]
    if left:
        general = "gemv" if x.ndim == 1 else "gemm"
        coupling = Options(general, options.trans_a, "N"), call.op_a(second, first), unknowns(first)
    else:
        coupling = Options("gemm", "N", options.trans_a), unknowns(first), call.op_a(first, second)
    if options.definition.operation is Operation.SOLVE:
        yield on_diagonal(first, call.alpha)
        yield HostCall(*coupling, unknowns(second), -1, call.alpha)
        yield on_diagonal(second, 1)
    else:
        yield on_diagonal(second, call.alpha)
        yield HostCall(*coupling, unknowns(second), call.alpha, 1)
        yield on_diagonal(first, call.alpha)


_SPLITTERS = {
    "gemv": _split_gemv,
    "gemm": _split_gemm,
    **dict.fromkeys(("symv", "hemv", "symm", "hemm"), _split_symmetric),
    **dict.fromkeys(("trmm", "trsm", "trmv", "trsv"), _split_triangular),
    **dict.fromkeys(("syrk", "syr2k", "herk", "her2k"), _split_rank_update),
}
