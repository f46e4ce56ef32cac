"""Checks a function's arguments, with an error that names the operand for all that is wrong."""

from collections.abc import Iterable
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np

from tuitune.kernels.model.call import Options
from tuitune.kernels.model.precision import PRECISIONS, Precision
from tuitune.kernels.model.routines import Operand, Option, Routine, Shape

_NUMBERS = int, float, complex


class Signature(NamedTuple):
    options: Options  # with letters in capitals, and with the symmetric routine for a real Hermitian one
    precision: Precision
    result_shape: Shape


class _Operand(NamedTuple):
    shape: Shape
    dtype: np.dtype[Any]


def check_signature(options: Options, a: Any, b: Any, c: Any) -> Signature:
    """Checks all that does not depend on where the operands lie. `c` may be None."""
    output = None if c is None else _Operand(c.shape, c.dtype)
    arguments = options, _Operand(a.shape, a.dtype), _Operand(b.shape, b.dtype), output
    try:
        return _checked(*arguments)
    except TypeError:  # perhaps for an option that cannot be hashed
        pass
    return _checked.__wrapped__(*arguments)


@lru_cache(maxsize=1024)
def _checked(options: Options, a: _Operand, b: _Operand, c: _Operand | None) -> Signature:
    routine, operands = options.definition, (a, b, c)
    letters = routine.precisions + "sd" * bool(routine.real_name)
    precision = common_precision(zip(options.names, operands, strict=True), letters)
    if routine.real_name and not precision.is_complex:
        options = options._replace(routine=routine.real_name)
    options = _checked_options(options, precision)
    for wanted, operand in zip((routine.a, routine.b, routine.c), operands, strict=True):
        if operand is not None:
            _check_axes(routine, wanted, operand.shape)
    shape = _result_shape(options, tuple(a.shape), tuple(b.shape))
    if c is not None and tuple(c.shape) != shape:
        raise ValueError(f"{options.names[2]} has shape {c.shape}; pass one of shape {shape}, or none")
    return Signature(options, precision, shape)


def check_scalars(signature: Signature, alpha: Any, beta: Any, has_output: bool) -> None:
    routine = signature.options.definition
    for name, value in (("alpha", alpha), ("beta", beta)):
        check_number(name, value, signature.precision)
        if value.imag and routine.c.symmetry == "H" and (name == "beta" or routine.has_one_input):
            raise TypeError(f"{name} is complex, so c would not be Hermitian; pass a real {name}")
    if beta != 0 and not has_output:
        raise ValueError(
            f"beta is {beta} and there is no {routine.c.name} to scale; pass one, or leave beta 0"
        )


def check_number(name: str, value: Any, precision: Precision) -> None:
    if not isinstance(value, _NUMBERS) and not _is_number_of_numpy(value):
        raise TypeError(f"{name} is of type {type(value).__name__}; pass a number")
    if value.imag and not precision.is_complex:
        raise TypeError(f"{name} is complex and the operands are not; convert them with astype")


def _is_number_of_numpy(value: object) -> bool:
    if not isinstance(value, np.generic | np.ndarray) or value.shape:
        return False
    return value.dtype.kind in "iufc" or bool(_precision_of(value.dtype))


def check_flag(name: str, value: object) -> bool:
    if value not in (True, False):
        raise ValueError(f"{name} is {value!r}; pass True or False")
    return bool(value)


def common_precision(operands: Iterable[tuple[str, Any]], letters: str) -> Precision:
    """That of the operands, by name, which are not None. It must be one of those letters."""
    (first_name, first), *_ = given = [(name, operand) for name, operand in operands if operand is not None]
    for name, operand in given:
        precision = _precision_of(operand.dtype)
        if not precision or precision.letter not in letters:
            types = "float32/64 or complex64/128" + ", or to float16 or bfloat16" * ("h" in letters)
            raise TypeError(f"{name} is {operand.dtype}; convert it with astype to {types}")
        if operand.dtype != first.dtype:
            raise TypeError(
                f"{name} is {operand.dtype} and {first_name} is {first.dtype}; "
                "convert one of them with astype"
            )
    assert precision
    return precision


def overlap_error(options: Options, index: int) -> ValueError:
    return overlapping(
        "the result" if options.definition.is_triangular else options.names[2], options.names[index]
    )


def overlapping(output: str, name: str) -> ValueError:
    return ValueError(f"{output} overlaps {name}, which would change while it is read; pass a copy of {name}")


@cache
def _precision_of(dtype: np.dtype[Any]) -> Precision | None:
    """By name, so that a program without bfloat16 need not import ml_dtypes."""
    return next((one for one in PRECISIONS.values() if one.dtype == dtype.name and dtype.isnative), None)


def _check_axes(routine: Routine, wanted: Operand, shape: Shape) -> None:
    if len(shape) != 2 - wanted.is_vector and not (routine.takes_stacks and len(shape) > 2):
        kind = "a vector" if wanted.is_vector else "a matrix" + " or a stack of them" * routine.takes_stacks
        raise ValueError(f"{wanted.name} has shape {shape}; reshape it, since it must be {kind}")


def _checked_options(options: Options, precision: Precision) -> Options:
    def letter(name: str, value: object, allowed: str, besides: str = "") -> str:
        if not isinstance(value, str) or value.upper() not in tuple(allowed):
            raise ValueError(f"{name} is {value!r}; pass one of {', '.join(map(repr, allowed))}{besides}")
        return value.upper()

    def transposition(name: str, value: object) -> str:
        if isinstance(value, int | np.integer | np.bool_) and value in (0, 1, 2):  # SciPy has 2 for "C"
            value = "C" if value == 2 else transposes[int(value)]
        return letter(name, value, transposes, ", False or True")

    routine = options.definition
    transposes = {"S": "NT", "H": "NC"}.get(routine.c.symmetry * precision.is_complex, "NTC")
    names = ("trans_a", "trans_b") if Option.TRANS_B in routine.options else ("trans", "trans")
    return Options(
        options.routine,
        transposition(names[0], options.trans_a),
        transposition(names[1], options.trans_b),
        check_flag("lower", options.lower),
        letter("side", options.side, "LR"),
        check_flag("unit_diag", options.unit_diag),
    )


def _result_shape(options: Options, a: Shape, b: Shape) -> Shape:
    routine = options.definition
    m, k = a[-2:] if options.trans_a == "N" else (a[-1], a[-2])
    if m != k and routine.a.has_triangle:
        raise ValueError(f"a has shape {a}; pass a square matrix")
    if routine.is_rank_update:
        if a != b:
            raise ValueError(f"b has shape {b}; pass one of a's shape, {a}")
        return m, m
    if routine.b.is_vector:
        if b != (k,):
            other = "" if routine.a.has_triangle else ", or change trans"
            raise ValueError(f"x has {b[0]} elements; pass one with {k} for a of shape {a}{other}")
        return (m,)
    op_b = b[-2:] if options.trans_b == "N" else (b[-1], b[-2])
    axis = 1 if options.side == "R" else 0
    if op_b[axis] != k:
        needed = f"{k} {'columns' if axis ^ (options.trans_b != 'N') else 'rows'}"
        other = "side" if routine.a.has_triangle else "trans_a or trans_b"
        raise ValueError(f"b has shape {b}; pass one with {needed} for a of shape {a}, or change {other}")
    return b if routine.a.has_triangle else (*_stack(a, b), m, op_b[1])


def _stack(a: Shape, b: Shape) -> Shape:
    try:
        return np.broadcast_shapes(a[:-2], b[:-2]) if a[:-2] != b[:-2] else a[:-2]
    except ValueError:
        raise ValueError(
            f"b has shape {b}; pass one whose stack broadcasts with that of a, which has shape {a}"
        ) from None
