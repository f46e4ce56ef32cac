"""The core for 16-bit numbers: on a Hopper GPU as it is, and elsewhere with its instructions emulated."""

import pytest

from tests.kernels.emulated_hopper import emulate
from tests.kernels.known_devices import H100
from tuitune.engine.checking.edge_cases import edge_call
from tuitune.engine.opencl.bench.harness import Harness
from tuitune.kernels.catalog import Catalog
from tuitune.kernels.level3 import wgmma
from tuitune.kernels.model import sources
from tuitune.kernels.model.call import Slot, dense_call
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
    def check(key, odd, tile=(64, 64), units=1, balance=0):
        """With one compute unit no sum is sliced, and a work-group takes many tiles. Returns the launches."""
        one = edge_call(Problem.parse(key), odd)
        text = f"wgmma tile_m={tile[0]} tile_n={tile[1]} tile_k=64 stages=2 fill=1 balance={balance}"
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


@pytest.mark.parametrize(
    ("key", "units", "expected"),
    [
        ("hgemm NN 67x131x75", 1, "combine combine multiply"),
        ("hgemm NN 67x19x75", 1, "combine multiply"),
        # The last row or column of tiles has its sums sliced, and those must not land on the copies.
        ("hgemm NN 264x50x300", 4, "combine combine multiply multiply combine"),
        pytest.param(
            "bgemm TT 50x264x300", 4, "combine combine multiply multiply combine", marks=pytest.mark.slow
        ),
        pytest.param("hgemm NN 35x40x21 batch 3", 1, "combine combine multiply", marks=pytest.mark.slow),
        pytest.param("hgemm NN 35x40x21 batch 12", 1, "multiply", marks=pytest.mark.slow),  # both repeat
    ],
)
def test_unaligned_factors_that_are_read_often_are_copied_first(check, monkeypatch, key, units, expected):
    monkeypatch.setattr(wgmma, "_COPYING", {8: (0, 32)})
    launches = check(key, odd=True, units=units, balance=1)
    assert [launch.program.kernel for launch in launches] == expected.split()


@pytest.mark.parametrize(
    ("key", "copied"),
    [
        ("hgemm NN 4096x4096x4096", ""),
        ("hgemm NN 4001x4001x4001", "AB"),
        ("hgemm NN 1024x50257x768", "B"),
        ("hgemm NT 1024x50257x768", ""),
        ("hgemm NN 5000x5000x5000", "AB"),
        ("hgemm NN 5008x5008x5008", ""),
        ("hgemm NN 2008x2008x2008", ""),
        ("hgemm NN 128x361x128 batch 36", ""),
    ],
)
def test_only_factors_that_gain_by_it_are_copied(key, copied):
    catalog, problem = Catalog(H100), Problem.parse(key)
    launches = catalog.launches(dense_call(problem), catalog.default(problem))
    read = [launch.buffers.a for launch in launches if launch.program.kernel == "combine"]
    assert "".join(slot.name for slot in read if slot != Slot.WORKSPACE) == copied
