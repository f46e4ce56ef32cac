"""Exports, merging and checking, on a made-up device whose variants behave as a test says."""

import asyncio
import json
from itertools import permutations

import pytest

from tests.engine.made_up import (
    GPU,
    KERNELS,
    OTHER_GPU,
    InstantBuilders,
    case,
    tuned,
    variants,
    write,
    writer_in,
)
from tuitune.engine.errors import TuituneError
from tuitune.engine.libraries.blas.cases import problem_of
from tuitune.engine.libraries.lookup import Lookup
from tuitune.engine.sharing import exports
from tuitune.engine.sharing.imports import read_import_file
from tuitune.engine.sharing.merging import merge_records, seed_records
from tuitune.engine.store.records import Binary, Closed, Planned, Stamp, Started, Stored, Trial
from tuitune.engine.tuning.rematch import is_slower
from tuitune.engine.tuning.winner_check import Checker
from tuitune.engine.workers.messages import Reply

CASE, SMALL = case(), case("dgemv T 64x32")
DEFAULT, FIRST, SECOND, THIRD = variants(CASE)
STAMP = KERNELS.stamp(CASE)


class ScriptedReferee:
    """A variant takes its listed seconds, or fails with its listed outcome. Others take 1 s."""

    def __init__(self, behaviour):
        self.behaviour, self.runner = {DEFAULT: 2.0} | behaviour, self

    async def retire_if_worn(self):
        pass

    async def perform(self, order, marked):
        return self._reply(order.variants)

    async def run_trial(self, case, variant, default):
        return self._reply([variant])

    def _reply(self, variants):
        results = [self.behaviour.get(variant, 1.0) for variant in variants]
        failures = [result for result in results if isinstance(result, str)]
        return Reply(failures[0], "as told") if failures else Reply(times=tuple((t,) * 7 for t in results))


def check(folder, behaviour=None, offers_only=False, builders=None):
    findings = []
    with writer_in(folder) as writer:
        checker = Checker(writer, KERNELS, ScriptedReferee(behaviour or {}), builders or InstantBuilders())
        asyncio.run(checker.check(list(writer.database.cases.values()), findings.append, offers_only))
    return [finding.verdict for finding in findings]


def merge(folder, path):
    [source] = read_import_file(path)
    return write(folder, *merge_records(write(folder), source, KERNELS))


def imported(folder, *paths, behaviour=None):
    for path in paths:
        merge(folder, path)
        check(folder, behaviour, offers_only=True)
    return write(folder)


def used(folder):
    choice = Lookup(folder, GPU).choose(problem_of(CASE))
    return choice.source, str(choice.variant)


def export(database, path):
    path.write_bytes(exports.encode(exports.exportable([database]), path.suffix))
    return path


@pytest.fixture
def elsewhere(tmp_path):
    """Makes a database with these records in a new folder."""
    folders = (tmp_path / f"elsewhere-{number}" for number in range(99))
    return lambda *records, **where: write(next(folders), *records, **where)


@pytest.mark.parametrize("ending", [".json", ".csv", ".tunepack"])
def test_an_export_offers_what_its_database_does_and_tells_nothing_private(elsewhere, tmp_path, ending):
    private = Started(0, GPU, "secret-host", 1, "secret-boot", ()), Binary("f", b"secret-code")
    failure = Trial(0, CASE.key, THIRD, "build", None, "secret", "/home/secret/a.cl")
    database = elsewhere(*private, *tuned(CASE._replace(calls=7)), failure, *tuned(SMALL))
    path = export(database, tmp_path / f"winners{ending}")
    [theirs], [whole] = read_import_file(path), read_import_file(database.path)
    assert theirs.device == GPU
    assert {entry.offer for entry in theirs.entries} == {entry.offer for entry in whole.entries}
    assert b"secret" not in path.read_bytes()


def test_an_offer_is_used_only_once_it_has_been_checked(db, elsewhere):
    assert not merge(db, elsewhere(*tuned(CASE, FIRST)).path).progress().complete
    assert used(db) == ("default", DEFAULT)
    assert check(db, offers_only=True) == ["confirmed"]
    assert used(db) == ("tuned", FIRST) and write(db).progress().complete


@pytest.mark.parametrize("behaviour", [{}, {FIRST: "wrong"}, {FIRST: 9.0}])
def test_importing_twice_changes_no_byte(db, elsewhere, behaviour):
    path = elsewhere(*tuned(CASE, FIRST), *tuned(SMALL)).path
    once = imported(db, path, behaviour=behaviour).path.read_bytes()
    assert imported(db, path, behaviour=behaviour).path.read_bytes() == once


@pytest.mark.parametrize(
    ("behaviour", "best"), [({}, SECOND), ({SECOND: "wrong"}, FIRST), ({SECOND: 9.0}, FIRST)]
)
def test_the_order_of_imports_does_not_matter(elsewhere, tmp_path, behaviour, best):
    paths = [
        elsewhere(*tuned(CASE, FIRST, 1.0, trials=40)).path,
        export(elsewhere(*tuned(CASE, SECOND, 0.5), *tuned(SMALL)), tmp_path / "second.json"),
        elsewhere(Planned(CASE, 6, STAMP), Closed(0, CASE.key, "failed", "nothing built")).path,
    ]
    for number, order in enumerate(permutations(paths)):
        database = imported(tmp_path / str(number), *order, behaviour=behaviour)
        state = database.cases[CASE.key]
        assert (state.winner.variant, state.confirmed, state.variants, state.standing) == (
            best,
            40,
            6,
            "done",
        )
        assert database.progress()[:2] == (2, 2)


def test_a_winner_that_was_tuned_here_is_never_displaced(db, elsewhere):
    own = write(db, *tuned(CASE, FIRST)).cases[CASE.key].winner
    database = imported(db, elsewhere(*tuned(CASE, SECOND, 1e-9, trials=200)).path)
    assert database.cases[CASE.key].winner == own and database.progress().complete


def test_a_database_brings_its_unfinished_plan_and_its_failures_but_no_binary(db, elsewhere):
    failure = Trial(0, CASE.key, THIRD, "build", None, "no", "the log")
    binaries = Binary("f", b"machine code"), Stored(CASE.key, FIRST)
    source = elsewhere(*tuned(CASE, FIRST), failure, *binaries, Planned(SMALL, 6, KERNELS.stamp(SMALL)))
    database = imported(db, source.path)
    assert database.progress()[:2] == (2, 1)
    assert database.outcomes == source.outcomes and database.log_at(database.events[0][0]) == "the log"
    assert b"machine code" not in database.path.read_bytes()


def test_a_search_counts_as_done_under_another_driver_but_not_for_other_kernels(elsewhere, tmp_path):
    for stamp, complete in [(Stamp("0.9", STAMP.source), True), (Stamp(STAMP.driver, "older"), False)]:
        folder = tmp_path / str(complete)
        assert (
            imported(folder, elsewhere(*tuned(CASE, FIRST, stamp=stamp)).path).progress().complete is complete
        )
        assert used(folder) == ("tuned", FIRST)


def test_an_import_settles_a_case_again_after_a_change_of_driver(db, elsewhere):
    write(db, *tuned(CASE, FIRST, device=GPU._replace(driver="0.9"), imported=True))
    database = imported(db, elsewhere(*tuned(CASE, FIRST)).path)
    assert database.progress().complete and database.cases[CASE.key].winner.stamp == STAMP


def test_another_models_winners_become_seeds_once_and_join_no_plan(db, elsewhere):
    [source] = read_import_file(elsewhere(*tuned(CASE, FIRST), device=OTHER_GPU).path)
    database = write(db, *seed_records(write(db), source, KERNELS))
    assert [seed.variant for seed in database.seeds] == [FIRST]
    assert not database.cases and not seed_records(database, source, KERNELS)
    assert used(db) == ("default", DEFAULT)


def test_a_case_from_a_card_with_more_memory_is_left_out(db, elsewhere):
    larger, huge = GPU._replace(global_memory=2**36, max_buffer=2**35), case("sgemm NN 32768x32768x32768")
    assert list(merge(db, elsewhere(*tuned(huge), *tuned(CASE), device=larger).path).cases) == [CASE.key]


@pytest.mark.parametrize(
    ("behaviour", "verdict", "variant", "complete"),
    [
        ({}, "confirmed", FIRST, True),
        ({FIRST: 2.02}, "confirmed", FIRST, True),
        ({DEFAULT: "crash"}, "confirmed", FIRST, True),
        ({FIRST: 3.0}, "slower", DEFAULT, True),
        ({FIRST: "wrong"}, "wrong", DEFAULT, False),
        ({FIRST: "timeout"}, "wrong", DEFAULT, False),
        ({FIRST: "build", DEFAULT: "build"}, "skipped", FIRST, True),
    ],
)
def test_a_check_demotes_what_is_wrong_or_slower_and_nothing_else(db, behaviour, verdict, variant, complete):
    write(db, *tuned(CASE, FIRST))
    assert check(db, behaviour) == [verdict]
    assert used(db) == ("default" if variant == DEFAULT else "tuned", variant)
    assert write(db).progress().complete is complete


def test_a_check_has_each_winner_and_its_default_built_unless_the_winner_cannot_be_tried(db):
    huge, forged = case("sgemm NN 90000x90000x90000"), case("sgemm NT 1024x1024x1024")
    write(db, *tuned(CASE, FIRST), *tuned(huge), *tuned(forged, "tiled tile_m=evil()"))
    builders = InstantBuilders()
    assert check(db, builders=builders) == ["confirmed", "skipped", "wrong"]
    assert builders.built == [(CASE.key, FIRST), (CASE.key, DEFAULT)]


def test_a_check_replaces_the_times_with_its_own(db):
    write(db, *tuned(CASE, FIRST, seconds=0.1))
    check(db, {FIRST: 0.5})
    assert write(db).cases[CASE.key].winner.gain == 4


def test_a_few_slow_rounds_are_noise():
    assert is_slower([2, 2, 2, 2, 2, 2, 2, 0.5], [1] * 8)
    assert not is_slower([2, 2, 2, 2, 2, 0.9, 0.9, 0.9], [1] * 8)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"parameters": {"tile_m": "64\n#include <x>"}}, "parameter 'tile_m' is '64.*not a whole number"),
        ({"parameters": {"tile_m": True}}, "not a whole number"),
        ({"parameters": {}}, "parameter .* is missing"),
        ({"family": "unheard"}, "no family 'unheard'"),
        ({"routine": "axpy"}, "no routine 'axpy'"),
        ({"shape": [10**30, 1, 1]}, "size .* is outside"),
        ({"shape": [-1, 1, 1]}, "size .* is outside"),
        ({"shape": [10**9] * 3, "case": "sgemm NN " + "x".join(["1000000000"] * 3)}, "too large"),
        ({"shape": [8, 8]}, "is not a precision, a routine, a form and a shape"),
        ({"case": "dgemm NN 1024x1024x1024"}, "name does not fit"),
        ({"seconds": 0}, "cannot take 0 seconds"),
        ({"seconds": "fast"}, "seconds cannot be 'fast'"),
        ({"trials": 10**12}, "no count of variants"),
    ],
)
def test_a_bad_winner_has_its_export_refused_with_the_cause(elsewhere, tmp_path, change, cause):
    path = export(elsewhere(*tuned(CASE)), tmp_path / "winners.json")
    document = json.loads(path.read_text())
    document["devices"][0]["winners"][0] |= change
    path.write_text(json.dumps(document))
    with pytest.raises(TuituneError, match=cause):
        read_import_file(path)


@pytest.mark.parametrize(
    ("variant", "cause"),
    [
        ("tiled tile_m=evil()", "not a whole number"),
        ("unheard a=1", "no family"),
        (FIRST + "000", "not one of"),
    ],
)
def test_a_bad_winner_has_its_database_refused_and_is_not_exported(elsewhere, variant, cause):
    database = elsewhere(*tuned(CASE, variant))
    with pytest.raises(TuituneError, match=cause):
        read_import_file(database.path)
    assert not exports.exportable([database])


@pytest.mark.parametrize("ending", [".json", ".csv", ".tunepack"])
def test_an_export_that_is_cut_short_is_refused(elsewhere, tmp_path, ending):
    path = export(elsewhere(*tuned(CASE)), tmp_path / f"winners{ending}")
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(TuituneError, match="is refused"):
        read_import_file(path)


@pytest.mark.parametrize("content", [b"", b"[]", b"{}", b"\xff" * 99, b'{"a":' * 9999], ids=len)
def test_other_files_are_refused(tmp_path, content):
    (tmp_path / "file").write_bytes(content)
    with pytest.raises(TuituneError, match="neither an export nor a database"):
        read_import_file(tmp_path / "file")
