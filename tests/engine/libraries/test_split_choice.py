"""Where the optional splitting family is chosen, by the defaults, the winners and the tuner."""

import pytest

from tests.engine.made_up import case, tuned, write
from tests.kernels.known_devices import H100
from tuitune.engine.libraries.blas.cases import problem_of
from tuitune.engine.libraries.builtin import BuiltinKernels
from tuitune.engine.libraries.lookup import Lookup
from tuitune.engine.planning.plan import Request, is_satisfied, plan_records
from tuitune.engine.store.records import Disqualified
from tuitune.engine.tuning.agenda import Agenda
from tuitune.kernels.catalog import Catalog
from tuitune.kernels.model.call import dense_call
from tuitune.kernels.model.problem import Problem
from tuitune.kernels.model.variant import family_of

LARGE, SMALL = case("sgemm NN 4096x4096x4096"), case("sgemm NN 800x800x800")
SPLIT = "split band=16 fill=1 stages=3 tile_m=128 tile_n=128"


def plain(of):
    return str(next(Catalog(H100).plain_variants(problem_of(of))))


def choose(db, key):
    return Lookup(db, H100).choose(Problem.parse(key))


@pytest.mark.parametrize(
    ("key", "splits"),
    [
        *((f"{name} 4096x4096x4096", True) for name in ("sgemm TN", "cgemm NT")),
        *((f"{name} 4096x4096", True) for name in ("ssyrk LN", "csyr2k UT", "strmm RUN", "ctrsm LLN")),
        ("sgemm NN 8192x8192x128", True),
        ("dgemm NN 4096x4096x4096", False),
        ("sgemm NN 512x512x512", False),
        ("sgemm NN 64x4096x4096", False),
        ("sgemm NN 256x256x32768", False),
        ("sgemm NN 2048x2048x32", False),
        ("sgemm NT 6001x6001x61", False),  # unaligned rows of C are slow to write
        ("strsm LLN 4096x128", False),
        ("strsm LLN 200x100000", False),
        ("sgemm NN 50000x50000x50000", False),  # the pieces would be over the limit for one buffer
    ],
)
def test_it_is_the_default_only_where_it_pays_and_has_room(key, splits):
    assert (Catalog(H100).default(Problem.parse(key)).family == "split") == splits


def test_a_product_that_small_tiles_can_spread_over_the_device_has_no_sums_sliced():
    catalog, problem = Catalog(H100), Problem.parse("sgemm NN 1024x1024x1024")
    launches = catalog.launches(dense_call(problem), catalog.default(problem))
    assert [launch.program.kernel for launch in launches] == ["pack", "multiply", "multiply"]
    assert launches[1].groups == (128, 1)


def test_a_search_tries_both_kinds_early_and_only_plain_ones_when_switched_off(monkeypatch):
    for one in (LARGE, SMALL):
        assert {"split", "tiled"} <= set(map(family_of, BuiltinKernels(H100).first_variants(one)[:3]))
    monkeypatch.setenv("TUITUNE_SPLIT", "0")
    kernels = BuiltinKernels(H100)
    assert "split" not in map(family_of, kernels.first_variants(LARGE))
    assert "split" not in [space.family for space in kernels.spaces(LARGE)]
    assert kernels.accepts(LARGE, SPLIT) and not kernels.may_try(LARGE, SPLIT)


def test_a_winner_that_splits_serves_only_shapes_where_that_pays(db, monkeypatch):
    write(db, *tuned(LARGE, SPLIT, device=H100), *tuned(SMALL, SPLIT, device=H100), device=H100)
    for key in (LARGE.key, SMALL.key, "sgemm NN 5000x5000x5000"):
        assert str(choose(db, key).variant) == SPLIT
    assert choose(db, "sgemm NN 500x500x500").variant.family != "split"
    monkeypatch.setenv("TUITUNE_SPLIT", "0")
    choice = choose(db, LARGE.key)
    assert str(choice.variant) == plain(LARGE) and "TUITUNE_SPLIT=0" in choice.reason


def test_a_plain_winner_holds_where_it_beat_splitting_on_a_like_shape(db):
    write(db, *tuned(SMALL, plain(SMALL), device=H100), device=H100)
    assert choose(db, SMALL.key).source == "tuned"
    assert choose(db, "sgemm NN 1700x1700x1700").variant.family == "split"
    write(db, *tuned(LARGE, plain(LARGE), device=H100), device=H100)
    assert str(choose(db, LARGE.key).variant) == plain(LARGE)


def test_a_winner_that_never_met_splitting_gives_way_to_it_and_is_tuned_again(db, monkeypatch):
    request = Request((LARGE,), variants=2)
    with monkeypatch.context() as before:
        before.setenv("TUITUNE_SPLIT", "0")
        crash = Disqualified(4, LARGE.key, "thin crashes=1", "crash")
        database = write(db, *tuned(LARGE, device=H100), crash, device=H100)
        assert choose(db, LARGE.key).source == "tuned"
        assert is_satisfied(database, request, BuiltinKernels(H100))
    choice = choose(db, LARGE.key)
    assert choice.variant.family == "split" and "chosen without the family split" in choice.reason
    kernels = BuiltinKernels(H100)
    database = write(db, *plan_records(database, request, kernels), device=H100)
    _, variant = Agenda(database, kernels, [LARGE.key], 2).next_trial({}, 1)
    assert family_of(variant) == "split" and list(database.cases[LARGE.key].banned) == [crash.variant]


def test_a_plain_default_follows_a_splitting_winner_that_was_found_wrong(db):
    wrong = Disqualified(4, LARGE.key, SPLIT, "wrong", "a NaN")
    write(db, *tuned(LARGE, SPLIT, device=H100), wrong, device=H100)
    assert str(choose(db, LARGE.key).variant) == plain(LARGE)


@pytest.mark.parametrize(
    ("key", "packed"), [("sgemm NT 4096x4096x4096", 2), ("ssyrk LN 4096x4096", 1), ("ssyr2k UT 4096x4096", 2)]
)
def test_each_real_operand_is_packed_once(key, packed):
    catalog, problem = Catalog(H100), Problem.parse(key)
    launches = catalog.launches(dense_call(problem), catalog.default(problem))
    (pack,) = (launch for launch in launches if launch.program.kernel == "pack")
    assert pack.workspace_bytes == pytest.approx(packed * 6 * 4096**2, rel=1e-3)
