import pytest

from tests.engine.made_up import GPU, KERNELS, OTHER_GPU, case, tuned, variants, write
from tests.kernels.known_devices import ZEN_3
from tuitune.engine.libraries.lookup import Lookup
from tuitune.engine.store import logfile
from tuitune.engine.store.folder import database_path
from tuitune.engine.store.records import Closed, Demoted, Disqualified, Ended, Offer, Planned, Stamp
from tuitune.engine.store.summary import read_summary, summary_path
from tuitune.kernels.model.problem import Problem

CASE, LARGER = case(), case("sgemm NN 4096x4096x4096")
DEFAULT, FIRST, SECOND, _ = variants(CASE)
STAMP = KERNELS.stamp(CASE)


def choose(db, key=CASE.key, faults=0):
    lookup = Lookup(db, GPU)
    assert len(lookup.faults) == faults
    return lookup.choose(Problem.parse(key))


def reason_for_default(db, key=CASE.key, faults=0):
    choice = choose(db, key, faults)
    assert (choice.source, choice.winner) == ("default", None)
    assert choice.variant == KERNELS.catalog.default(Problem.parse(key))
    return choice.reason


def test_a_call_gets_its_own_winner_or_one_that_should_lead_at_its_shape_too(db):
    large_winner = variants(LARGER)[0].replace("snake=3", "snake=1")
    write(db, *tuned(CASE, FIRST), *tuned(LARGER, large_winner))
    exact, near = choose(db), choose(db, "sgemm NN 5120x5120x5120")
    assert (str(exact.variant), exact.reason, exact.winner.gain) == (FIRST, "tuned for this shape", 2)
    assert near.winner.variant == large_winner and near.variant.values.snake == 1
    assert near.reason == "tuned for 4096x4096x4096, and expected to lead here too"


def test_a_family_without_a_cost_model_gets_the_winner_of_the_nearest_shape(db):
    small, large = case("sgemv N 500x500"), case("sgemv N 4096x4096")
    write(db, *tuned(small, variants(small)[1]), *tuned(large, variants(large)[2]))
    near = choose(db, "sgemv N 3000x3000")
    assert (str(near.variant), near.reason) == (variants(large)[2], "tuned for 4096x4096, the nearest shape")


def test_a_winner_serves_no_other_form_and_no_shape_that_needs_other_tiles(db):
    write(db, *tuned(LARGER, variants(LARGER)[0].replace("snake=3", "snake=1")))
    assert "no winner for sgemm NT" in reason_for_default(db, "sgemm NT 4096x4096x4096")
    assert "has no clear lead at this shape" in reason_for_default(db, "sgemm NN 4096x3x4096")


def test_a_stale_winner_is_still_used_and_says_so(db):
    write(db, *tuned(CASE, stamp=Stamp("0.9", STAMP.source)))
    assert (choose(db).source, choose(db).stale) == ("tuned", True)


@pytest.mark.parametrize("variant", ["tiled tile_m=1;evil()", "unheard tile_m=8", f"{FIRST} extra=1"])
def test_a_winner_that_its_family_does_not_accept_is_never_chosen(db, variant):
    write(db, *tuned(CASE, variant))
    assert "is not accepted" in reason_for_default(db)


def test_a_demoted_winner_does_not_come_back_from_a_neighbour(db):
    neighbour = case("sgemm NN 1024x1024x900")
    write(
        db, *tuned(CASE, FIRST), *tuned(neighbour, FIRST), Disqualified(4, CASE.key, FIRST, "wrong", "a NaN")
    )
    assert reason_for_default(db).endswith("was demoted: a NaN")


def test_the_default_that_replaced_a_slower_winner_is_called_the_default(db):
    write(db, *tuned(CASE, FIRST), Demoted(4, CASE.key, FIRST, "it is slower"), tuned(CASE, DEFAULT)[-1])
    assert reason_for_default(db).endswith("was demoted: it is slower")
    write(db, tuned(CASE, SECOND)[-1])
    assert str(choose(db).variant) == SECOND


def test_an_unchecked_import_and_a_failed_case_are_given_as_reasons(db):
    other = case("sgemv N 8x8")
    failed = Planned(other, 2, STAMP), Closed(0, other.key, "failed", "nothing built")
    write(db, Offer(CASE, FIRST, 1.0, STAMP, 2), *failed)
    assert "waits for `tuitune check`" in reason_for_default(db)
    assert reason_for_default(db, other.key).endswith("nothing built")


def test_a_missing_database_is_no_fault_and_is_not_created(db):
    assert "has no database for Tahiti" in reason_for_default(db)
    assert not db.exists()
    write(db, *tuned(CASE), shard=(0, 2))
    assert "only shards" in reason_for_default(db)


def test_another_devices_database_is_no_fault(db):
    write(db, *tuned(CASE), device=OTHER_GPU).path.rename(database_path(db, GPU))
    assert "belongs to another device, Cayman" in reason_for_default(db)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"\xff" * 999, "not a tuitune"),
        (logfile.SIGNATURE + bytes(99), "damaged"),
        (b"tuitune\0\2\0\0\0", "newer"),
    ],
    ids=["junk", "zeroed", "newer"],
)
def test_an_unreadable_database_is_one_fault(db, content, cause):
    db.mkdir()
    database_path(db, GPU).write_bytes(content)
    assert cause in reason_for_default(db, faults=1)


def test_the_log_stands_in_for_a_missing_or_damaged_winners_file(db):
    summary = summary_path(write(db, *tuned(CASE, FIRST)).path)
    summary.write_bytes(summary.read_bytes()[:-9])
    assert str(choose(db, faults=1).variant) == FIRST
    summary.unlink()
    assert str(choose(db).variant) == FIRST


def test_the_winners_file_spares_reading_the_trials_yet_hides_no_later_record(db):
    path = write(db, *tuned(CASE, FIRST)).path
    with path.open("ab") as log:
        log.write(logfile.frame(tuned(CASE, SECOND)[-1]))
    state = read_summary(path)[0].cases[CASE.key]
    assert (state.winner.variant, state.trials) == (SECOND, {})


def test_a_winners_file_is_ignored_once_another_log_takes_the_place_of_its_own(db, tmp_path):
    path = write(db, *tuned(CASE, FIRST)).path
    write(tmp_path / "other", *tuned(CASE, SECOND), Ended(9, "complete", 1)).path.replace(path)
    assert str(choose(db).variant) == SECOND


def test_a_new_shape_is_compared_with_few_of_many_winners_and_still_gets_the_nearest(db, monkeypatch):
    shapes = [(64 + index % 50, 64 + index // 50, 64) for index in range(2000)]
    tuned_for = [Problem("gemm", "s", "NN", shape) for shape in shapes]
    winner = tuned(CASE, device=ZEN_3)[-1]
    write(db, *(winner._replace(case=case(str(problem))) for problem in tuned_for), device=ZEN_3)
    lookup, asked = Lookup(db, ZEN_3), [Problem("gemm", "s", "NN", (size, 77, 69)) for size in (1, 90, 5000)]
    nearest, distance, compared = (
        [min(tuned_for, key=problem.remoteness) for problem in asked],
        Problem.distance,
        [],
    )
    monkeypatch.setattr(Problem, "distance", lambda *pair: compared.append(pair) or distance(*pair))
    assert [lookup.choose(problem).winner.case.key for problem in asked] == list(map(str, nearest))
    assert len(compared) < 200
