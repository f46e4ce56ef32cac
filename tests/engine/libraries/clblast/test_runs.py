"""A real engine on CLBlast's cases, with made-up times."""

import json
import os

import pytest

from tests.engine.libraries.clblast.pretend import PretendCLBlast, all_won
from tests.engine.made_up import GPU, write
from tests.engine.planted import wait_for
from tuitune.engine.host.devices import Listing
from tuitune.engine.libraries.blas.cases import details_of, problems_of
from tuitune.engine.libraries.blas.scope import BlasScope
from tuitune.engine.libraries.clblast.results import results_of
from tuitune.engine.planning.plan import Selection, is_satisfied, unfinished
from tuitune.engine.service.client import Watch, start_engine
from tuitune.engine.service.protocol import Job
from tuitune.engine.store.database import Database
from tuitune.engine.store.folder import database_path
from tuitune.engine.store.records import Closed, Demoted, Note, Planned, Started, Trial

TUNABLE = PretendCLBlast(GPU)
INDIRECT, DIRECT, SWITCH = (f"CLBlast s{kernel}" for kernel in ("Xgemm", "XgemmDirect", "GemmRoutine"))


def request(*sizes, variants=3):
    shapes = tuple((size,) for size in sizes)
    return Selection(
        BlasScope(("gemm",), ("s",), sizes=shapes), variants=variants, library="clblast"
    ).request(GPU)


def first_variants(asked, index=0):
    return TUNABLE.first_variants(asked.cases[index])[1:]


@pytest.fixture
def run(db, some_build, monkeypatch):
    def run(asked, plot):
        monkeypatch.setenv("PRETEND", json.dumps(plot))
        path, tunable = database_path(db, GPU), f"{PretendCLBlast.__module__}:PretendCLBlast"
        with Watch(path) as watch:
            start_engine(Job(os.fsencode(path), Listing("0:0", GPU, {}), asked, tunable, engines=1000))
            wait_for(lambda: watch.update() or watch.state == "idle")
        database = Database.read(path)
        assert database.ended.reason == "complete" and database.progress().complete
        return database

    return run


def notes(database):
    return " ".join(event.text for _, event in database.events if isinstance(event, Note))


def test_the_fastest_variant_does_not_win_if_it_is_wrong_in_another_routine(run):
    asked = request(4096)
    fastest, second = first_variants(asked)[:2]
    state = run(asked, {fastest: {"*": 0.5, "wrong": "syr2k"}, second: {"*": 0.8}}).cases[INDIRECT]
    assert state.winner.variant == second and state.banned == {fastest: "wrong"}


def test_a_fault_that_the_stock_library_has_too_is_told_and_blames_no_variant(run):
    asked = request(4096)
    fastest = first_variants(asked)[0]
    database = run(asked, {fastest: {"*": 0.5, "wrong": "trsm"}, "stock": {"wrong": "trsm"}})
    assert database.cases[INDIRECT].winner.variant == fastest
    assert "the default is wrong too" in notes(database) and "in trsm" in notes(database)


def test_a_wrong_variant_is_not_excused_by_a_stock_library_that_cannot_run(run):
    asked = request(4096)
    fastest = first_variants(asked)[0]
    state = run(asked, {fastest: {"*": 0.5, "wrong": "syrk"}, "stock": {"launch": "syrk"}}).cases[INDIRECT]
    assert state.winner.variant == "stock" and state.banned == {fastest: "wrong"}


def test_a_small_size_does_not_cost_the_winner_for_the_large_ones(run):
    fastest = first_variants(request(4096))[0]
    run(request(4096), plot := {fastest: {"4096": 0.3, "64": 1.3}})
    assert run(request(64), plot).cases[INDIRECT].winner.variant == fastest


def test_a_size_that_has_failed_does_not_join_the_next(db, run):
    [case] = request(8192).cases
    write(db, Planned(case, 3, TUNABLE.stamp(case)), Closed(1.0, case.key, "failed", "too large"))
    assert details_of(run(request(2048), {}).cases[INDIRECT].winner.case).shape == (2048,) * 3


def test_the_switch_is_unfinished_once_a_winner_that_it_builds_on_is_lost(db, some_build):
    winner = all_won(db, GPU).cases[INDIRECT].winner
    database = write(db, Demoted(5.0, INDIRECT, winner.variant, "slower"), winner._replace(variant="stock"))
    assert [case.key for case in unfinished(database).cases] == [SWITCH]


def test_a_case_whose_plan_is_damaged_does_not_keep_the_others_from_resuming(db, some_build):
    _, direct, _ = request(64).cases
    started = Started(1.0, GPU, "host", 1, "boot", (INDIRECT, DIRECT))
    database = write(
        db, started, Planned(direct, 3, TUNABLE.stamp(direct)), Trial(2.0, INDIRECT, "stock", "ok", 1.0)
    )
    assert unfinished(database).cases == (direct,)


def test_the_fastest_variant_overall_does_not_win_if_it_is_slower_on_one_shape(run):
    asked = request(4096, 2048)
    lopsided, even = first_variants(asked)[:2]
    database = run(asked, {lopsided: {"4096": 0.1, "2048": 1.2}, even: {"*": 0.9}})
    assert database.cases[INDIRECT].winner.variant == even
    assert "1.20 times as long as the default on sgemm NN 2048x2048x2048" in notes(database)


def test_a_switch_size_does_not_win_either_if_it_is_slower_on_one_shape(run):
    asked = request(64)
    lopsided, even = first_variants(asked, 2)[:2]
    database = run(asked, {lopsided: {"*": 0.1, "384": 1.3}, even: {"*": 0.9}})
    assert database.cases[SWITCH].winner.variant == even and "on sgemm NN 384x384x384" in notes(database)


def test_where_nothing_beats_the_stock_library_nothing_is_overridden(run):
    database = run(request(4096), {})
    assert database.cases[INDIRECT].winner.variant == "stock" and results_of(database) == []


def test_shapes_add_up_and_a_selection_within_them_is_complete(run):
    run(request(4096), {})
    database = run(request(2048), {})
    assert [problem.shape[0] for problem in problems_of(database.cases[INDIRECT].case)] == [4096, 2048]
    assert database.outcomes["ok"] == 6
    assert is_satisfied(database, request(4096), TUNABLE) and not is_satisfied(
        database, request(3000), TUNABLE
    )


def test_the_switch_is_set_last_for_the_winners_and_again_when_one_of_them_may_change(run):
    asked = request(4096, 64)
    first, _, deeper = first_variants(asked)[:3]
    plot = {first: {"*": 0.5}, deeper: {"*": 0.2}, first_variants(asked, 2)[0]: {"*": 0.4}}
    database = run(asked, plot)
    trials = [record.case for record in Database(database.path).catch_up() if isinstance(record, Trial)]
    assert trials[-3:] == [SWITCH] * 3 and len(trials) == 9
    assert database.cases[SWITCH].winner.case.given == (first, "stock")
    assert [result.kernel for result in results_of(database)] == ["Xgemm", "GemmRoutine"]

    length = database.length
    database = run(request(4096, variants=4), plot)
    assert database.cases[SWITCH].winner.case.given == (deeper, "stock")
    replay, percents, exported = Database(database.path), [], []
    list(replay.catch_up(length))
    for record in replay.catch_up():
        exported.append([result.kernel for result in results_of(replay)])
        percents += [replay.run_progress().percent] * (percents != [] or isinstance(record, Trial))
        assert not isinstance(record, Planned) or record.case.key != DIRECT
    assert percents == sorted(percents)
    assert ["Xgemm"] in exported, "a switch that was set for the old winner must not be exported"
