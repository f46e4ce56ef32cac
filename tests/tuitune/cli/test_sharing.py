import json
import shutil

import pytest

from tests.engine.made_up import OTHER_GPU, case, tuned, variants, write, writer_in
from tests.engine.sharing.test_clblas_kdb import SAMPLE, kdb
from tuitune.engine.store.database import Database
from tuitune.engine.store.folder import database_path, databases_in

KEYS = ["sgemv N 32x32", "sgemv N 64x48", "ssymv L 48"]


def succeeds(done):
    assert done.returncode == 0, done.stderr
    return done.stdout


def refusal(done):
    assert done.returncode == 1
    [line] = done.stderr.splitlines()
    return line


def explained(tuitune):
    return json.loads(succeeds(tuitune("explain", "sgemv", "--size", "64x48", "--json")))


def test_two_shards_run_at_once_and_imported_are_complete_with_every_case_once(tuitune, shards, db):
    parts = [Database.read(path) for path in shards]
    assert len(parts) == 2 and sorted(key for part in parts for key in part.cases) == KEYS
    succeeds(tuitune("import", *shards))
    [status] = json.loads(succeeds(tuitune("status", "--json")))["databases"]
    assert (status["complete"], status["trials"], status["routines"]["gemv"]["cases"]) == (True, 6, 2)

    [path] = databases_in(db)
    assert sorted(Database.read(path).cases) == KEYS
    once = path.read_bytes()
    succeeds(tuitune("import", *reversed(shards)))
    assert path.read_bytes() == once
    shapes = shards[0].with_name("shapes.csv")
    assert "already complete" in succeeds(tuitune("tune", "--shapes", shapes, "--variants=2"))


def test_shards_join_on_a_machine_without_their_device_and_a_missing_one_is_named(tuitune, tmp_path, db):
    shard = write(tmp_path / "cluster", *tuned(case()), device=OTHER_GPU, shard=(1, 2))
    done = tuitune("import", shard.path)
    assert "Run `tuitune check` on it" in succeeds(done) and "0/2" in done.stderr
    assert databases_in(db) == [database_path(db, OTHER_GPU)]


def test_an_export_is_checked_here_and_then_used(tuitune, listing, tmp_path):
    one = case("sgemv N 64x48")
    default = variants(one, 1, listing.device)[0]  # it cannot lose to itself, however loaded the machine
    write(tmp_path / "theirs", *tuned(one, default, device=listing.device), device=listing.device)
    succeeds(tuitune("export", tmp_path / "winners", "--db", tmp_path / "theirs"))
    assert "no database" in explained(tuitune)["reason"]
    assert f"{one.key}: confirmed" in succeeds(tuitune("import", tmp_path / "winners"))
    facts = explained(tuitune)
    assert (facts["source"], facts["case"], facts["gain"]) == ("tuned", one.key, 1)
    assert "imported and checked here" in facts["reason"]


def test_another_models_winner_is_not_used_but_is_tried_in_the_next_search(tuitune, listing, tmp_path, db):
    one, other = case("sgemv N 64x48"), listing.device._replace(name="Another model")
    seed = variants(one, 2, other)[1]
    theirs = write(tmp_path / "theirs", *tuned(one, seed, device=other), device=other)
    assert "only seed the search" in succeeds(tuitune("import", theirs.path))
    assert explained(tuitune)["source"] == "default"
    succeeds(tuitune("tune", "--gemv", "--float", "--form=N", "--size=64x48", "--variants=2"))
    assert seed in Database.read(database_path(db, listing.device)).cases[one.key].trials


def test_check_times_a_winner_on_the_device_and_demotes_one_that_cannot_be_built(tuitune, listing, db):
    good, bad, device = case("sgemv N 32x32"), case("sgemv N 64x48"), listing.device
    default = variants(good, 1, device)[0]
    write(db, *tuned(good, default, 99.0, device), *tuned(bad, "unheard a=1", device=device), device=device)
    done = tuitune("check", "--json")
    assert done.returncode == 1
    assert [json.loads(line)["verdict"] for line in done.stdout.splitlines()] == ["confirmed", "wrong"]
    assert write(db, device=device).cases[good.key].winner.seconds != 99
    assert "was demoted" in explained(tuitune)["reason"]


def test_a_refused_file_changes_nothing_even_beside_a_good_one(tuitune, shards, listing, tmp_path, db):
    device = listing.device
    bad = write(tmp_path / "theirs", *tuned(case(KEYS[0]), "rows lanes=evil()", device=device), device=device)
    assert "'evil()', not a whole number" in refusal(tuitune("import", *shards, bad.path))
    assert not db.exists()


def test_a_database_that_is_being_tuned_is_left_alone(tuitune, shards, listing, db):
    with writer_in(db, listing.device):
        assert "tuitune stop" in refusal(tuitune("import", *shards))


@pytest.mark.parametrize("command", ["export", "report"])
def test_no_database_is_ever_overwritten(tuitune, shards, tmp_path, db, command):
    db.mkdir()
    ours, old = shutil.copy(shards[0], db), tmp_path / "Tahiti.kdb"
    old.write_bytes(kdb(SAMPLE))
    (tmp_path / "link.json").symlink_to(ours)
    for target in (tmp_path / "link.json", old):
        before = target.read_bytes()
        assert "is a database" in refusal(tuitune(command, target))
        assert target.read_bytes() == before


def test_a_report_is_one_readable_file_without_the_folders_path(tuitune, shards, listing, tmp_path):
    succeeds(tuitune("report", tmp_path / "report.txt", "--db", shards[0].parent))
    text = (tmp_path / "report.txt").read_text()
    assert all(f"- {key}: done" in text for key in KEYS) and "driver: " in text
    assert str(shards[0].parent) not in text
