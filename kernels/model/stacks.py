"""From a stack with any number of axes to the calls that the kernels take."""

from itertools import product

from tuitune.kernels.model.call import MOST_AXES, Axis, Call, Matrix
from tuitune.kernels.model.problem import MAX_SIZE

_Shared = tuple[Axis, ...]  # one axis of the stack, as a, b and c each have it


def simplified(call: Call) -> list[Call]:
    """One call, unless the stack has more than MOST_AXES axes that cannot be merged."""
    if not call.c.batch:
        return []
    axes = _merged(
        [axis for axis in zip(call.a.stack, call.b.stack, call.c.stack, strict=True) if axis[0].length > 1]
    )
    if axes and (taller := _as_more_rows(call, axes[-1])):
        call, axes = taller, axes[:-1]
    looped = sorted(axes, key=lambda axis: axis[0].length)[:-MOST_AXES]
    kept = [axis for axis in axes if axis not in looped]

    def part(which: int, matrix: Matrix, indices: tuple[int, ...]) -> Matrix:
        offset = sum(index * axis[which].step for index, axis in zip(indices, looped, strict=True))
        return matrix._replace(offset=matrix.offset + offset, stack=tuple(axis[which] for axis in kept))

    return [
        call._replace(a=part(0, call.a, at), b=part(1, call.b, at), c=part(2, call.c, at))
        for at in product(*(range(axis[0].length) for axis in looped))
    ]


def _merged(axes: list[_Shared]) -> list[_Shared]:
    """In the order of the output's memory, with neighbours as one wherever all three operands allow."""
    merged: list[_Shared] = []
    for axis in sorted(axes, key=lambda axis: -abs(axis[2].step)):
        if merged and all(
            out.step == inner.length * inner.step for out, inner in zip(merged[-1], axis, strict=True)
        ):
            length = merged.pop()[0].length * axis[0].length
            axis = tuple(Axis(length, inner.step) for inner in axis)
        merged.append(axis)
    return merged


def _as_more_rows(call: Call, axis: _Shared) -> Call | None:
    """Matrices that lie one below the other and meet the same B are one product, as in a linear layer."""
    rows = call.c.rows * axis[0].length

    def taller(matrix: Matrix, step: int) -> Matrix | None:
        ld = step if matrix.rows == 1 else matrix.ld
        continues = not matrix.transposed and step == matrix.rows * ld and ld >= max(1, matrix.columns)
        return matrix._replace(rows=rows, ld=ld) if continues else None

    a, c = taller(call.a, axis[0].step), taller(call.c, axis[2].step)
    return call._replace(a=a, c=c) if a and c and not axis[1].step and rows <= MAX_SIZE else None
