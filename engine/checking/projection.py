"""The O(n^2) check of a large call: its output times a random vector, against the host's.

As in Freivalds' test, C v = A (B v) holds for a wrong C with next to no probability.
"""

import math
from collections.abc import Iterator

import numpy as np

from tuitune.engine.checking.reference import TOLERANCE, Array, random_values, widen, window
from tuitune.kernels.model.call import Call, Matrix
from tuitune.kernels.model.precision import PRECISIONS

_STRIP_ROWS, _STRIP_ELEMENTS = 16, 2**16  # so that a strip's double-precision copy stays in the cache
_SOLVED_ROWS = 64
_VARIANCE = 1 / 12  # of one random real


def heavy_diagonal(order: int) -> float:
    """What TRSM's diagonal is set to. A random triangle's inverse would grow as 2^n."""
    return 2 * math.sqrt(order)


class Projection:
    """For a call with alpha = 1 and beta = 0 on random operands."""

    def __init__(self, call: Call, a: Array, b: Array) -> None:
        precision = PRECISIONS[call.precision]
        rng = np.random.default_rng(1)
        # Sizes from 1/2 to 1, so that no column of the output goes all but unseen.
        self.vector = random_values(rng, call.c.columns, precision)
        self.vector += np.sign(self.vector.real) / 2
        self.expected = _expected(call, a, b, widen(self.vector))

        # Rounding errors of either sign add up like a random walk: to the root of the number of
        # terms, times the size of the result. That is far below what a worst-case bound allows.
        terms = call.a.columns + call.c.columns
        typical = float(np.sqrt(np.mean(abs(self.expected) ** 2)))
        if call.routine == "trsm":
            least = (call.c.columns * _VARIANCE) ** 0.5 / heavy_diagonal(call.a.rows)
        else:
            least = (call.a.columns * call.c.columns) ** 0.5 * _VARIANCE
        self.tolerance = TOLERANCE * precision.epsilon * terms**0.5 * max(typical, least)

    def first_bad_row(self, found: Array) -> int | None:
        bad = np.flatnonzero(~(abs(found - self.expected) <= self.tolerance))
        return int(bad[0]) if len(bad) else None


def _expected(call: Call, a: Array, b: Array, v: Array) -> Array:
    match call.routine:
        case "syrk":
            return _rank_update_times(call.c.triangle, [window(a, call.a)], v)
        case "syr2k":
            return _rank_update_times(call.c.triangle, [window(a, call.a), window(b, call.b)], v)
    w = _times(b, call.b, v)
    match call.routine:
        case "symv":
            return _symmetric_times(a, call.a, w)
        case "trsm":
            return _solve(a, call.a, w)
    return _times(a, call.a, w)


def _blocks(length: int, size: int, backwards: bool = False) -> Iterator[slice]:
    starts = range(0, length, size)
    return (slice(start, min(start + size, length)) for start in (reversed(starts) if backwards else starts))


def _triangle(square: Array, triangle: str) -> Array:
    return np.tril(square) if triangle == "L" else np.triu(square)


def _strips(buffer: Array, stored: Matrix) -> Iterator[tuple[slice, slice, Array]]:
    """A few rows at a time, in double precision: which rows, which columns, and their values."""
    whole = window(buffer, stored)
    for rows in _blocks(stored.rows, max(_STRIP_ROWS, _STRIP_ELEMENTS // stored.columns)):
        if not stored.triangle:
            yield rows, slice(None), widen(whole[rows])
            continue
        beside = slice(rows.start) if stored.triangle == "L" else slice(rows.stop, None)
        yield rows, beside, widen(whole[rows, beside])
        yield rows, rows, widen(_triangle(whole[rows, rows], stored.triangle))


def _times(buffer: Array, matrix: Matrix, v: Array) -> Array:
    result = np.zeros(matrix.rows, v.dtype)
    for rows, columns, strip in _strips(buffer, matrix.stored):
        if matrix.transposed:
            result[columns] += v[rows] @ strip
        else:
            result[rows] += strip @ v[columns]
    return result


def _symmetric_times(buffer: Array, matrix: Matrix, v: Array) -> Array:
    """With T for the stored triangle, the matrix is T + T' less one of the two diagonals."""
    result: Array = -window(buffer, matrix).diagonal() * v
    for rows, columns, strip in _strips(buffer, matrix.stored):
        result[rows] += strip @ v[columns]
        result[columns] += v[rows] @ strip
    return result


def _rank_update_times(triangle: str, factors: list[Array], v: Array) -> Array:
    """(One triangle of A A', or of A B' + B A') v.

    Row i of (the lower triangle of A B') v is A[i] . (the sum of B[j] v[j] up to j = i).
    """
    result, sums = np.zeros_like(v), np.zeros((len(factors), factors[0].shape[1]), v.dtype)
    for rows in _blocks(len(v), _STRIP_ROWS, backwards=triangle == "U"):
        strips = [widen(factor[rows]) for factor in factors]
        square = strips[0] @ strips[-1].T
        result[rows] = _triangle(square + square.T if len(factors) == 2 else square, triangle) @ v[rows]
        for left, right, so_far in zip(strips, reversed(strips), sums, strict=True):
            result[rows] += left @ so_far
            so_far += v[rows] @ right
    return result


def _solve(buffer: Array, matrix: Matrix, w: Array) -> Array:
    t, x = window(buffer, matrix), np.zeros_like(w)
    for rows in _blocks(matrix.rows, _SOLVED_ROWS, backwards=matrix.triangle == "U"):
        known = slice(rows.start) if matrix.triangle == "L" else slice(rows.stop, None)
        diagonal = widen(_triangle(t[rows, rows], matrix.triangle))
        np.fill_diagonal(diagonal, heavy_diagonal(matrix.rows))
        x[rows] = np.linalg.solve(diagonal, w[rows] - widen(t[rows, known]) @ x[known])
    return x
