"""Which variant a shape gets when it has no winner of its own. No device is needed."""

import math

import numpy as np
import pytest

from tests.kernels.known_devices import CYPRESS, H100, WIDE_CPU, ZEN_3
from tuitune.kernels import choice
from tuitune.kernels.catalog import Catalog
from tuitune.kernels.measured_defaults import Measured
from tuitune.kernels.model.call import Slot, dense_call
from tuitune.kernels.model.problem import Problem
from tuitune.kernels.model.variant import Variant

INTEL = CYPRESS._replace(platform="Intel(R) OpenCL Graphics", name="Intel(R) Arc(TM) A770 Graphics")
LARGE = Problem.parse("sgemm NN 4096x4096x4096")


@pytest.fixture(autouse=True)
def without_splitting(monkeypatch):
    monkeypatch.setenv("TUITUNE_SPLIT", "0")


def changed(variant, **parameters):
    return Variant.of(variant.family, variant.parameters | parameters)


def products(catalog, problem, variant):
    launches = catalog.launches(dense_call(problem), variant)
    return [launch for launch in launches if launch.program.kernel == "multiply"]


@pytest.mark.parametrize("device", [H100, CYPRESS, INTEL], ids=lambda device: device.name)
@pytest.mark.parametrize("precision", "sd")
@pytest.mark.parametrize(
    "case",
    [
        "NT 1x5000x3000",
        "NN 7000x2x1500",
        "NN 30x9000x2000",
        "TN 8x8x700000",
        "NN 500x10x90000",
        "NN 3000x3000x3000",
    ],
)
def test_a_default_fills_the_device_and_wastes_little_of_its_tiles(device, precision, case):
    catalog, problem = Catalog(device), Problem.parse(f"{precision}gemm {case}")
    default, (m, n, _) = catalog.default(problem), problem.shape
    first = products(catalog, problem, default)[0]
    assert math.prod(first.groups) >= 0.7 * device.compute_units
    for size, tile in (m, default.values.tile_m), (n, default.values.tile_n):
        assert -size % tile <= max(size / 2, 24)


@pytest.mark.parametrize(
    ("case", "unaligned"),
    [
        ("sgemm NN 2000x2000x2001", 1),
        ("sgemm NN 2001x2002x2000", 2),
        ("dgemm NT 2000x2000x2001", 3),
        ("dgemm NN 2002x2002x2002", 0),
    ],
)
def test_a_default_loads_scalars_from_just_the_factors_without_alignment(case, unaligned):
    default = Catalog(H100).default(Problem.parse(case)).values
    assert (default.ragged, default.unaligned) == (1, unaligned)


@pytest.mark.parametrize(
    ("shape", "ragged"), [("4096x4096x4096", 0), ("4096x4099x4096", 1), ("4096x4096x4099", 1)]
)
def test_a_guess_in_z_allows_for_edges_only_where_its_tiles_have_them(shape, ragged):
    assert next(Catalog(H100).chooser.guesses(Problem.parse(f"zgemm NN {shape}"))).values.ragged == ragged


def test_gpus_with_few_registers_get_smaller_items():
    def sums(device):
        return max(one.values.item_m * one.values.item_n for one in Catalog(device).first_variants(LARGE))

    assert (sums(H100), sums(CYPRESS), sums(INTEL)) == (128, 64, 32)


@pytest.mark.parametrize(
    "shape", [(2100, 2100, 2100), (1500, 1480, 900), (17000, 128, 2000), (100, 17000, 2000)]
)
def test_balancing_leaves_whole_waves_and_splits_the_sums_of_the_rest(shape):
    catalog, problem = Catalog(H100), Problem("gemm", "d", "NN", shape)
    variant = changed(catalog.default(LARGE._replace(precision="d")), fill=1, balance=1)
    whole, rest = products(catalog, problem, variant)
    assert whole.groups[1] == 1 and -whole.groups[0] % H100.compute_units < 20
    assert rest.groups[1] > 1 and math.prod(rest.groups) <= H100.compute_units

    written, n = np.zeros(shape[:2], np.int8), shape[1]
    for launch in catalog.launches(dense_call(problem), variant):
        given = launch.arguments
        if launch.buffers.c == Slot.C and given["m"] == 1:
            written.ravel()[given["c_offset"] :][: given["n"]] += 1
        elif launch.buffers.c == Slot.C:
            row, column = divmod(given.get("c.offset", given.get("c_offset")), n)
            written[row : row + given["m"], column : column + given["n"]] += 1
    assert (written == 1).all()
    unbalanced = changed(variant, balance=0)
    assert catalog.chooser.seconds(problem, variant) < catalog.chooser.seconds(problem, unbalanced)


def carried(device, gain, case):
    catalog = Catalog(device)
    winner = changed(catalog.default(LARGE), **({} if device.is_cpu else {"snake": 0}))
    return catalog.chooser.carry(LARGE, winner, gain, Problem.parse(f"sgemm NN {case}"))


@pytest.mark.parametrize("device", [H100, CYPRESS], ids=lambda device: device.name)
def test_a_winner_serves_another_shape_only_with_a_clear_lead_there(device):
    assert carried(device, 1.4, "8192x8192x8192").variant.values.snake == 0
    assert not carried(device, 1.05, "8192x8192x8192")
    assert not carried(device, 1.4, "4096x8x4096") and not carried(device, 1.4, "100x100x100")
    assert carried(device, 1.0, "4096x4096x4096").lead == math.inf


@pytest.mark.parametrize(("gain", "serves"), [(1.4, True), (1.05, False)])
def test_a_shipped_winner_is_weighed_by_its_gain_too(gain, serves, monkeypatch):
    winner = changed(next(Catalog(H100).chooser.guesses(LARGE)), snake=0)
    monkeypatch.setattr(choice, "measured_winners", lambda *_: {LARGE: Measured(winner, gain)})
    assert Catalog(H100).default(LARGE) == winner
    assert (Catalog(H100).default(LARGE._replace(shape=(8192,) * 3)).values.snake == 0) == serves


def test_a_carried_winner_has_its_sums_split_as_the_new_shape_needs():
    catalog, tuned, deep = Catalog(CYPRESS), *(Problem("gemm", "s", "NN", (128, 128, k)) for k in (256, 4096))
    winner = changed(catalog.default(deep), fill=0, snake=0)
    variant = catalog.chooser.carry(tuned, winner, 3, deep).variant
    assert variant == changed(catalog.default(deep), snake=0) and variant.values.fill > 0


def test_a_winner_from_before_todays_defaults_serves_like_shapes_and_no_others():
    assert carried(CYPRESS, None, "8192x8192x8192") and not carried(CYPRESS, None, "4096x8x4096")


def test_results_from_before_the_thin_family_are_incomplete_only_where_it_should_win():
    catalog, released = Catalog(CYPRESS), "9df040d25965"
    assert catalog.is_incomplete(Problem.parse("sgemm NT 1x5000x3000"), released)
    assert not catalog.is_incomplete(LARGE, released)
    assert not catalog.met_todays_default(LARGE, released)
    assert catalog.met_todays_default(LARGE, catalog.source_stamp(LARGE))


def test_a_cpu_gets_its_nearest_winner_for_any_shape_with_the_same_default():
    assert carried(ZEN_3, 1.0, "4096x8x4096").lead == math.inf


@pytest.mark.parametrize("device", [H100, ZEN_3._replace(vector_bytes=64)], ids=lambda device: device.name)
def test_the_winner_of_a_lone_product_says_nothing_about_a_long_stack_of_them(device):
    catalog, lone = Catalog(device), Problem.parse("sgemm NN 32x32x32")
    winner = catalog.default(lone)
    assert not catalog.chooser.carry(lone, winner, 3, lone._replace(batch=1000))
    assert catalog.chooser.carry(lone._replace(batch=900), winner, 9, lone._replace(batch=1000))


def test_a_cpu_gives_a_narrow_product_a_narrow_kernel_and_no_squares_winner():
    catalog, narrow = Catalog(WIDE_CPU), Problem.parse("sgemm NN 32x32x16384")
    small, winner = Problem.parse("sgemm NN 32x32x32"), changed(catalog.default(LARGE), panels=8)
    assert [catalog.default(one).parameters["item_vectors"] for one in (LARGE, small, narrow)] == [4, 4, 2]
    assert catalog.chooser.carry(LARGE, winner, 1.2, small)
    assert not catalog.chooser.carry(LARGE, winner, 1.2, narrow)
    assert not catalog.chooser.carry(narrow, catalog.default(narrow), 1.2, LARGE)
