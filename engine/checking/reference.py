"""What a call must compute, worked out on the host in double precision."""

from collections.abc import Callable

import numpy as np

from tuitune.engine.checking.definitions import Array, Equation, Factor
from tuitune.kernels.model.precision import Precision

# The reference BLAS test programs accept an error of this many units of rounding.
TOLERANCE = 16


def random_values(rng: np.random.Generator, count: int, precision: Precision) -> Array:
    """Uniform in -1/2 .. 1/2. With a mean of zero, rounding errors do not pile up in long sums."""
    reals = rng.random(count * precision.parts, np.float64 if precision.is_double else np.float32)
    reals -= 0.5
    return reals.view(precision.dtype)


def widen(values: Array) -> Array:
    """In double precision. What is so already is not copied."""
    return values.astype(np.complex128 if values.dtype.kind == "c" else np.float64, copy=False)


def meaning(factor: Factor) -> Array:
    """The whole matrix that a factor stands for, before any inversion."""
    values = widen(np.where(factor.touched, factor.stored, 0))
    if factor.triangle and factor.unit_diagonal:
        np.fill_diagonal(values, 1)
    if factor.symmetric:
        values = values + (values.T - np.diag(values.diagonal()))
    return values.conj() if factor.conjugated else values


class Expectation:
    """What one call must leave in its output buffer."""

    def __init__(
        self, equation: Equation, before: Array, places: Array, alpha: complex, beta: complex
    ) -> None:
        """`before` is that buffer as the call finds it, and `places` are the output's indices in it."""
        self._written = equation.output.touched
        self._places = places[self._written]
        self._outside = np.delete(np.arange(len(before)), self._places)
        self._outside_bytes = before[self._outside].tobytes()

        left, right = equation.products[0]
        a = np.hstack([meaning(factor) for factor, _ in equation.products])
        b = np.vstack([meaning(factor) for _, factor in equation.products])
        # A solution is multiplied back, since only its backward error is bounded.
        self._multiply_back: Callable[[Array], Array] | None = None
        if left.inverted:
            self._multiply_back = lambda found: a @ found
            expected, gauge = alpha * b, abs(a) @ abs(np.linalg.solve(a, alpha * b))
        elif right.inverted:
            self._multiply_back = lambda found: found @ b
            expected, gauge = alpha * a, abs(np.linalg.solve(b.T, alpha * a.T).T) @ abs(b)
        else:
            with np.errstate(invalid="ignore"):  # an operand may hold Inf
                expected, gauge = alpha * (a @ b), abs(alpha) * (abs(a) @ abs(b))
        if beta:
            old = meaning(equation.output)
            expected, gauge = expected + beta * old, gauge + abs(beta * old)
        limits = np.finfo(before.dtype)
        with np.errstate(over="ignore"):
            rounded = expected[self._written].astype(before.dtype)
        self._finite = np.isfinite(rounded)
        self._expected, self._not_finite = expected[self._written][self._finite], rounded[~self._finite]
        self._rounding = gauge[self._written][self._finite] * float(limits.eps) + float(limits.tiny)

    def error_ratio(self, after: Array) -> float:
        """The worst error, in units of the rounding that its terms allow.

        It is infinite for a wrong or a missing Inf or NaN, and for a write outside the output.
        """
        if after[self._outside].tobytes() != self._outside_bytes:
            return np.inf
        found = after[self._places]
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
