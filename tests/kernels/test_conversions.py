"""Every 16-bit number, and every float on or beside a tie between two, converts as NumPy has it."""

import numpy as np
import pyopencl as cl
import pytest

from tuitune.engine.dtypes import dtype_of
from tuitune.engine.opencl.bench.harness import Harness
from tuitune.kernels.model.call import Matrix, Slot
from tuitune.kernels.model.family import Target
from tuitune.kernels.model.precision import NARROW_PRECISIONS
from tuitune.kernels.steps.combine import combine

pytestmark = [
    pytest.mark.parametrize("precision", NARROW_PRECISIONS.values(), ids=lambda precision: precision.name),
    pytest.mark.parametrize("stride", [1, 2], ids=["in vectors", "one by one"]),
    pytest.mark.filterwarnings("ignore::RuntimeWarning"),
]


@pytest.fixture(scope="module")
def converted(listing):
    harness = Harness(listing)

    def converted(precision, values, dtype, stride):
        """By a copy to or from the workspace, which holds floats."""
        narrow = Matrix(Slot.A, len(values), 1, ld=stride)
        wide = narrow._replace(slot=Slot.WORKSPACE, wide=True)
        source, output = (wide, narrow) if values.dtype == np.float32 else (narrow, wide)
        copy = combine(Target(listing.device, precision), source, output)
        copy = copy._replace(buffers=copy.buffers._make([Slot.A, Slot.A, Slot.C]))
        found = np.zeros(stride * len(values), dtype)
        buffers = [harness.upload(x.view(np.uint8)) for x in (np.repeat(values, stride), found, found)]
        harness.launch([copy], precision, buffers)
        cl.enqueue_copy(harness.queue, found.view(np.uint8), buffers[Slot.C])
        return found[::stride]

    return converted


def every_number(precision):
    return np.arange(2**16, dtype=np.uint16).view(dtype_of(precision))


def assert_same(found, expected):
    np.testing.assert_array_equal(found.astype(np.float32), expected.astype(np.float32))


def test_widening_is_exact(converted, precision, stride):
    numbers = every_number(precision)
    assert_same(converted(precision, numbers, np.float32, stride), numbers)


def test_narrowing_rounds_to_the_nearest_with_ties_to_even(converted, precision, stride):
    exact = every_number(precision).astype(np.float32)
    ties = np.append(
        exact[:-1] / 2 + exact[1:] / 2, np.float32([65520, 1e30, np.finfo(np.float32).max, 1e-30])
    )
    floats = np.concatenate([exact, ties, np.nextafter(ties, np.float32(0)), np.nextafter(ties, 2 * ties)])
    assert_same(converted(precision, floats, dtype_of(precision), stride), floats.astype(dtype_of(precision)))
