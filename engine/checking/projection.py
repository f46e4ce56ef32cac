"""The O(n^2) check of a large call: its output times a random vector, against the host's.

As in Freivalds' test, C v = A (B v) holds for a wrong C with next to no probability.
"""

import math
from collections.abc import Iterator
from functools import reduce
from operator import add

import numpy as np

from tuitune.engine.checking.definitions import Array, Equation, Factor
from tuitune.engine.checking.reference import TOLERANCE, random_values, widen
from tuitune.kernels.model.precision import Precision

_STRIP_ROWS, _STRIP_ELEMENTS = 16, 2**16  # so that a strip's double-precision copy stays in the cache
_SOLVED_ROWS = 64
_VARIANCE = 1 / 12  # of one random real


def heavy_diagonal(order: int) -> float:
    """What TRSM's diagonal is set to. A random triangle's inverse would grow as 2^n."""
    return 2 * math.sqrt(order)


class Projection:
    """For a call with alpha = 1 and beta = 0 on random operands."""

    def __init__(self, equation: Equation, precision: Precision) -> None:
        left, right = equation.products[0]
        depth, columns = right.stored.shape[-2:]
        # The results of a stack lie one below the other.
        self.shape = equation.output.stored.size // columns, columns
        self.triangle = equation.output.triangle
        summed = precision.accumulator
        # Sizes from 1/2 to 1, so that no column of the output goes all but unseen.
        self.vector = random_values(np.random.default_rng(1), columns, summed)
        self.vector += np.sign(self.vector.real) / 2
        self.expected = _expected(equation, widen(self.vector))

        # Rounding errors of either sign add up like a random walk: to the root of the number of
        # terms, times the size of the result. That is far below what a worst-case bound allows.
        typical = float(np.sqrt(np.mean(abs(self.expected) ** 2)))
        if left.inverted or right.inverted:
            least = (columns * _VARIANCE) ** 0.5 / heavy_diagonal(depth)
        else:
            least = (depth * columns) ** 0.5 * _VARIANCE
        self.tolerance = TOLERANCE * summed.epsilon * (depth + columns) ** 0.5 * max(typical, least)
        if precision != summed:  # each element is rounded once more as it is stored
            self.tolerance += precision.epsilon * (3 * max(typical, least) + abs(self.expected))

    def first_bad_row(self, found: Array) -> int | None:
        bad = np.flatnonzero(~(abs(found - self.expected) <= self.tolerance))
        return int(bad[0]) if len(bad) else None


def _expected(equation: Equation, v: Array) -> Array:
    if triangle := equation.output.triangle:
        return reduce(add, (_triangle_of_product_times(triangle, a, b, v) for a, b in equation.products))
    ((a, b),) = equation.products
    if a.stored.ndim == 2:
        return _times(a, _times(b, v))
    together = _STRIP_ELEMENTS // max(a.stored[0].size, b.stored[0].size)
    if together:
        parts = _blocks(len(a.stored), together)
        return np.concatenate([widen(a.stored[i]) @ (widen(b.stored[i]) @ v[:, None]) for i in parts], None)
    pairs = zip(a.stored, b.stored, strict=True)
    return np.concatenate([_times(Factor(left), _times(Factor(right), v)) for left, right in pairs])


def _blocks(length: int, size: int, backwards: bool = False) -> Iterator[slice]:
    starts = range(0, length, size)
    return (slice(start, min(start + size, length)) for start in (reversed(starts) if backwards else starts))


def _triangle(square: Array, triangle: str) -> Array:
    return np.tril(square) if triangle == "L" else np.triu(square)


def _strips(factor: Factor) -> Iterator[tuple[slice, slice, Array]]:
    """A few rows at a time, in double precision: which rows, which columns, and their values."""
    whole = factor.stored
    for rows in _blocks(len(whole), max(_STRIP_ROWS, _STRIP_ELEMENTS // whole.shape[1])):
        if not factor.triangle:
            yield rows, slice(None), widen(whole[rows])
            continue
        beside = slice(rows.start) if factor.triangle == "L" else slice(rows.stop, None)
        yield rows, beside, widen(whole[rows, beside])
        yield rows, rows, widen(_triangle(whole[rows, rows], factor.triangle))


def _times(factor: Factor, v: Array) -> Array:
    if factor.inverted:
        return _solve(factor, v)
    by_columns = factor.stored.strides[0] < factor.stored.strides[1]
    result = np.zeros(len(factor.stored), v.dtype)
    if factor.symmetric:
        # With T for the stored triangle, the matrix is T + T' less what the diagonal gets too much.
        diagonal = factor.stored.diagonal()
        result -= (diagonal.real if factor.hermitian else diagonal) * v
    for rows, columns, strip in _strips(factor.T if by_columns else factor):
        mirrored = strip.conj() if factor.hermitian else strip
        if by_columns or factor.symmetric:
            result[columns] += v[rows] @ (strip if by_columns else mirrored)
        if not by_columns or factor.symmetric:
            result[rows] += (mirrored if by_columns else strip) @ v[columns]
    return result


def _triangle_of_product_times(triangle: str, a: Factor, b: Factor, v: Array) -> Array:
    """(One triangle of A B) v.

    Row i of (the lower triangle of A B) v is A[i] . (the sum of B's columns j times v[j], up to j = i).
    """
    result, so_far = np.zeros_like(v), np.zeros(len(b.stored), v.dtype)
    for rows in _blocks(len(v), _STRIP_ROWS, backwards=triangle == "U"):
        left, right = (
            widen(one.stored[rows]).conj() if one.conjugated else widen(one.stored[rows]) for one in (a, b.T)
        )
        result[rows] = _triangle(left @ right.T, triangle) @ v[rows] + left @ so_far
        so_far += v[rows] @ right
    return result


def _solve(factor: Factor, w: Array) -> Array:
    t, x = factor.stored, np.zeros_like(w)
    for rows in _blocks(len(t), _SOLVED_ROWS, backwards=factor.triangle == "U"):
        known = slice(rows.start) if factor.triangle == "L" else slice(rows.stop, None)
        diagonal = widen(_triangle(t[rows, rows], factor.triangle))
        np.fill_diagonal(diagonal, heavy_diagonal(len(t)))
        x[rows] = np.linalg.solve(diagonal, w[rows] - widen(t[rows, known]) @ x[known])
    return x
