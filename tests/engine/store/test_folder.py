"""Which file a device gets, as its driver changes."""

import os
import shutil
import signal

import pytest

from tests.engine.made_up import GPU, case, tuned, write
from tests.kernels.device_names import MODELS
from tuitune.cli import explain, importing, main
from tuitune.engine.errors import TuituneError
from tuitune.engine.host.devices import Inventory, Listing
from tuitune.engine.libraries.lookup import Lookup
from tuitune.engine.service import questions
from tuitune.engine.store.database import Database
from tuitune.engine.store.folder import database_path, near_match
from tuitune.kernels.model.problem import Problem

GEMV = case("sgemv N 64x64")
OLD, NEW, NEWEST = MODELS[0]


def test_each_model_keeps_one_file_under_all_its_names_and_shares_it_with_no_other(db):
    paths = [write(db, device=first).path for first, *_ in MODELS]
    assert len(set(paths)) == len(MODELS)
    for path, names in zip(paths, MODELS, strict=True):
        assert {database_path(db, device) for device in names} == {path}


def test_a_file_is_named_as_the_first_release_named_it(db):
    assert database_path(db, GPU).name == "tahiti-c630a0df.tunedb"


def test_winners_and_shards_outlast_the_driver(db):
    shard = write(db, device=OLD, shard=(0, 2)).path
    assert database_path(db, NEW, (0, 2)) == shard != database_path(db, NEW, (1, 2))
    assert "only shards" in Lookup(db, NEW).choose(Problem.parse(GEMV.key)).reason
    write(db, *tuned(GEMV, device=OLD), device=OLD)
    choice = Lookup(db, NEW._replace(driver="25.0")).choose(Problem.parse(GEMV.key))
    assert (choice.source, choice.stale) == ("tuned", True)


def test_of_several_files_a_device_gets_its_own_or_the_latest_and_never_a_renamed_one(db, tmp_path):
    db.mkdir()
    old, new = (shutil.copy(write(tmp_path / one.name, device=one).path, db) for one in (OLD, NEW))
    os.utime(old, (0, 0))
    shutil.copy(new, db / "backup.tunedb")
    assert [str(database_path(db, device)) for device in (OLD, NEW, NEWEST)] == [old, new, new]
    assert near_match(db, NEWEST).startswith(f"{old} is not used, since the device has another database")


@pytest.mark.parametrize(
    ("other", "difference"),
    [
        (OLD._replace(compute_units=8), "its device has 2 compute units, and this one 8"),
        (OLD._replace(platform="Clover"), "it is for the platform rusticl, not Clover"),
        (OLD._replace(name=OLD.name.replace("raphael_mendocino", "gfx1036")), f"it is for {OLD.name}"),
    ],
)
def test_a_near_match_is_not_used_and_each_command_says_so(db, other, difference, monkeypatch, capsys):
    def refuse(*_, **__):
        raise TuituneError("no run is wanted")

    path = write(db, *tuned(GEMV, device=OLD), device=OLD).path
    assert near_match(db, GPU) is None
    monkeypatch.setenv("COLUMNS", "110")
    monkeypatch.setattr(questions, "begin", refuse)
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    for module in (explain, questions):
        monkeypatch.setattr(module, "discover", lambda: Inventory((Listing("0:0", other, {}),)))
    for words in (["explain", "sgemv", "--size", "64"], ["tune", "--gemv"], ["devices"]):
        main(words)
        said = "".join("".join(capsys.readouterr()).split())
        assert f"{path} is not used, since {difference}".replace(" ", "") in said


def test_an_export_of_an_older_driver_is_imported_as_the_same_model(db, tmp_path, monkeypatch):
    write(tmp_path, *tuned(GEMV, device=OLD), device=OLD)
    assert main(["export", "--db", str(tmp_path), str(tmp_path / "old.json")]) == 0
    monkeypatch.setattr(importing, "discover", lambda: Inventory((Listing("0:0", NEW, {}),)))
    monkeypatch.setattr(importing, "check_and_tell", lambda *_, **__: 0)
    assert main(["import", str(tmp_path / "old.json")]) == 0
    assert Database.read(database_path(db, NEW)).cases[GEMV.key].standing_offers()


def test_a_run_is_resumed_with_its_own_driver_where_two_serve_the_device():
    listings = [Listing(f"{n}:0", OLD._replace(driver=str(n)), {}) for n in range(2)]
    assert [Inventory(tuple(listings)).listing_for(NEW._replace(driver=d)).id for d in "019"] == [
        "0:0",
        "1:0",
        "0:0",
    ]
