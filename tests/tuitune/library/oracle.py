"""BLAS from its definitions, in NumPy, with none of the product's code."""

from itertools import product

import ml_dtypes
import numpy as np
import pyopencl.array

from tuitune import blas

DTYPES = {"s": np.float32, "d": np.float64, "c": np.complex64, "z": np.complex128}
NARROW_DTYPES = {"h": np.float16, "b": ml_dtypes.bfloat16}
# Each routine, with the one that has the same operands and options.
KINDS = {
    "gemv": "gemv",
    "gemm": "gemm",
    **dict.fromkeys(("symv", "hemv"), "symv"),
    **dict.fromkeys(("symm", "hemm"), "symm"),
    **dict.fromkeys(("trmv", "trsv"), "trmv"),
    **dict.fromkeys(("trmm", "trsm"), "trmm"),
    **dict.fromkeys(("syrk", "syr2k", "herk", "her2k"), "syrk"),
}
TRIANGULAR, SOLVES = ("trmm", "trsm", "trmv", "trsv"), ("trsm", "trsv")
HERMITIAN = ("hemv", "hemm", "herk", "her2k")


def all_options(routine, precision):
    lower, unit = {"lower": (True, False)}, {"unit_diag": (False, True)}
    choices = {
        "gemm": {"trans_a": "NTC", "trans_b": "NTC"},
        "gemv": {"trans": "NTC"},
        "symv": lower,
        "symm": {"side": "LR", **lower},
        "syrk": {**lower, "trans": "NTC" if precision in "sd" else "NC" if routine in HERMITIAN else "NT"},
        "trmv": {**lower, "trans": "NTC", **unit},
        "trmm": {"side": "LR", **lower, "trans": "NTC", **unit},
    }[KINDS[routine]]
    return [dict(zip(choices, values, strict=True)) for values in product(*choices.values())]


def op(x, trans):
    return x if trans == "N" else (x if trans == "T" else x.conj()).swapaxes(-1, -2)


def triangle(n, lower, strict=False):
    mask = np.tri(n, k=-strict, dtype=bool)
    return mask if lower else mask.T


def random(rng, shape, dtype):
    values = rng.uniform(-0.5, 0.5, shape) + 1j * rng.uniform(-0.5, 0.5, shape)
    return (values if np.dtype(dtype).kind == "c" else values.real).astype(dtype)


def drop_imaginary_diagonal(meant, stored):
    np.fill_diagonal(meant, meant.diagonal().real)
    if stored.dtype.kind == "c":
        np.fill_diagonal(stored.imag, np.nan)


class Example:
    """One call. Whatever the routine must not read holds NaN. `stacks` are the leading axes of A and B."""

    def __init__(self, rng, routine, precision, sizes, options, alpha, beta, stacks=((), ())):
        self.routine, self.options, self.kind = routine, options, KINDS[routine]
        self.dtype, self._summed = (DTYPES | NARROW_DTYPES)[precision], DTYPES.get(precision, np.float32)
        self._mirror = "C" if routine in HERMITIAN else "T"
        alpha = 1 if self.kind == "trmv" else np.real(alpha) if routine == "herk" else alpha
        beta = 0 if routine in TRIANGULAR else np.real(beta) if routine in ("herk", "her2k") else beta
        self.alpha, self.beta = self._summed(alpha), self._summed(beta)

        a, b, c = (random(rng, shape, self.dtype) for shape in self._shapes(*sizes, stacks))
        if routine in SOLVES:
            a = (a / max(1, len(a)) ** 0.5 + np.eye(len(a))).astype(self.dtype)
        trans, lower = options.get("trans_a", options.get("trans", "N")), options.get("lower")
        self.written = triangle(len(c), lower) if self.kind == "syrk" else np.ones(c.shape, bool)
        trans_b = trans if self.kind == "syrk" else options.get("trans_b", "N")
        self.a, self.b = op(a, trans).copy(), op(b, trans_b).copy()
        self.c = np.where(self.written & (self.beta != 0), c.astype(self._summed), np.nan).astype(self.dtype)

        if routine in HERMITIAN:
            drop_imaginary_diagonal(*((c, self.c) if self.kind == "syrk" else (a, self.a)))
        if lower is not None and self.kind != "syrk":
            unit = options.get("unit_diag", False)
            stored = np.where(triangle(len(a), lower, unit), op(a, trans), 0)
            self.a[~triangle(len(a), lower, unit)] = np.nan
            if routine in TRIANGULAR:
                a = op(stored + unit * np.eye(len(a)), trans)
            else:
                a = stored + op(stored - np.diag(stored.diagonal()), self._mirror)
        wide = np.clongdouble if precision in "dz" and max(a.size, b.size) < 3000 else np.complex128
        self._meant = [x.astype(self._summed).astype(wide) for x in (a, b, c)]
        if alpha == 0:
            self.a[...] = self.b[...] = np.nan

    def _shapes(self, m, n, k, stacks):
        order = n if self.options.get("side") == "R" else m
        return {
            "gemm": ((*stacks[0], m, k), (*stacks[1], k, n), (*np.broadcast_shapes(*stacks), m, n)),
            "gemv": ((m, n), (n,), (m,)),
            "syrk": ((m, n), (m, n), (m, m)),
            **dict.fromkeys(("symv", "trmv"), ((m, m), (m,), (m,))),
            **dict.fromkeys(("symm", "trmm"), ((order, order), (m, n), (m, n))),
        }[self.kind]

    def __repr__(self):
        return f"{self.routine} {self.a.shape} {self.b.shape} {self.options} {self.alpha} {self.beta}"

    def run(self, a, b, c, **more):
        function, options = getattr(blas, self.routine), self.options | more
        if self.kind == "trmv":
            return function(a, b, **options, **({"overwrite_x": True} if c is b else {"out": c}))
        options["alpha"] = self.alpha
        if self.kind == "trmm":
            return function(a, b, **options, **({"overwrite_b": True} if c is b else {"out": c}))
        return function(
            *((a, c) if self.routine in ("syrk", "herk") else (a, b, c)), beta=self.beta, **options
        )

    def error_ratio(self, result):
        """As in the reference BLAS test programs. A solution is multiplied back."""
        a, b, c = self._meant
        alpha, beta, result = complex(self.alpha), complex(self.beta), result.astype(self._summed)
        if self.routine in SOLVES:
            b, result, alpha = result.astype(b.dtype), alpha * b, 1
        if self.routine in ("syrk", "herk"):
            b = op(a, self._mirror)
        elif self.kind == "syrk":
            second = alpha.conjugate() if self.routine in HERMITIAN else alpha
            a, b, alpha = np.hstack([alpha * a, second * b]), op(np.hstack([b, a]), self._mirror), 1
        if self.routine in ("herk", "her2k") and result.diagonal().imag.any():
            return np.inf
        if self.options.get("side") == "R":
            a, b = b, a
        expected = alpha * (a @ b) + beta * c
        error = abs(expected - result)
        if self.dtype != self._summed:  # a sum is rounded once, to the nearest, as it is stored
            limits = ml_dtypes.finfo(self.dtype)
            error -= np.maximum(abs(expected) * float(limits.eps), float(limits.smallest_subnormal)) / 2
        gauge = abs(alpha) * (abs(a) @ abs(b)) + abs(beta * c)
        ratios = error / np.maximum(gauge * np.finfo(self._summed).eps, 1e-300)
        return float(ratios[self.written].max(initial=0))


class Embedded:
    """An operand as a view into a larger device array that is otherwise NaN."""

    def __init__(self, rng, queue, pool, values):
        self.shape, padding, start = values.shape, *rng.choice([0, 1, 4], 2).tolist()
        if values.ndim == 1:
            steps = [int(rng.choice([1, 1, 2, -1, -3]))]
            length = len(values) * abs(steps[0])
        else:
            # Rows or columns are contiguous. Other axes lie in any order, and a stack's may run backwards.
            contiguous = values.ndim - 1 - int(rng.integers(2))
            others = [axis for axis in rng.permutation(values.ndim) if axis != contiguous]
            steps, length = [1] * values.ndim, values.shape[contiguous] + padding
            for axis in others:
                steps[axis] = -length if axis < values.ndim - 2 and rng.integers(4) == 0 else length
                length *= values.shape[axis]
        self.host = np.full(2 * start + length + 1, np.nan, values.dtype)
        self.strides = tuple(step * values.itemsize for step in steps)
        backwards = (max(0, -step) * max(0, size - 1) for step, size in zip(steps, self.shape, strict=True))
        self.offset = start + sum(backwards)
        self.view(self.host)[...] = values
        self.whole = pyopencl.array.to_device(queue, self.host.view(np.uint8), allocator=pool, async_=True)
        self.array = pyopencl.array.Array(
            queue,
            self.shape,
            values.dtype,
            strides=self.strides,
            data=self.whole.base_data,
            offset=self.offset * values.itemsize,
        )
        self.array.events = self.whole.events

    def view(self, host):
        bits = host[self.offset :].view(f"V{host.itemsize}")  # as_strided would lose bfloat16
        return np.lib.stride_tricks.as_strided(bits, self.shape, self.strides).view(host.dtype)

    def result(self, written):
        """The view's values, once all that was not to be written is seen to be unchanged."""
        after = self.whole.get().view(self.host.dtype)
        result = self.view(after).copy()
        self.view(after)[written] = self.view(self.host)[written]
        assert after.tobytes() == self.host.tobytes()
        return result


def check_level_1(rng, queue, precision, length, alpha):
    """Each routine once, on strided views, with alpha on the host or on the device."""
    dtype = DTYPES[precision]
    values, alpha, eps = random(rng, (3, length), dtype), dtype(alpha), np.finfo(dtype).eps
    (wide_x, wide_y, _), every = values.astype(np.clongdouble), np.ones(length, bool)

    def embedded():
        return [Embedded(rng, queue, None, one) for one in values]

    x, y, _ = embedded()
    for conjugate in (False, True):
        expected = (wide_x.conj() if conjugate else wide_x) @ wide_y
        error = abs(blas.dot(x.array, y.array, conjugate=conjugate).get() - expected)
        assert error <= 4 * eps * (abs(wide_x) @ abs(wide_y)), ("dot", length)
    expected = np.sqrt(abs(wide_x) @ abs(wide_x))
    assert abs(blas.nrm2(x.array).get() - expected) <= 4 * eps * expected, ("nrm2", length)

    for adds, place in product((True, False), range(3)):
        x, y, _ = operands = embedded()
        factor = pyopencl.array.to_device(queue, np.array([0, alpha], dtype))[1] if rng.integers(2) else alpha
        out = operands[place]
        given = {"alpha": factor, "out": None if place == adds else out.array}
        assert (blas.axpy(x.array, y.array, **given) if adds else blas.scal(x.array, **given)) is out.array
        error = abs(out.result(every) - (alpha * wide_x + adds * wide_y))
        assert (error <= 4 * eps * (abs(alpha * wide_x) + adds * abs(wide_y))).all(), (adds, length, alpha)
        for other in {*operands} - {out}:
            other.result(~every)
