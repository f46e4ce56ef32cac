import numpy as np
import pytest

from tuitune.engine.libraries.own.comparing import Expectation
from tuitune.engine.libraries.own.spec import Tolerance

NAN, INF = np.nan, np.inf


@pytest.mark.parametrize(
    ("right", "found", "tolerance", "fault"),
    [
        ([1, 1, 1e-9], [1, 1.00005, 5e-5], Tolerance(1e-4), None),
        ([1, 1, 1000], [1, 1.001, 1000], Tolerance(1e-4), "[1] is 1.001, not 1.0"),
        ([1e-20, 1e-20], [1e-20, 0], Tolerance(1e-4), "[1] is 0.0, not 1e-20"),
        ([1, 2], [1, NAN], Tolerance(0.5), "[1] is nan, not 2.0"),
        ([1, INF], [1, 3], Tolerance(0.5), "[1] is 3.0, not inf"),
        ([NAN, INF, 1], [NAN, INF, 1], Tolerance(1e-4), None),
        ([0, 0], [0.05, -0.2], Tolerance(absolute=0.1), "[1] is -0.2, not 0.0"),
        ([6], [1, 2, 3], Tolerance(compare="sum"), None),
        ([1, 2, 4], [1, 2, 3], Tolerance(1e-4, compare="sum"), " sums to 6.0, not 7.0"),
        (
            [0, 0, 0],
            [0.5, 0.5, 0.5],
            Tolerance(absolute=1, compare="total"),
            " has errors that add up to 1.5",
        ),
    ],
)
def test_floats_are_held_to_the_tolerance(right, found, tolerance, fault):
    assert Expectation(np.float32(right), tolerance).fault(np.float32(found)) == fault


def test_whole_numbers_are_exact_and_a_fault_has_its_place():
    right = np.full((400, 300), 2**62)
    found = right.copy()
    found[350, 7] += 1
    assert Expectation(right, Tolerance()).fault(found) == f"[350, 7] is {2**62 + 1}, not {2**62}"
