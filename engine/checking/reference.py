"""What a call must compute, worked out on the host in double precision."""

from collections.abc import Callable
from functools import reduce
from operator import add

import numpy as np

from tuitune.engine.checking.definitions import Array, Equation, Factor
from tuitune.engine.dtypes import dtype_of, limits_of
from tuitune.kernels.model.precision import Precision

# The reference BLAS test programs accept an error of this many units of rounding.
TOLERANCE = 16


def random_values(rng: np.random.Generator, count: int, precision: Precision) -> Array:
    """Uniform in -1/2 .. 1/2. With a mean of zero, rounding errors do not pile up in long sums."""
    reals = rng.random(count * precision.parts, np.float64 if precision.is_double else np.float32)
    reals -= 0.5
    dtype = dtype_of(precision)
    return reals.view(dtype) if precision.is_complex else reals.astype(dtype, copy=False)


def widen(values: Array) -> Array:
    """In double precision. What is so already is not copied."""
    return values.astype(np.complex128 if values.dtype.kind == "c" else np.float64, copy=False)


def meaning(factor: Factor) -> Array:
    """The whole matrix that a factor stands for, before any inversion."""
    values = np.where(factor.touched, widen(factor.stored), 0)
    if factor.triangle and factor.unit_diagonal:
        np.fill_diagonal(values, 1)
    if factor.hermitian:
        np.fill_diagonal(values, values.diagonal().real)
    if factor.symmetric:
        mirrored = values.T - np.diag(values.diagonal())
        values = values + (mirrored.conj() if factor.hermitian else mirrored)
    return values.conj() if factor.conjugated else values


class Expectation:
    """What one call must leave in its output buffer."""

    def __init__(
        self, equation: Equation, before: Array, places: Array, alpha: complex, beta: complex
    ) -> None:
        """`before` is that buffer as the call finds it, and `places` are the output's indices in it."""
        self._written = equation.output.touched
        self._places = places[self._written]
        self._real_places = places.diagonal() if equation.output.hermitian else np.arange(0)
        self._outside = np.delete(np.arange(len(before)), self._places)
        self._outside_bytes = before[self._outside].tobytes()

        left, right = equation.products[0]
        products = [(meaning(first), meaning(second)) for first, second in equation.products]
        a, b = products[0]
        # A solution is multiplied back, since only its backward error is bounded.
        self._multiply_back: Callable[[Array], Array] | None = None
        if left.inverted:
            self._multiply_back = lambda found: a @ found
            expected, gauge = alpha * b, abs(a) @ abs(np.linalg.solve(a, alpha * b))
        elif right.inverted:
            self._multiply_back = lambda found: found @ b
            expected, gauge = alpha * a, abs(np.linalg.solve(b.T, alpha * a.T).T) @ abs(b)
        else:
            alphas = alpha, np.conj(alpha) if equation.output.hermitian else alpha
            with np.errstate(invalid="ignore"):  # an operand may hold Inf
                expected = reduce(add, (own * (a @ b) for own, (a, b) in zip(alphas, products, strict=False)))
                gauge = abs(alpha) * reduce(add, (abs(a) @ abs(b) for a, b in products))
        if beta:
            old = meaning(equation.output)
            expected, gauge = expected + beta * old, gauge + abs(beta * old)
        with np.errstate(over="ignore"):
            rounded = widen(expected[self._written].astype(before.dtype))
        self._finite = np.isfinite(rounded)
        self._expected, self._not_finite = expected[self._written][self._finite], rounded[~self._finite]
        summed = np.finfo(np.promote_types(before.dtype, np.float32))
        self._rounding = gauge[self._written][self._finite] * float(summed.eps) + float(summed.tiny)
        if (stored := limits_of(before.dtype)).eps > summed.eps:
            # The sum is rounded once more as it is stored, and that may cost one unit in the last place.
            last_place = abs(self._expected) * float(stored.eps) + float(stored.smallest_subnormal)
            self._rounding += last_place / TOLERANCE

    def error_ratio(self, after: Array) -> float:
        """The worst error, in units of the rounding that its terms allow.

        It is infinite for a wrong or a missing Inf or NaN, for a write outside the output, and for a
        Hermitian diagonal that is not real.
        """
        if after[self._outside].tobytes() != self._outside_bytes or after[self._real_places].imag.any():
            return np.inf
        found = widen(after[self._places])
        if self._multiply_back:
            found = self._multiply_back(found.reshape(self._written.shape)).ravel()
        if not _same_non_finite(found[~self._finite], self._not_finite):
            return np.inf
        worst = float((abs(found[self._finite] - self._expected) / self._rounding).max(initial=0))
        return np.inf if np.isnan(worst) else worst


def _same_non_finite(found: Array, expected: Array) -> bool:
    """Whether a complex one comes out as Inf or as NaN depends on the order of its products."""
    if expected.dtype.kind == "c":
        return not np.isfinite(found).any()
    return np.array_equal(found, expected, equal_nan=True)
