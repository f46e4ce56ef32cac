"""Column-major calls, and how leading dimensions give them away."""

import math
from collections.abc import Sequence

from tuitune.kernels.model.problem import Problem
from tuitune.kernels.model.routines import LETTERS, Option


def as_row_major(problem: Problem) -> Problem:
    """The row-major call that walks memory as this column-major one does: every matrix is its transpose."""
    routine = problem.definition
    letters = routine.letters(problem.form)
    flipped = [Option.SIDE, Option.TRIANGLE]
    if Option.TRANS_B in routine.options:  # the factors change places
        letters |= {Option.TRANS_A: letters[Option.TRANS_B], Option.TRANS_B: letters[Option.TRANS_A]}
    elif Option.SIDE not in routine.options:
        flipped.append(Option.TRANS_A)
    letters |= {option: LETTERS[option].replace(letters[option], "") for option in flipped}
    sizes = dict(zip(routine.dimensions, problem.shape, strict=True))
    if "m" in sizes:
        sizes |= {"m": sizes["n"], "n": sizes["m"]}
    return problem._replace(
        form="".join(map(letters.__getitem__, routine.options)), shape=tuple(sizes.values())
    )


def padding(problem: Problem, layout: str, leading: Sequence[int | None]) -> float:
    """What lda, ldb and ldc would leave unused in that layout. Infinite if they are too short for it."""
    total = 0.0
    for stored, given in zip(_stored_shapes(problem), leading, strict=True):
        if stored and given:
            needed = stored[layout == "row"]
            total += math.log(given / needed) if given >= needed else math.inf
    return total


def _stored_shapes(problem: Problem) -> list[tuple[int, int] | None]:
    """Rows and columns of BLAS's A, B and C."""
    routine, (m, n, k) = problem.definition, problem.extents
    if problem.letter(Option.SIDE) == "R":
        return [(k, n), (m, n), (m, n)]
    a = (k, m) if problem.letter(Option.TRANS_A) == "T" else (m, k)
    if routine.c.is_vector:
        return [a, None, None]
    if routine.is_rank_update:
        return [a, None if routine.has_one_input else a, (m, n)]
    return [a, (n, k) if problem.letter(Option.TRANS_B) == "T" else (k, n), (m, n)]
