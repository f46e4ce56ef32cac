"""Device arrays as the views that kernels take, and whether two of them overlap."""

import math
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from tuitune.kernels.model.call import Axis, Call, Matrix, Slot
from tuitune.kernels.model.problem import MAX_SIZE
from tuitune.kernels.model.routines import Shape
from tuitune.kernels.model.stacks import simplified
from tuitune.library.signature import Signature


def device_calls(
    signature: Signature, a: Any, b: Any, c: Any, in_place: bool, known_alpha: int | None
) -> list[Call]:
    """What to run for these device arrays. `in_place` says that `c` is the very same view as `b`."""
    options, stack = signature.options, signature.result_shape[:-2]
    if stack and c.size and _repeats_elements(c):
        raise ValueError(f"c has strides {c.strides}, so its matrices overlap; pass a new array")
    if math.prod(stack) > MAX_SIZE:
        raise ValueError(
            f"c has shape {c.shape}; split it, since a stack may have at most {MAX_SIZE} matrices"
        )
    x, y, z = (view(*named, stack) for named in zip(options.names, Slot, (a, b, c), strict=False))
    return simplified(options.call(signature.precision.letter, x, z if in_place else y, z, known_alpha))


def view(name: str, slot: Slot, array: Any, stack: Shape = ()) -> Matrix:
    """Broadcast to that stack. Raises ValueError for a layout that BLAS cannot walk."""
    rows, columns = (*map(int, array.shape[-2:]), 1, 1)[:2]
    if not array.size:
        return Matrix(slot, rows, columns, ld=1, stack=tuple(Axis(length, 0) for length in stack))
    if max(rows, columns) > MAX_SIZE:
        raise ValueError(f"{name} has shape {array.shape}; split it, since no size may be over {MAX_SIZE}")
    places = [divmod(int(count), array.dtype.itemsize) for count in (array.offset, *array.strides)]
    offset, *steps = (count for count, _ in places)
    own = [step * (length > 1) for length, step in zip(array.shape[:-2], steps, strict=False)]
    axes = tuple(map(Axis, stack, [0] * (len(stack) - len(own)) + own))
    matrix, (down, across) = Matrix(slot, rows, columns, 0, offset, stack=axes), (*steps[-2:], 1, 1)[:2]
    if not any(remainder for _, remainder in places):
        if len(array.shape) == 1 and (down or rows == 1):
            return matrix._replace(ld=down or 1)
        if (across == 1 or columns == 1) and (down >= columns or rows == 1):
            return matrix._replace(ld=down if rows > 1 else columns)
        if (down == 1 or rows == 1) and (across >= rows or columns == 1):
            return matrix._replace(ld=across if columns > 1 else rows, transposed=True)
    order = "C order" if own else "C or Fortran order"
    raise ValueError(f"{name} has strides {array.strides}, which BLAS cannot walk; pass a copy in {order}")


def is_same_view(first: Any, second: Any, distance: int | None) -> bool:
    """When the second's buffer starts `distance` bytes after the first's, or for None, elsewhere."""
    layouts = ((one.shape, one.strides) for one in (first, second))
    return distance == first.offset - second.offset and next(layouts) == next(layouts)


def overlap(first: Any, second: Any, distance: int | None) -> bool:
    """Whether two device arrays share an element, with `distance` as above."""
    if distance is None or not first.size or not second.size:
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


def _repeats_elements(array: Any) -> bool:
    """Unless each axis steps over all that those with shorter steps span, as it does after any slicing."""
    span = array.dtype.itemsize
    for step, length in sorted(zip(map(abs, array.strides), array.shape, strict=True)):
        if length > 1 and step < span:
            return True
        span += step * (length - 1)
    return False
