"""Infinities and extreme diagonals give what the reference BLAS gives, on CPUs and GPUs."""

import numpy as np
import pyopencl as cl
import pytest

from tests.kernels.known_devices import CYPRESS
from tuitune import blas
from tuitune.engine.checking.edge_cases import edge_call
from tuitune.engine.checking.reference import meaning
from tuitune.engine.opencl.bench.harness import Harness
from tuitune.kernels.catalog import Catalog
from tuitune.kernels.model.call import Slot
from tuitune.kernels.model.precision import PRECISIONS
from tuitune.kernels.model.problem import Problem

like_a_gpu = pytest.mark.parametrize("like", [None, CYPRESS], ids=["own families", "portable GPU families"])


@pytest.fixture(scope="module")
def result_of(listing):
    harness = Harness(listing)

    def result_of(one, like=None):
        catalog, buffers = Catalog(like or listing.device), list(map(harness.upload, one.buffers))
        launches = catalog.launches(one.call, catalog.default(one.problem))
        harness.launch(launches, PRECISIONS[one.problem.precision], buffers)
        cl.enqueue_copy(harness.queue, after := np.empty_like(one.buffers[Slot.C]), buffers[Slot.C])
        return one.equation([*one.buffers[: Slot.C], after]).output.stored

    return result_of


def call_of(text):
    """With its two factors, which are views of its buffers."""
    one = edge_call(Problem.parse(text), odd=False)
    return one, *one.equation(one.buffers).products[0]


def stored_terms_only(left, right):
    exists = (left.touched | left.symmetric)[:, :, None] & right.touched[None]
    with np.errstate(invalid="ignore"):
        return np.where(exists, meaning(left)[:, :, None] * meaning(right)[None], 0).sum(axis=1)


@like_a_gpu
@pytest.mark.parametrize("problem", ["ssymv L 61", "ssymv U 64"])
@pytest.mark.parametrize("place", [0, 33, 60])
def test_one_inf_in_x_makes_every_y_infinite(result_of, like, problem, place):
    one, a, x = call_of(problem)
    x.stored[place] = np.inf
    found = result_of(one, like)
    assert np.isinf(found).all() and np.array_equal(found, stored_terms_only(a, x))


@pytest.mark.parametrize("form", ["LLN", "LLT", "RLN", "RUN"])
@pytest.mark.parametrize("value", [np.inf, np.nan])
def test_trmm_spreads_no_inf_or_nan_to_what_does_not_depend_on_it(result_of, form, value):
    one, left, right = call_of(f"strmm {form} 45x70")
    b = right if form[0] == "L" else left
    b.stored[21, 9] = b.stored[44, 69] = b.stored[0, 0] = value
    np.testing.assert_allclose(result_of(one), stored_terms_only(left, right), atol=1e-4)


@like_a_gpu
@pytest.mark.parametrize(
    ("precision", "sizes"), [("s", [1e-45, 1e-39, 3e38]), ("z", [5e-324, 1e-309, 1.7e308])]
)
def test_trsm_divides_by_a_diagonal_of_any_size(result_of, like, precision, sizes):
    one, a, b = call_of(f"{precision}trsm LLN 21x21")
    triangle = np.diag(np.resize([*sizes, 1, -2], 21)).astype(a.stored.dtype)
    triangle[3, :3] = triangle[8, 5:7] = 0.5  # rows with an ordinary diagonal build on the others
    a.stored[...] = b.stored[...] = triangle
    np.testing.assert_allclose(result_of(one, like), np.eye(21), atol=1e-6)


def test_gemv_with_an_empty_sum_scales_y():
    a, x, y = np.ones((3, 0), np.float32), np.ones(0, np.float32), np.ones(3, np.float32)
    assert blas.gemv(a, x, y, beta=2).tolist() == [2, 2, 2]
