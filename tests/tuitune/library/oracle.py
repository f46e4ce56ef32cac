"""BLAS from its definitions, in NumPy, with none of the product's code."""

from itertools import product

import numpy as np
import pyopencl.array

from tuitune import blas

DTYPES = {"s": np.float32, "d": np.float64, "c": np.complex64, "z": np.complex128}
TRIANGULAR = ("trmm", "trsm")


def all_options(routine, precision):
    choices = {
        "gemm": {"trans_a": "NTC", "trans_b": "NTC"},
        "gemv": {"trans": "NTC"},
        "symv": {"lower": (True, False)},
        "syrk": {"lower": (True, False), "trans": "NT" if precision in "cz" else "NTC"},
        "trmm": {"side": "LR", "lower": (True, False), "trans": "NTC", "unit_diag": (False, True)},
    }[{"syr2k": "syrk", "trsm": "trmm"}.get(routine, routine)]
    return [dict(zip(choices, values, strict=True)) for values in product(*choices.values())]


def op(x, trans):
    return x if trans == "N" else x.T if trans == "T" else x.conj().T


def triangle(n, lower, strict=False):
    mask = np.tri(n, k=-strict, dtype=bool)
    return mask if lower else mask.T


def random(rng, shape, dtype):
    values = rng.uniform(-0.5, 0.5, shape) + 1j * rng.uniform(-0.5, 0.5, shape)
    return (values if np.dtype(dtype).kind == "c" else values.real).astype(dtype)


class Example:
    """One call. Whatever the routine must not read holds NaN."""

    def __init__(self, rng, routine, precision, sizes, options, alpha, beta):
        self.routine, self.options, self.dtype = routine, options, DTYPES[precision]
        self.alpha, self.beta = self.dtype(alpha), self.dtype(0 if routine in TRIANGULAR else beta)
        m, n, k = sizes
        trans, lower = options.get("trans_a", options.get("trans", "N")), options.get("lower")
        order = n if options.get("side") == "R" else m
        shapes = {
            "gemm": ((m, k), (k, n), (m, n)),
            "gemv": ((m, n), (n,), (m,)),
            "symv": ((m, m), (m,), (m,)),
            "syrk": ((m, n), (m, n), (m, m)),
            "trmm": ((order, order), (m, n), (m, n)),
        }[{"syr2k": "syrk", "trsm": "trmm"}.get(routine, routine)]
        a, b, c = (random(rng, shape, self.dtype) for shape in shapes)
        if routine == "trsm":
            a = (a / max(1, order) ** 0.5 + np.eye(order)).astype(self.dtype)
        self.written = triangle(m, lower) if routine.startswith("syr") else np.ones(c.shape, bool)
        trans_b = trans if routine.startswith("syr") else options.get("trans_b", "N")
        self.a, self.b = op(a, trans).copy(), op(b, trans_b).copy()
        self.c = np.where(self.written & (self.beta != 0), c, np.nan).astype(self.dtype)

        if lower is not None and not routine.startswith("syr"):
            unit = options.get("unit_diag", False)
            stored = np.where(triangle(len(a), lower, unit), self.a, 0)
            self.a[~triangle(len(a), lower, unit)] = np.nan
            a = (
                stored + stored.T - np.diag(stored.diagonal())
                if routine == "symv"
                else op(stored + unit * np.eye(len(a)), trans)
            )
        self._meant = [x.astype(np.clongdouble if x.size < 3000 else np.complex128) for x in (a, b, c)]
        if alpha == 0:
            self.a[...] = self.b[...] = np.nan

    def __repr__(self):
        return f"{self.routine} {self.a.shape} {self.b.shape} {self.options} {self.alpha} {self.beta}"

    def run(self, a, b, c, **more):
        function, options = getattr(blas, self.routine), self.options | more | {"alpha": self.alpha}
        if self.routine in TRIANGULAR:
            return function(a, b, **options, **({"overwrite_b": True} if c is b else {"out": c}))
        return function(*((a, c) if self.routine == "syrk" else (a, b, c)), beta=self.beta, **options)

    def error_ratio(self, result):
        """As in the reference BLAS test programs. TRSM's result is multiplied back."""
        a, b, c = self._meant
        alpha, beta = complex(self.alpha), complex(self.beta)
        if self.routine == "trsm":
            b, result, alpha = result.astype(b.dtype), alpha * b, 1
        if self.routine.startswith("syr"):
            a, b = (a, a.T) if self.routine == "syrk" else (np.hstack([a, b]), np.hstack([b, a]).T)
        if self.options.get("side") == "R":
            a, b = b, a
        error = abs(alpha * (a @ b) + beta * c - result)
        gauge = abs(alpha) * (abs(a) @ abs(b)) + abs(beta * c)
        ratios = error / np.maximum(gauge * np.finfo(self.dtype).eps, 1e-300)
        return float(ratios[self.written].max(initial=0))


class Embedded:
    """An operand as a view into a larger device array that is otherwise NaN."""

    def __init__(self, rng, queue, pool, values):
        padding, start = rng.choice([0, 1, 4]), rng.choice([0, 1, 4])
        if values.ndim == 1:
            step = int(rng.choice([1, 1, 2, -1, -3]))
            self.host = np.full(2 * start + len(values) * abs(step) + 1, np.nan, values.dtype)
            strides, self.offset = (step,), start + max(0, -step) * max(0, len(values) - 1)
        else:
            fortran = rng.integers(2)
            lines, length = values.shape[::-1] if fortran else values.shape
            self.host = np.full(2 * start + lines * (length + padding) + 1, np.nan, values.dtype)
            strides, self.offset = (length + padding, 1)[:: -1 if fortran else 1], start
        self.shape, self.strides = values.shape, tuple(int(s) * values.itemsize for s in strides)
        self.view(self.host)[...] = values
        self.whole = pyopencl.array.to_device(queue, self.host, allocator=pool, async_=True)
        self.array = pyopencl.array.Array(
            queue,
            self.shape,
            values.dtype,
            strides=self.strides,
            data=self.whole.base_data,
            offset=int(self.offset) * values.itemsize,
        )

    def view(self, host):
        return np.lib.stride_tricks.as_strided(host[self.offset :], self.shape, self.strides)

    def result(self, written):
        """The view's values, once all that was not to be written is seen to be unchanged."""
        after = self.whole.get()
        result = self.view(after).copy()
        self.view(after)[written] = self.view(self.host)[written]
        assert after.tobytes() == self.host.tobytes()
        return result
