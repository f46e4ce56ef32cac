"""From a function's arguments to a Call, with an error that names the operand for all that is wrong."""

from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from tuitune.kernels.model.call import Call, Matrix, Options, Slot
from tuitune.kernels.model.precision import PRECISIONS, Precision
from tuitune.kernels.model.problem import MAX_SIZE
from tuitune.kernels.model.routines import Option, Shape

_BY_DTYPE = {np.dtype(precision.dtype): precision for precision in PRECISIONS.values()}


class Signature(NamedTuple):
    options: Options  # with the letters in capitals
    precision: Precision
    result_shape: Shape


def check_signature(options: Options, a: Any, b: Any, c: Any) -> Signature:
    """Checks all that does not depend on where the operands lie. `c` may be None."""
    precision = _precision(options, a, b, c)
    options = _checked_options(options, precision)
    routine = options.definition
    for wanted, operand in zip((routine.a, routine.b, routine.c), (a, b, c), strict=True):
        if operand is not None and len(operand.shape) != 2 - wanted.is_vector:
            kind = "a vector" if wanted.is_vector else "a matrix"
            raise ValueError(f"{wanted.name} has shape {operand.shape}; reshape it, since it must be {kind}")
    shape = _result_shape(options, tuple(a.shape), tuple(b.shape))
    if c is not None and tuple(c.shape) != shape:
        raise ValueError(f"{options.names[2]} has shape {c.shape}; pass one of shape {shape}, or none")
    return Signature(options, precision, shape)


def check_scalars(options: Options, precision: Precision, alpha: Any, beta: Any, has_output: bool) -> None:
    for name, value in (("alpha", alpha), ("beta", beta)):
        if not isinstance(value, int | float | complex | np.number) and not (
            isinstance(value, np.ndarray) and not value.shape and value.dtype.kind in "iufc"
        ):
            raise TypeError(f"{name} is of type {type(value).__name__}; pass a number")
        if value.imag and not precision.is_complex:
            raise TypeError(f"{name} is complex and the operands are not; convert them with astype")
    if beta != 0 and not has_output:
        raise ValueError(
            f"beta is {beta} and there is no {options.names[2]} to scale; pass one, or leave beta 0"
        )


def device_call(
    signature: Signature, a: Any, b: Any, c: Any, in_place: bool, known_alpha: int | None
) -> Call:
    """The call on device arrays. `in_place` says that `c` is the very same view as `b`."""
    options, precision = signature.options, signature.precision
    x, y, z = (_view(*named) for named in zip(options.names, Slot, (a, b, c), strict=False))
    return options.call(precision.letter, x, z if in_place else y, z, known_alpha)


def overlap(first: Any, second: Any, distance: int) -> bool:
    """Whether two device arrays share an element, when the second's buffer starts `distance` bytes on."""
    if not first.size or not second.size:
        return False
    # NumPy decides this exactly from addresses and strides. No element is ever read.
    origin = np.empty(1, np.uint8)
    start = distance + second.offset - first.offset
    elsewhere = as_strided(origin, (2,), (start,))[1:]
    one, other = (
        as_strided(base, (*array.shape, array.dtype.itemsize), (*array.strides, 1))
        for base, array in ((origin, first), (elsewhere, second))
    )
    return bool(np.shares_memory(one, other))


def overlap_error(options: Options, index: int) -> ValueError:
    name = options.names[index]
    output = "the result" if options.definition.is_triangular else options.names[2]
    return ValueError(f"{output} overlaps {name}, which would change while it is read; pass a copy of {name}")


def _precision(options: Options, a: Any, b: Any, c: Any) -> Precision:
    for name, operand in zip(options.names, (a, b, c), strict=True):
        if operand is None:
            continue
        if operand.dtype not in _BY_DTYPE:
            raise TypeError(
                f"{name} is {operand.dtype}; convert it with astype to float32/64 or complex64/128"
            )
        if operand.dtype != a.dtype:
            raise TypeError(f"{name} is {operand.dtype} and a is {a.dtype}; convert one of them with astype")
    return _BY_DTYPE[a.dtype]


def _checked_options(options: Options, precision: Precision) -> Options:
    def letter(name: str, value: object, allowed: str) -> str:
        if not isinstance(value, str) or value.upper() not in tuple(allowed):
            raise ValueError(f"{name} is {value!r}; pass one of {', '.join(map(repr, allowed))}")
        return value.upper()

    def flag(name: str, value: object) -> bool:
        if value not in (True, False):
            raise ValueError(f"{name} is {value!r}; pass True or False")
        return bool(value)

    routine = options.definition
    transposes = "NTC" if routine.may_conjugate or not precision.is_complex else "NT"
    names = ("trans_a", "trans_b") if Option.TRANS_B in routine.options else ("trans", "trans")
    return Options(
        options.routine,
        letter(names[0], options.trans_a, transposes),
        letter(names[1], options.trans_b, transposes),
        flag("lower", options.lower),
        letter("side", options.side, "LR"),
        flag("unit_diag", options.unit_diag),
    )


def _result_shape(options: Options, a: Shape, b: Shape) -> Shape:
    m, k = a if options.trans_a == "N" else a[::-1]
    op_b = b if options.trans_b == "N" else b[::-1]
    if m != k and options.definition.a.has_triangle:
        raise ValueError(f"a has shape {a}; pass a square matrix")
    if options.definition.is_rank_update:
        if a != b:
            raise ValueError(f"b has shape {b}; pass one of a's shape, {a}")
        return m, m
    if options.definition.b.is_vector:
        if b != (k,):
            raise ValueError(f"x has {b[0]} elements; pass one with {k} for a of shape {a}, or change trans")
        return (m,)
    axis = 1 if options.side == "R" else 0
    if op_b[axis] != k:
        needed = f"{k} {'columns' if axis ^ (options.trans_b != 'N') else 'rows'}"
        other = "side" if options.definition.is_triangular else "trans_a or trans_b"
        raise ValueError(f"b has shape {b}; pass one with {needed} for a of shape {a}, or change {other}")
    return b if options.definition.is_triangular else (m, op_b[1])


def _view(name: str, slot: Slot, array: Any) -> Matrix:
    rows, columns = (*map(int, array.shape), 1)[:2]
    if not array.size:
        return Matrix(slot, rows, columns, ld=1)
    if max(rows, columns) > MAX_SIZE:
        raise ValueError(f"{name} has shape {array.shape}; split it, since no size may be over {MAX_SIZE}")
    places = [divmod(int(count), array.dtype.itemsize) for count in (array.offset, *array.strides)]
    if not any(remainder for _, remainder in places):
        offset, down, across = [count for count, _ in places] + [1] * (3 - len(places))
        if len(array.shape) == 1 and (down or rows == 1):
            return Matrix(slot, rows, 1, down or 1, offset)
        if (across == 1 or columns == 1) and (down >= columns or rows == 1):
            return Matrix(slot, rows, columns, down if rows > 1 else columns, offset)
        if (down == 1 or rows == 1) and (across >= rows or columns == 1):
            return Matrix(slot, rows, columns, across if columns > 1 else rows, offset, transposed=True)
    raise ValueError(
        f"{name} has strides {array.strides}, which BLAS cannot walk; pass a copy in C or Fortran order"
    )
