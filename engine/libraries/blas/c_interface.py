"""The order of arguments that CBLAS and CLBlast share: options, sizes, alpha, inputs, beta and output."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from tuitune.kernels.model.problem import Problem
from tuitune.kernels.model.routines import Option, Structure

_ROW_MAJOR, _COLUMN_MAJOR = 101, 102
_NON_UNIT, _UNIT, _CONJUGATE = 131, 132, 113
_CODES = {
    Option.SIDE: {"L": 141, "R": 142},
    Option.TRIANGLE: {"U": 121, "L": 122},
    Option.TRANS_A: {"N": 111, "T": 112},
    Option.TRANS_B: {"N": 111, "T": 112},
}


class Convention(NamedTuple):
    """How a library takes numbers."""

    size: Callable[[int], Any]
    scalar: Callable[[str, complex], Any]  # in the precision with that letter


def c_arguments(
    problem: Problem,
    convention: Convention,
    operands: Sequence[Sequence[Any]],
    alpha: complex = 1,
    beta: complex = 0,
    unit_diagonal: bool = False,
    column_major: bool = False,
) -> list[Any]:
    """`operands` has the arguments that stand for each of a, b and c. A triangular routine works on c."""
    routine, precision, (a, b, c) = problem.definition, problem.precision, operands
    if column_major:
        problem = _transposed(problem)
        a, b = (b, a) if Option.TRANS_B in routine.options else (a, b)
    is_hermitian_update = routine.c.structure is Structure.HERMITIAN
    options = [
        _CONJUGATE if is_hermitian_update and letter == "T" else _CODES[option][letter]
        for option, letter in zip(routine.options, problem.form, strict=True)
    ]
    # A Hermitian result stays so only under real factors.
    real = {"c": "s", "z": "d"}[precision] if is_hermitian_update else precision
    factor = convention.scalar(real if routine.has_one_input else precision, alpha)
    if routine.is_triangular:
        options.append(_UNIT if unit_diagonal else _NON_UNIT)
        rest = [*[factor] * (routine.level == 3), *a, *c]
    else:
        rest = [factor, *a, *(() if routine.has_one_input else b), convention.scalar(real, beta), *c]
    layout = _COLUMN_MAJOR if column_major else _ROW_MAJOR
    return [layout, *options, *map(convention.size, problem.shape), *rest]


def _transposed(problem: Problem) -> Problem:
    """Read as column-major, the same bytes are the transposes, and this is the same work on them."""
    routine, shape = problem.definition, problem.shape
    if Option.TRANS_B in routine.options:
        return problem._replace(form=problem.form[::-1], shape=(shape[1], shape[0], shape[2]))
    kept = Option.TRANS_A if Option.SIDE in routine.options else None  # the other side does for it
    form = "".join(
        letter if option is kept else next(other for other in _CODES[option] if other != letter)
        for option, letter in zip(routine.options, problem.form, strict=True)
    )
    return problem._replace(form=form, shape=shape if routine.is_rank_update else shape[::-1])
