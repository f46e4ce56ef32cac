"""The core for 16-bit numbers: on a Hopper GPU as it is, and elsewhere with its instructions emulated."""

import pytest

from tests.kernels.emulated_hopper import emulate
from tests.kernels.known_devices import H100
from tuitune.engine.checking.edge_cases import edge_call
from tuitune.engine.opencl.bench.harness import Harness
from tuitune.kernels.catalog import Catalog
from tuitune.kernels.model import sources
from tuitune.kernels.model.precision import PRECISIONS
from tuitune.kernels.model.problem import Problem
from tuitune.kernels.model.variant import Variant


@pytest.fixture(scope="module")
def harness(listing):
    with pytest.MonkeyPatch.context() as patch:
        if listing.device.nvidia_capability != 90:
            emulate(patch)
        yield Harness(listing)
    sources.code_of.cache_clear()


@pytest.fixture
def check(harness, capfd):
    def check(key, odd, tile=(64, 64), units=1):
        """With one compute unit no sum is sliced, and a work-group takes many tiles. Returns the launches."""
        one = edge_call(Problem.parse(key), odd)
        text = f"wgmma tile_m={tile[0]} tile_n={tile[1]} tile_k=64 stages=2 fill=1 balance=0"
        launches = Catalog(H100._replace(compute_units=units)).launches(one.call, Variant.parse(text))
        precision = PRECISIONS[one.problem.precision]
        harness.check_edge_call(
            one,
            one.expectation(),
            lambda buffers: harness.launch(launches, precision, buffers, one.alpha, one.beta),
        )
        assert not capfd.readouterr().out
        return launches

    return check


@pytest.mark.parametrize(
    ("series", "tile"),
    [
        ("hgemm NN", (64, 64)),
        pytest.param("bgemm TT", (128, 192), marks=pytest.mark.slow),
    ],
)
def test_whole_overhanging_and_unaligned_tiles_are_right(check, series, tile):
    assert len(check(f"{series} 136x264x200", odd=False, tile=tile)) == 1
    assert len(check(f"{series} 67x131x75", odd=True, tile=tile)) == 1


@pytest.mark.slow
def test_a_stack_is_one_launch_and_sliced_sums_are_rounded_once(check):
    assert len(check("hgemm NT 35x19x21 batch 12", odd=True)) == 1
    assert len(check("hgemm NT 72x40x600 batch 3", odd=False)) == 1
    assert len(check("hgemm NT 72x40x600 batch 3", odd=False, units=132)) == 2
