"""A run whose socket, scratch folder or database is taken from under it, or whose own Python fails."""

import json
import shutil

import pytest

from tests.engine.made_up import write
from tests.engine.planted import gemv, is_gone, wait_for
from tuitune.cli import main
from tuitune.engine.host.sockets import socket_path
from tuitune.engine.service import last_words
from tuitune.engine.service.client import Watch
from tuitune.engine.store.records import Note


@pytest.fixture
def paused(runs, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    runs.plant("fast")
    runs.start()
    runs.command("pause")
    yield runs
    last_words.clear(runs.path)


def test_a_run_stays_in_reach_whatever_takes_its_sockets_place_or_else_ends(paused):
    place = socket_path(paused.path)
    for mishap in (place.unlink, lambda: place.unlink() or place.touch()):
        mishap()
        with Watch(paused.path) as newcomer:
            assert newcomer.reach()
    place.unlink()
    place.mkdir()
    try:
        ended = paused.finish().ended
    finally:
        place.rmdir()
    assert ended.reason == "fault"
    assert f"cannot listen for commands at {place}" in ended.message


@pytest.mark.parametrize(
    ("mishap", "why"),
    [
        (lambda path, other: shutil.copyfile(other, path), "changed by something else"),
        (lambda path, other: shutil.copy(other, other.with_suffix("")).rename(path), "replaced by another"),
        (lambda path, other: shutil.rmtree(path.parent), "moved or removed"),
    ],
    ids=["copied over", "moved over", "folder removed"],
)
def test_a_paused_run_that_loses_its_database_ends_and_says_why(paused, tmp_path, capsys, mishap, why):
    engine, notes = paused.engine, [Note(1.0, f"note {number}") for number in range(99)]
    other = write(tmp_path / "other", *notes, device=paused.listing.device).path
    mishap(paused.path, other)
    wait_for(lambda: is_gone(engine), seconds=30)

    paused.until(lambda: paused.watch.state == "idle")
    assert why in paused.watch.database.ended.message
    assert main(["stop"]) == 0
    assert why in capsys.readouterr().err
    if paused.path.exists():
        assert paused.path.read_bytes() == other.read_bytes()
        assert (len(paused.notes), paused.watch.database.damage) == (99, [])
        main(["status", "--json"])
        assert why in json.loads(capsys.readouterr().out)["databases"][0]["reason"]


def test_a_run_goes_on_in_a_new_scratch_folder_and_blames_no_variant_for_the_old(paused, tmp_path):
    paused.plant("meets_cleaner")
    shutil.rmtree(next(tmp_path.glob("tuitune-*")))
    paused.command("resume")
    paused.until(lambda: paused.watch.state != "running")
    assert paused.outcomes() == {0: "ok"}
    assert len(list(paused.home.glob("cleaned*"))) == 3


def test_an_exception_in_our_own_python_ends_the_run_and_bans_nothing(runs):
    runs.plant("fast", "python_error")
    database = runs.run()
    assert (database.ended.reason, database.outcomes) == ("fault", {"ok": 1})
    assert "internal error" in database.ended.message
    assert not database.cases[gemv().key].banned
    assert "KeyError: 'vectors'" in database.log_at(database.events[-2][0])
