"""The checks must pass what is right, and fail what is only a little wrong."""

import numpy as np
import pyopencl as cl
import pytest

from tests.kernels.known_devices import H100
from tuitune.engine.checking import edge_cases
from tuitune.engine.checking.definitions import Storage, equation
from tuitune.engine.checking.edge_cases import edge_calls
from tuitune.engine.checking.projection import Projection, heavy_diagonal
from tuitune.engine.checking.reference import TOLERANCE, meaning, random_values
from tuitune.engine.libraries.blas.cases import case_of, problem_of
from tuitune.engine.libraries.tunable import Failure
from tuitune.engine.opencl.bench import builtin_bench
from tuitune.engine.opencl.bench.builtin_bench import BuiltinBench
from tuitune.engine.opencl.bench.harness import Harness
from tuitune.kernels.model.call import Slot, dense_call
from tuitune.kernels.model.precision import PRECISIONS
from tuitune.kernels.model.problem import Problem, default_shapes
from tuitune.kernels.model.routines import ALL_ROUTINES


@pytest.fixture(scope="module")
def largest():
    """SGEMM at the largest default shape, with a float32 result to spoil."""
    (shape,) = default_shapes(H100, "gemm", "s", 1)
    n = shape[0]
    a, b = random_values(np.random.default_rng(0), 2 * n * n, PRECISIONS["s"]).reshape(2, n, n)
    stated = equation(Problem("gemm", "s", "NN", shape), *(Storage(one.ravel()) for one in (a, b, a)))
    return Projection(stated, PRECISIONS["s"]), a, b, a @ b


def test_a_right_result_passes_at_the_largest_shape(largest):
    projection, _, _, c = largest
    assert projection.first_bad_row(c @ projection.vector) is None


@pytest.mark.parametrize("dropped_terms", [slice(None), slice(2048, 2052)], ids=["tile", "step"])
def test_one_small_tile_that_is_skipped_or_drops_a_step_fails_at_the_largest_shape(largest, dropped_terms):
    projection, a, b, c = largest
    rows, columns, c = slice(4000, 4016), slice(64, 80), c.copy()
    c[rows, columns] -= a[rows, dropped_terms] @ b[dropped_terms, columns]
    assert projection.first_bad_row(c @ projection.vector) in range(4000, 4016)


@pytest.mark.parametrize("letter", "shb")
def test_a_stack_passes_once_rounded_and_fails_with_one_small_tile_of_one_member_skipped(letter):
    precision, problem = PRECISIONS[letter], Problem("gemm", letter, "NT", (512, 512, 512), batch=3)
    a, b = random_values(np.random.default_rng(0), 6 * 512**2, precision).reshape(2, 3, 512, 512)
    projection = Projection(equation(problem, *(Storage(one.ravel()) for one in (a, b, a))), precision)
    c = (a.astype(np.float32) @ b.astype(np.float32).swapaxes(1, 2)).astype(a.dtype).astype(np.float32)
    assert projection.first_bad_row((c @ projection.vector).ravel()) is None
    c[2, 16:32, 64:80] = 0
    assert projection.first_bad_row((c @ projection.vector).ravel()) in range(1024 + 16, 1024 + 32)


@pytest.mark.parametrize("letter", "hb")
def test_an_edge_call_fails_if_a_partial_sum_is_rounded_to_16_bits(letter):
    one = edge_cases.edge_call(Problem("gemm", letter, "NN", (5, 9, 1100)), odd=False)
    c, [factors] = one.equation([*one.buffers[:2], after := one.buffers[Slot.C].copy()])
    a, b = (factor.stored.astype(np.float32) for factor in factors)
    first, second = a[:, :550] @ b[:550], a[:, 550:] @ b[550:]
    c.stored[...] = first + second
    assert one.expectation().error_ratio(after) < TOLERANCE
    c.stored[...] = first.astype(after.dtype).astype(np.float32) + second
    assert one.expectation().error_ratio(after) >= TOLERANCE


def test_an_edge_call_fails_for_a_hermitian_diagonal_that_is_not_quite_real():
    one = edge_cases.edge_call(Problem("herk", "z", "LN", (9, 5)), odd=False)
    c, [(a, _)] = one.equation([*one.buffers[:2], after := one.buffers[Slot.C].copy()])
    c.stored[c.touched] = (a.stored @ a.stored.conj().T)[c.touched]
    np.fill_diagonal(c.stored.imag, 0)
    assert one.expectation().error_ratio(after) < TOLERANCE
    c.stored[3, 3] += 1e-30j
    assert one.expectation().error_ratio(after) >= TOLERANCE


def whole(factor):
    matrix = meaning(factor)
    if not factor.inverted:
        return matrix
    np.fill_diagonal(matrix, heavy_diagonal(len(matrix)))
    return np.linalg.inv(matrix)


@pytest.mark.parametrize("routine", ALL_ROUTINES.values(), ids=list(ALL_ROUTINES))
def test_the_projection_expects_what_plain_matrix_arithmetic_gives(routine):
    for form in routine.forms:
        problem = Problem(routine.name, "z", form, routine.shape_from((390, 530, 70)))
        buffers = random_values(np.random.default_rng(0), 2 * 530**2, PRECISIONS["z"]).reshape(2, -1)
        buffers.flags.writeable = False  # every case shares them
        stated = equation(problem, Storage(buffers[0]), Storage(buffers[1]), Storage(buffers[1]))
        c = sum(whole(left) @ whole(right) for left, right in stated.products) * stated.output.touched
        projection = Projection(stated, PRECISIONS["z"])
        assert projection.first_bad_row(c @ projection.vector) is None
        assert projection.first_bad_row(c @ projection.vector * (1 + 1e-9)) is not None


def test_an_edge_call_fails_for_one_wrong_element_a_nan_or_a_stray_write():
    _, call, buffers, alpha, beta = one = edge_calls(Problem("syrk", "d", "LN", ()))[0]
    right = buffers[Slot.C].copy()
    c, [(a, _)] = one.equation([*buffers[:2], right])
    c.stored[...] = alpha * a.stored @ a.stored.T + beta * c.stored
    right[np.isnan(right)] = np.nan
    expectation = one.expectation()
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
    case = case_of(Problem.parse("ssyrk LN 333x77"))
    honest, faulty = BuiltinBench(listing, tmp_path), BuiltinBench(listing, tmp_path)
    variant = str(honest.catalog.default(problem_of(case)))
    assert honest.check(case, variant) > 0
    faulty.catalog.launches = lambda call, v: honest.catalog.launches(
        spoil(call) if call.c.rows == 333 else call, v
    )
    with pytest.raises(Failure, match=cause):
        faulty.check(case, variant)


@pytest.mark.parametrize(
    ("asked", "misread"), [("strmm LLN", "LUT"), ("strmm RLN", "LLN"), ("ssyrk LN", "UN"), ("ssymv L", "U")]
)
def test_a_form_that_the_planning_misreads_fails_both_checks(listing, tmp_path, monkeypatch, asked, misread):
    problem = Problem.parse(f"{asked} {'40' if 'symv' in asked else '40x40'}")
    for module in (edge_cases, builtin_bench):
        monkeypatch.setattr(module, "dense_call", lambda one: dense_call(one._replace(form=misread)))
    bench, one = BuiltinBench(listing, tmp_path), edge_cases.edge_call(problem, odd=False)
    variant = bench.catalog.default(problem)
    with pytest.raises(Failure, match="wrong result"):
        bench.check_edge_call(one, one.expectation(), variant)
    monkeypatch.setattr(builtin_bench, "with_expectations", lambda problem: [])
    with pytest.raises(Failure, match="wrong result"):
        bench.check(case_of(problem), str(variant))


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
            harness.check_edge_call(one, one.expectation(), vandal)
    assert found == [values.tobytes() for values in one.buffers] * 2
