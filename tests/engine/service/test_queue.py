"""Selections that wait behind a run, and the user's command for the end."""

import os

import pytest

from tests.engine.made_up import tuned, write
from tests.engine.planted import gemv, wait_for
from tuitune.engine.planning.plan import Request
from tuitune.engine.service import queueing
from tuitune.engine.service.client import Watch
from tuitune.engine.service.control import Control
from tuitune.engine.service.hook import OUTPUT_SUFFIX, Hook
from tuitune.engine.service.protocol import Command
from tuitune.engine.service.starting import begin, withdraw
from tuitune.engine.store.logfile import Busy
from tuitune.engine.store.records import Ended, Started, Unqueued

TELL = b'echo "$TUITUNE_RUN_REASON $TUITUNE_RUN_PERCENT $TUITUNE_RUN_MESSAGE"'


def enqueue(runs, size, hook=None):
    with Watch(runs.path) as watch:
        return begin(watch, runs.listing, Request((gemv(size),), 1), queue=True, hook=hook)


def sizes(requests):
    return [request.cases[0].key.rpartition("x")[2] for request in requests]


def course(database):
    kinds = (event for _, event in database.events if isinstance(event, Started | Ended))
    return [event.reason if isinstance(event, Ended) else sizes_of(event) for event in kinds]


def sizes_of(started):
    return started.cases[0].rpartition("x")[2]


def told(runs):
    output = runs.path.with_suffix(OUTPUT_SUFFIX)
    return wait_for(lambda: output.exists() and output.read_text()).splitlines()


def test_one_engine_works_through_the_queue_in_order_and_then_runs_the_command_once(runs):
    runs.plant("waits")
    runs.start()
    hook = Hook.wanted(TELL)
    assert enqueue(runs, 16, hook) == "attached"
    assert {enqueue(runs, size, hook) for size in (32, 24, 32, 8)} == {"queued"}
    runs.watch.update()
    assert sizes(queueing.waiting(runs.watch.database)) == ["32", "24", "8"]
    assert withdraw(runs.watch, queueing.queued(Request((gemv(24),), 1)).ticket) == 1
    runs.switch("go")
    database = runs.finish()
    assert course(database) == ["16", "complete", "32", "complete", "8", "complete"]
    assert len({event.pid for _, event in database.events if isinstance(event, Started)}) == 1
    assert (database.queue, database.progress().complete) == ({}, True)
    assert told(runs) == ["complete 100 "]


@pytest.mark.parametrize("is_killed", [False, True], ids=["stop", "kill"])
def test_the_queue_outlives_its_engine_and_can_be_emptied_without_one(runs, is_killed):
    runs.plant("waits")
    runs.start()
    enqueue(runs, 32, Hook.wanted(TELL))
    runs.kill_engine() if is_killed else runs.command("stop")
    assert sizes(queueing.waiting(runs.finish())) == ["32"]
    assert withdraw(runs.watch) == 1
    assert not runs.finish().queue
    assert not runs.path.with_suffix(OUTPUT_SUFFIX).exists(), "the user needs no word of their own stop"


def test_a_fault_runs_the_command_and_leaves_the_queue_waiting(runs, tmp_path):
    runs.plant("waits")
    runs.start()
    enqueue(runs, 32, Hook.wanted(TELL))
    moved = runs.path.rename(tmp_path / "moved")
    [line] = told(runs)
    assert line.startswith("fault 0 ") and "was moved or removed" in line
    with Watch(moved) as watch:
        watch.update()
        assert sizes(queueing.waiting(watch.database)) == ["32"]


@pytest.mark.slow
def test_what_cannot_be_run_leaves_the_queue_with_the_reason_and_the_next_runs(runs):
    runs.plant("waits")
    runs.start()
    runs.watch.send(Command("queue", queued=queueing.queued(Request((gemv()._replace(library="later"),)))))
    runs.until(lambda: runs.watch.database.queue)
    enqueue(runs, 8)
    runs.switch("go")
    database = runs.finish()
    [left] = [event for _, event in database.events if isinstance(event, Unqueued)]
    assert "does not know its cases" in left.reason
    assert course(database) == ["16", "complete", "8", "complete"]


def test_resume_goes_on_with_a_queue_whose_first_selection_has_nothing_left_to_do(runs, db):
    device = runs.listing.device
    waiting = [queueing.queued(Request((gemv(size),), 1)) for size in (8, 16)]
    write(db, *tuned(gemv(8), device=device), *tuned(gemv(16), device=device), *waiting, device=device)
    assert "started again" in next(Control("resume").answer(db)).text
    assert course(runs.finish()) == ["8", "complete", "16", "complete"]


def test_the_queue_has_a_limit(runs, monkeypatch):
    monkeypatch.setattr(queueing, "MOST_QUEUED", 1)
    runs.plant("waits")
    runs.start()
    enqueue(runs, 32)
    with pytest.raises(Busy, match="1 selections wait"):
        enqueue(runs, 24)


def test_the_flag_overrides_the_config_file_and_an_empty_one_asks_for_no_command(tmp_path, monkeypatch):
    monkeypatch.setenv("TUITUNE_CONFIG", os.fspath(tmp_path / "config.toml"))
    (tmp_path / "config.toml").touch()
    assert Hook.wanted() is None
    (tmp_path / "config.toml").write_text('on_end = "mail me"')
    assert (Hook.wanted().command, Hook.wanted(b"true").command) == (b"mail me", b"true")
    assert Hook.wanted(b"") is None
