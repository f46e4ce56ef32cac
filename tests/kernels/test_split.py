"""The splitting core: on a Hopper GPU as it is, and on any other device with its instructions emulated."""

import numpy as np
import pyopencl as cl
import pyopencl.array
import pytest

from tests.kernels.emulated_hopper import emulate, small_plain
from tests.kernels.known_devices import H100
from tuitune import blas
from tuitune.engine.checking.edge_cases import edge_call, edge_calls, extreme_calls
from tuitune.engine.checking.reference import TOLERANCE
from tuitune.engine.opencl.describe import describe
from tuitune.engine.opencl.executor import Compiler, scalar_packer
from tuitune.kernels.catalog import Catalog
from tuitune.kernels.level3 import split
from tuitune.kernels.level3.tiled import Tiled
from tuitune.kernels.model import launch, sources
from tuitune.kernels.model.call import Slot, dense_call
from tuitune.kernels.model.precision import PRECISIONS
from tuitune.kernels.model.problem import Problem
from tuitune.kernels.model.routines import ROUTINES
from tuitune.kernels.model.variant import Variant
from tuitune.library import device_calls
from tuitune.library.host_calls import default_queue

# With one compute unit no sum is sliced, and one work-group takes every tile.
ONE_UNIT = H100._replace(compute_units=1)
LEAF = "leaf=32 leaf_rows=4 leaf_lanes=4 leaf_each=1"


@pytest.fixture(scope="module")
def queue():
    queue = default_queue("")
    with pytest.MonkeyPatch.context() as patch:
        if describe(queue.device).nvidia_capability != 90:
            emulate(patch)
        yield queue
    sources.code_of.cache_clear()


@pytest.fixture(scope="module")
def compiler(queue):
    return Compiler(queue.context, queue.device, describe(queue.device))


@pytest.fixture
def run(queue, compiler, capfd):
    def run(call, buffers, alpha=1, beta=0, device=ONE_UNIT, kernels="pieces"):
        """`kernels` leaves a part of the call out, so that it is clear where a result comes from."""
        catalog, precision = Catalog(device), PRECISIONS[call.precision]
        text = f"split tile_m=64 tile_n={64 // precision.parts} stages=2 band=4 fill=1"
        variant = Variant.parse(f"{text} {LEAF}" if call.routine == "trsm" else text)
        launches = catalog.launches(call, variant)
        if kernels == "pieces":
            launches = [one for one in launches if not one.also_workspace]
        elif kernels == "stand-by":  # the workspace's first word reads as a refusal
            launches = [one for one in launches if one.also_workspace]
        elif kernels == "tiled":
            target = catalog.target(call.precision)
            launches = [Tiled().product(split._plain_values(target), target, call.a, call.b, call.c)]
        executable, pack = compiler.prepare(launches, precision), scalar_packer(precision)
        workspace = np.full(executable.workspace_bytes + 4096, 0xFF, np.uint8)  # NaN, whatever reads it
        arrays = [cl.array.to_device(queue, values) for values in (*buffers, workspace)]
        executable.enqueue(queue, [array.data for array in arrays], pack(alpha), pack(beta))
        assert (arrays[Slot.WORKSPACE].get()[executable.workspace_bytes :] == 0xFF).all()
        assert not capfd.readouterr().out
        return arrays[Slot.C].get()

    return run


@pytest.fixture
def product(run):
    def product(a, b, **options):
        problem = Problem("gemm", "c" if a.dtype.kind == "c" else "s", "NN", (len(a), *b.shape[::-1]))
        c = np.full((len(a), b.shape[1]), 7, a.dtype)
        return run(dense_call(problem), [a.copy(), b.copy(), c], **options)

    return product


def error_ratio(run, one, **options):
    return one.expectation().error_ratio(run(one.call, one.buffers, one.alpha, one.beta, **options))


def normal(shape, dtype=np.float32, seed=0):
    reals = np.random.default_rng(seed).standard_normal((*shape, np.dtype(dtype).itemsize // 4), np.float32)
    return reals.view(dtype).reshape(shape)


def slow(*cases):
    """Complex numbers, mirror images and stacks each take builds of their own."""
    return [
        pytest.param(*case if isinstance(case, tuple) else [case], marks=pytest.mark.slow) for case in cases
    ]


@pytest.mark.parametrize(
    "name",
    [
        "sgemm",
        "ssyrk",
        "ssyr2k",
        "strmm",
        *slow("cgemm", "csyr2k", "ctrmm", "ssymm", "chemm", "cherk", "cher2k"),
    ],
)
def test_every_form_is_right_on_ragged_and_unaligned_views(run, name):
    precision, routine = name[0], name[1:]
    for index, form in enumerate(ROUTINES[routine].forms):
        problem = Problem(routine, precision, form, ROUTINES[routine].shape_from((133, 71, 45)))
        assert error_ratio(run, edge_call(problem, odd=True)) < TOLERANCE, form
        assert error_ratio(run, edge_call(problem, odd=False), device=(H100, ONE_UNIT)[index % 2]) < TOLERANCE


@pytest.mark.parametrize("series", ["sgemm TN", "ssyr2k UN", *slow("cgemm NT")])
def test_sliced_sums_and_the_smallest_call_are_right(run, series):
    name, form = series.split()
    for one in edge_calls(Problem(name[1:], name[0], form, ()))[2:]:
        assert error_ratio(run, one, device=H100) < TOLERANCE


@pytest.mark.slow
def test_stacks_are_right_with_repeated_members_and_sliced_sums(run):
    for one in edge_calls(Problem("gemm", "s", "NT", (), batch=2))[-2:]:
        assert error_ratio(run, one) < TOLERANCE
        assert error_ratio(run, one, device=H100) < TOLERANCE


@pytest.mark.parametrize("form", ["LLN", "RUT"])
def test_a_solve_is_right_with_its_products_split(run, form):
    assert error_ratio(run, edge_call(Problem("trsm", "s", form, (100, 70)), odd=True)) < TOLERANCE


def factors(kind, dtype, k=4096):
    a, b = normal((48, k), dtype, seed=1), normal((k, 32), dtype, seed=2)
    if kind == "positive":
        a, b = (abs(x.view(np.float32)).view(dtype) for x in (a, b))
    if kind == "wide-ranging":
        rng = np.random.default_rng(3)
        a, b = (x * 2 ** rng.integers(-25, 25, x.shape).astype(np.float32) for x in (a, b))
    if kind == "cancelling in pairs":
        a[:, 1::2], b[1::2] = -a[:, ::2] * (1 + a[:, 1::2] / 4096), b[::2]
    if kind == "cancelling in halves":
        a[:, k // 2 :], b[k // 2 :] = -a[:, : k // 2], b[: k // 2]
    return a, b


KINDS = ["normal", "positive", "wide-ranging", "cancelling in pairs", "cancelling in halves"]


@pytest.mark.parametrize(
    ("kind", "dtype"), [*((kind, np.float32) for kind in KINDS), *slow(("normal", np.complex64))]
)
def test_the_error_of_long_sums_is_no_larger_than_the_plain_kernels(product, kind, dtype):
    a, b = factors(kind, dtype)
    wide_a, wide_b = (x.astype(np.result_type(x, np.float64)) for x in (a, b))
    exact, gauge = wide_a @ wide_b, abs(wide_a) @ abs(wide_b)
    ours, plain = (abs(product(a, b, kernels=kernels) - exact) / gauge for kernels in ("pieces", "stand-by"))
    assert ours.max() <= plain.max() and ours.mean() <= plain.mean()


@pytest.mark.parametrize("dtype", [np.float32, *slow(np.complex64)])
def test_products_with_a_permutation_are_exact(product, dtype):
    rng = np.random.default_rng(0)
    a = normal((70, 70), dtype) * 2 ** rng.integers(-70, 100, (70, 70)).astype(np.float32)
    a[0, :4] = 2 - 2.0**-23, 1 + 2.0**-23, 1 + 2.0**-8 + 2.0**-23, 2.0**-102
    order = rng.permutation(70)
    permutation = np.eye(70, dtype=dtype)[order]
    assert np.array_equal(product(permutation, a), a[order])
    assert np.array_equal(product(a, permutation.T), a[:, order])


def test_products_of_small_integers_are_exact(product):
    rng = np.random.default_rng(0)
    a, b = rng.integers(-1000, 1000, (40, 300)), rng.integers(-300, 300, (300, 40))
    assert np.array_equal(product(a.astype(np.float32), b.astype(np.float32)), a @ b)


def test_results_repeat_bit_for_bit(product):
    a, b = factors("normal", np.float32, k=1100)
    assert product(a, b, device=H100).tobytes() == product(a, b, device=H100).tobytes()


@pytest.mark.parametrize(
    ("in_a", "in_b", "scale"),
    [
        (np.inf, 1, 1),
        (1, -np.inf, 1),
        (np.nan, 1, 1),
        (np.finfo(np.float32).max, 1e-3, 1e-3),  # its first piece would be Inf
        (1e19, 1e19, 1),  # a sum might overflow
        (1, 1e-33, 1e10),
        (1e-42, 1, 1e10),
        (1e-20, 1e-20, 1),  # a product underflows
    ],
)
def test_what_the_pieces_cannot_stand_for_gets_the_plain_kernels_result(product, in_a, in_b, scale):
    a, b = (x * np.float32(scale) for x in factors("normal", np.float32, k=100))
    a[47, 99], b[99, 31] = in_a, in_b
    assert (product(a, b) == 7).all()
    assert np.array_equal(product(a, b, kernels="all"), product(a, b, kernels="tiled"), equal_nan=True)


def test_the_plain_kernel_leaves_the_result_of_ordinary_operands_alone(product):
    a, b = factors("normal", np.float32, k=100)
    a[:9], b[:, :9] = 0, -0.0
    assert np.array_equal(product(a, b, kernels="all"), product(a, b))
    assert not np.array_equal(product(a, b), product(a, b, kernels="tiled"))
    assert not product(a * 0, b).any()


@pytest.mark.parametrize("series", ["sgemm NN", "ssyrk LN", *slow("cgemm NN", "strmm RUN", "strsm LLN")])
def test_the_extreme_calls_of_a_trial_pass(run, series):
    name, form = series.split()
    for one in extreme_calls(Problem(name[1:], name[0], form, ())):
        assert error_ratio(run, one, kernels="all") < TOLERANCE


@pytest.mark.parametrize("key", ["sgemm NN 9x5x1100", "ssyr2k LN 9x1100", "strmm RUN 40x70"])
def test_a_refusal_works_with_sliced_sums_and_in_place(run, key):
    one = edge_call(Problem.parse(key), odd=True)
    left, _ = one.equation(one.buffers).products[0]
    left.stored[3, 4] = 1e-36
    assert error_ratio(run, one, device=H100) > TOLERANCE
    assert error_ratio(run, one, device=H100, kernels="all") < TOLERANCE


def test_the_extreme_calls_of_a_trial_catch_a_kernel_that_never_refuses(run, monkeypatch):
    arguments = split._arguments

    def without_spans(a, b, c, tiles, *packed):
        is_multiplying = c.ld > 0
        return arguments(
            a, b, c, tiles, *(one._replace(groups=0) if is_multiplying else one for one in packed)
        )

    monkeypatch.setattr(split, "_arguments", without_spans)
    infinite, _, huge, small = extreme_calls(Problem("gemm", "s", "NN", ()))
    for one in (infinite, huge, small, *extreme_calls(Problem("trsm", "s", "LLN", ()))):
        assert error_ratio(run, one) > TOLERANCE


class TestTheLibrary:
    @pytest.fixture
    def gemm(self, queue, compiler, monkeypatch, capfd):
        """Makes a call for which splitting is the default, and says which family served it, and why."""
        monkeypatch.setattr(device_calls, "Compiler", lambda *_: compiler)
        monkeypatch.setattr(split.Split, "pays", lambda *_: True)
        guess = {"tile_m": 64, "tile_n": 64, "stages": 2, "band": 4, "fill": 1}
        monkeypatch.setattr(split.Split, "guesses", lambda *_: iter([guess]))
        monkeypatch.setattr(Catalog, "plain_variants", lambda self, _: iter([small_plain(self.target("s"))]))
        monkeypatch.setenv("TUITUNE_LOG", "1")

        def gemm(device=H100):
            monkeypatch.setattr(device_calls, "describe", lambda _: device)
            a, b = normal((40, 50)), normal((50, 60))
            operands = [cl.array.to_device(queue, x) for x in (a, b)]
            capfd.readouterr()
            assert np.allclose(blas.gemm(*operands).get(), a @ b, atol=1e-4)
            return capfd.readouterr().err

        blas.reload()
        yield gemm
        blas.reload()

    def test_it_splits_unless_the_switch_is_off(self, gemm, monkeypatch):
        assert "; variant split " in gemm()
        monkeypatch.setenv("TUITUNE_SPLIT", "0")
        blas.reload()
        assert "; variant tiled " in gemm()

    def test_it_falls_back_where_the_workspace_is_over_the_limit(self, gemm):
        assert "; variant tiled " in gemm(H100._replace(max_buffer=20_000))

    def test_it_falls_back_where_the_memory_turns_out_to_be_full(self, gemm, monkeypatch):
        copy = cl.enqueue_copy

        def fail_at_first_use(queue, to, source, **options):
            if to is source:
                raise cl.MemoryError("clEnqueueCopyBuffer failed: MEM_OBJECT_ALLOCATION_FAILURE")
            return copy(queue, to, source, **options)

        monkeypatch.setattr(cl, "enqueue_copy", fail_at_first_use)
        log = gemm()
        assert "there is no room" in log and "; variant tiled " in log

    def test_it_falls_back_where_the_driver_refuses_the_ptx(self, gemm, compiler, monkeypatch):
        kept = {program: built for program, built in compiler._built.items() if not program.ptx_step}
        monkeypatch.setattr(compiler, "_built", kept)
        monkeypatch.setitem(launch.PTX_STEPS, "sm_90a", lambda ptx: b"not a program")
        with pytest.warns(blas.DatabaseWarning, match="does not build with this driver"):
            assert "; variant tiled " in gemm()
