from tests.engine.made_up import GPU, KERNELS, case, tuned, variants, write, writer_in
from tuitune.engine.libraries.blas.cases import details_of
from tuitune.engine.store.folder import database_folder
from tuitune.engine.store.records import (
    Closed,
    Disqualified,
    Mark,
    Planned,
    Resized,
    Stamp,
    Started,
    Trial,
)

CASE = case()
DEFAULT, OTHER, *_ = variants(CASE)
STAMP = KERNELS.stamp(CASE)


def test_the_old_tuners_variables_name_the_folder_unless_a_newer_one_does(monkeypatch, tmp_path):
    monkeypatch.delenv("TUITUNE_DB")
    monkeypatch.delenv("CLBLAS_STORAGE_PATH", raising=False)
    for name in ("AMD_CLBLAS_STORAGE_PATH", "CLBLAS_STORAGE_PATH", "TUITUNE_DB"):
        monkeypatch.setenv(name, str(tmp_path / name))
        assert database_folder() == tmp_path / name
    assert database_folder(tmp_path / "named") == tmp_path / "named"


def test_progress_never_goes_back_and_is_full_only_when_all_is_settled(db):
    small, percents = case("sgemv N 8x8"), []
    with writer_in(db) as writer:
        writer.write(Planned(small, 2, STAMP))
        for record in [*tuned(CASE), Closed(0, small.key, "failed", "nothing built")]:
            assert not writer.database.progress().complete
            writer.write(record)
            percents.append(writer.database.progress().percent)
    assert percents == sorted(percents)
    assert percents[-2] < percents[-1] == 100
    assert writer.database.progress()[:3] == (2, 2, 1)


def test_a_winner_outlives_a_fresh_start_but_no_longer_settles_its_case(db):
    state = write(db, *tuned(CASE), Planned(CASE, 2, STAMP, afresh=True)).cases[CASE.key]
    assert (state.winner.variant, state.trials, state.standing) == (OTHER, {}, "partial")


def test_a_disqualified_winner_is_gone_and_banned_until_the_driver_changes(db):
    state = write(db, *tuned(CASE), Disqualified(4, CASE.key, OTHER, "wrong", "bad row")).cases[CASE.key]
    assert not state.winner and not state.is_settled()
    assert [trial.variant for trial in state.ranking()] == [DEFAULT]
    state = write(db, Planned(CASE, 2, Stamp("2.0", STAMP.source), afresh=True)).cases[CASE.key]
    assert not state.banned and not state.demoted


def test_a_winner_that_is_wrong_in_a_later_trial_is_gone_but_a_failed_build_spares_it(db):
    write(db, *tuned(CASE), Planned(CASE, 2, STAMP, afresh=True))
    assert write(db, Trial(5, CASE.key, OTHER, "build")).cases[CASE.key].winner
    assert not write(db, Trial(6, CASE.key, OTHER, "wrong")).cases[CASE.key].winner


def test_a_shrunk_case_keeps_its_key_and_starts_again(db):
    database = write(db, *tuned(CASE)[:2], Resized(2, KERNELS.shrunk(CASE, 2), "too slow"))
    assert (details_of(database.cases[CASE.key].case).shape, database.cases[CASE.key].trials) == (
        (512, 512, 512),
        {},
    )


def test_a_mark_blames_its_variant_only_if_the_same_host_has_rebooted(db):
    def crashes(host, boot):
        records = Mark(CASE.key, OTHER), Started(0, GPU, host, 1, boot, ())
        return write(db, *records).cases[CASE.key].machine_crashes[OTHER]

    write(db, Started(0, GPU, "a", 1, "first", ()), Planned(CASE, 2, STAMP))
    assert [crashes("a", "first"), crashes("b", "second"), crashes("b", "third")] == [0, 0, 1]


def test_logs_stay_on_disk_until_they_are_asked_for(db):
    database = write(db, Planned(CASE, 2, STAMP), Trial(1, CASE.key, OTHER, "build", log="line 3: error"))
    [(offset, event)] = database.events
    assert (event.log, database.log_at(offset)) == ("", "line 3: error")


def test_damage_to_one_record_loses_no_other(db):
    path = write(db, *tuned(CASE)).path
    path.write_bytes(path.read_bytes().replace(b"planned", b"plannex"))
    database = write(db)
    assert len(database.damage) == 1
    assert len(database.cases[CASE.key].trials) == 2 and database.cases[CASE.key].winner
