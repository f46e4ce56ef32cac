"""The checks must pass what is right, and fail what is only a little wrong."""

import numpy as np
import pyopencl as cl
import pytest

from tests.kernels.known_devices import H100
from tuitune.engine.checking.edge_cases import edge_calls
from tuitune.engine.checking.projection import Projection, heavy_diagonal
from tuitune.engine.checking.reference import TOLERANCE, Expectation, meaning, random_values, window
from tuitune.engine.libraries.tunable import Failure
from tuitune.engine.opencl.bench.builtin_bench import BuiltinBench
from tuitune.engine.opencl.bench.harness import Harness
from tuitune.engine.store.records import Case
from tuitune.kernels.model.call import Slot, dense_call
from tuitune.kernels.model.precision import PRECISIONS
from tuitune.kernels.model.problem import ROUTINES, Problem, default_shapes


@pytest.fixture(scope="module")
def largest():
    """SGEMM at the largest default shape, with a float32 result to spoil."""
    (shape,) = default_shapes(H100, "gemm", "s", 1)
    n = shape[0]
    a, b = random_values(np.random.default_rng(0), 2 * n * n, PRECISIONS["s"]).reshape(2, n, n)
    return Projection(dense_call(Problem("gemm", "s", "NN", shape)), a.ravel(), b.ravel()), a, b, a @ b


def test_a_right_result_passes_at_the_largest_shape(largest):
    projection, _, _, c = largest
    assert projection.first_bad_row(c @ projection.vector) is None


@pytest.mark.parametrize("dropped_terms", [slice(None), slice(2048, 2052)], ids=["tile", "step"])
def test_one_small_tile_that_is_skipped_or_drops_a_step_fails_at_the_largest_shape(largest, dropped_terms):
    projection, a, b, c = largest
    rows, columns, c = slice(4000, 4016), slice(64, 80), c.copy()
    c[rows, columns] -= a[rows, dropped_terms] @ b[dropped_terms, columns]
    assert projection.first_bad_row(c @ projection.vector) in range(4000, 4016)


@pytest.mark.parametrize("routine", ROUTINES.values(), ids=list(ROUTINES))
def test_the_projection_expects_what_plain_matrix_arithmetic_gives(routine):
    for form in routine.forms:
        call = dense_call(Problem(routine.name, "z", form, routine.shape_from((390, 530, 70))))
        buffers = random_values(np.random.default_rng(0), 2 * 530**2, PRECISIONS["z"]).reshape(2, -1)
        buffers.flags.writeable = False  # every case shares them
        a, b = meaning(buffers[0], call.a), meaning(buffers[call.b.slot], call.b)
        match routine.name:
            case "syrk" | "syr2k":
                c = a @ b.T + (b @ a.T if routine.name == "syr2k" else 0)
                c = np.tril(c) if form[0] == "L" else np.triu(c)
            case "symv":
                c = (a + a.T - np.diag(a.diagonal())) @ b
            case "trsm":
                np.fill_diagonal(a, heavy_diagonal(len(a)))
                c = np.linalg.solve(a, b)
            case _:
                c = a @ b
        projection = Projection(call, *buffers)
        assert projection.first_bad_row(c @ projection.vector) is None
        assert projection.first_bad_row(c @ projection.vector * (1 + 1e-9)) is not None


def test_an_edge_call_fails_for_one_wrong_element_a_nan_or_a_stray_write():
    call, buffers, alpha, beta = one = edge_calls(Problem("syrk", "d", "LN", ()))[0]
    a, right = meaning(buffers[Slot.A], call.a), buffers[Slot.C].copy()
    window(right, call.c)[...] = alpha * a @ a.T + beta * window(right, call.c)
    right[np.isnan(right)] = np.nan
    expectation = Expectation(*one)
    assert expectation.error_ratio(right) < TOLERANCE
    corner = call.c.offset
    for index, value in [
        (corner, right[corner] * (1 + 1e-12)),
        (corner, np.nan),
        (corner + 1, 0),
        (corner - 1, 0),
    ]:
        wrong = right.copy()
        wrong[index] = value
        assert expectation.error_ratio(wrong) >= TOLERANCE


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda call: call._replace(a=call.a._replace(columns=call.a.columns - 1)), "wrong result at 333x77"),
        (lambda call: call._replace(c=call.c._replace(triangle="")), "wrong result at 333x77"),
        (lambda call: call._replace(c=call.c._replace(offset=call.c.offset - 1)), "wrote outside"),
    ],
    ids=["a term dropped", "the other triangle written", "a guard zone written"],
)
def test_a_fault_that_shows_only_at_full_size_is_caught_on_the_device(listing, tmp_path, spoil, cause):
    case = Case.of(Problem.parse("ssyrk LN 333x77"))
    honest, faulty = BuiltinBench(listing, tmp_path), BuiltinBench(listing, tmp_path)
    variant = str(honest.catalog.default(case.problem))
    assert honest.check(case, variant) > 0
    faulty.catalog.launches = lambda call, v: honest.catalog.launches(
        spoil(call) if call.c.rows == 333 else call, v
    )
    with pytest.raises(Failure, match=cause):
        faulty.check(case, variant)


def test_what_one_variant_writes_into_its_inputs_is_gone_for_the_next(listing):
    harness, one = Harness(listing), edge_calls(Problem("gemm", "s", "NN", ()))[0]
    found = []

    def vandal(buffers):
        for buffer, values in zip(buffers, one.buffers, strict=True):
            cl.enqueue_copy(harness.queue, given := np.empty_like(values), buffer)
            found.append(given.tobytes())
            cl.enqueue_copy(harness.queue, buffer, np.zeros_like(values))

    for _ in range(2):
        with pytest.raises(Failure, match="wrong result"):
            harness.check_edge_call(one, Expectation(*one), vandal)
    assert found == [values.tobytes() for values in one.buffers] * 2
