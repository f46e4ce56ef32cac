"""The O(n^2) check of a large call: its output times a random vector, against the host's.

As in Freivalds' test, C v = A (B v) holds for a wrong C with next to no probability.
"""

import math
from collections.abc import Iterator

import numpy as np

from tuitune.engine.reference import TOLERANCE, Array, random_values, widen, window
from tuitune.kernels.call import Call, Matrix
from tuitune.kernels.precision import PRECISIONS

_BLOCK = 128
_THIN_BLOCK = 32  # where the work on a block grows with its square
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
            return _triangle_times(call.c.triangle, window(a, call.a), window(a, call.a), v)
        case "syr2k":
            left, right = window(a, call.a), window(b, call.b)
            return np.asarray(
                sum(_triangle_times(call.c.triangle, *pair, v) for pair in ((left, right), (right, left)))
            )
    w = _times(b, call.b, v)
    match call.routine:
        case "symv":
            return np.asarray(
                _times(a, call.a, w) + _times(a, call.a.T, w) - window(a, call.a).diagonal() * w
            )
        case "trsm":
            return _solve(a, call.a, w)
    return _times(a, call.a, w)


def _blocks(length: int, backwards: bool = False, size: int = _BLOCK) -> Iterator[slice]:
    starts = range(0, length, size)
    return (slice(start, min(start + size, length)) for start in (reversed(starts) if backwards else starts))


def _triangle(square: Array, triangle: str) -> Array:
    return np.tril(square) if triangle == "L" else np.triu(square)


def _times(buffer: Array, matrix: Matrix, v: Array) -> Array:
    """A few stored rows at a time, so that no double-precision copy of the matrix is ever made."""
    stored, result = matrix.stored, np.zeros(matrix.rows, v.dtype)
    for rows in _blocks(stored.rows):
        columns = {"L": slice(rows.stop), "U": slice(rows.start, None)}.get(stored.triangle, slice(None))
        block = widen(window(buffer, stored)[rows, columns])
        if stored.triangle:
            on_diagonal = rows if stored.triangle == "L" else slice(len(block))
            block[:, on_diagonal] = _triangle(block[:, on_diagonal], stored.triangle)
        if matrix.transposed:
            result[columns] += v[rows] @ block
        else:
            result[rows] = block @ v[columns]
    return result


def _triangle_times(triangle: str, left: Array, right: Array, v: Array) -> Array:
    """(One triangle of left right') v. Row i of it is left[i] . (the sum of right[j] v[j] up to i)."""
    if triangle == "U":
        return _triangle_times("L", left[::-1], right[::-1], v[::-1])[::-1]
    result, running = np.zeros_like(v), np.zeros(left.shape[1], v.dtype)
    for rows in _blocks(len(left), size=_THIN_BLOCK):
        near_left, near_right = widen(left[rows]), widen(right[rows])
        result[rows] = near_left @ running + np.tril(near_left @ near_right.T) @ v[rows]
        running += v[rows] @ near_right
    return result


def _solve(buffer: Array, matrix: Matrix, w: Array) -> Array:
    t, x = window(buffer, matrix), np.zeros_like(w)
    for rows in _blocks(matrix.rows, backwards=matrix.triangle == "U"):
        known = slice(rows.start) if matrix.triangle == "L" else slice(rows.stop, None)
        diagonal = _triangle(widen(t[rows, rows]), matrix.triangle)
        np.fill_diagonal(diagonal, heavy_diagonal(matrix.rows))
        x[rows] = np.linalg.solve(diagonal, w[rows] - widen(t[rows, known]) @ x[known])
    return x
