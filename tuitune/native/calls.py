"""From what the shim has read of a call to the Call that the library would make of it."""

from collections.abc import Sequence

from tuitune.kernels.model.call import Axis, Call, Matrix, Options, Slot
from tuitune.native.interfaces import ROUTINES
from tuitune.native.wire import Key, Shape


def call_of(key: Key, offsets: Sequence[int]) -> Call:
    shape = key.shape
    routine = ROUTINES[shape.routine]
    views = []
    for slot, operand in zip(Slot, (routine.a, routine.b, routine.c), strict=False):
        stack = (Axis(shape.batch, key.stride[slot]),) * (shape.batch > 1)
        view = Matrix(slot, shape.lines[slot], shape.length[slot], key.ld[slot], offsets[slot], stack=stack)
        views.append(view if operand.is_vector or shape.layout == b"R" else view.T)
    a, b, c = views
    options = Options(
        routine.name,
        trans_a=shape.trans_a.decode(),
        trans_b=shape.trans_b.decode(),
        lower=shape.uplo == b"L",
        side=shape.side.decode(),
        unit_diag=shape.diag == b"U",
    )
    b = c if routine.is_triangular else b
    return options.call(shape.precision.decode(), a, b, c, 1 if key.alpha_is_one else None)


def dense_call_of(shape: Shape) -> Call:
    return call_of(Key(shape, ld=tuple(shape.length)), offsets=(0, 0, 0))
