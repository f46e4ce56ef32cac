"""The engine as a process: pauses, viewers, full disks, and what it leaves behind."""

import contextlib
import os
import random
import resource
import shutil
import socket
import subprocess
import sys
import time

import psutil
import pytest

from tests.engine.planted import gemv, is_gone, variant, wait_for
from tests.engine.service.test_queue import TELL, told
from tests.engine.soaking import soak
from tests.engine.store.test_logfile import mutated
from tuitune.engine import framing
from tuitune.engine.errors import TuituneError
from tuitune.engine.host import children
from tuitune.engine.host.sockets import socket_path
from tuitune.engine.planning.plan import Request
from tuitune.engine.service.client import Watch
from tuitune.engine.service.hook import Hook
from tuitune.engine.service.protocol import Command
from tuitune.engine.service.starting import begin
from tuitune.engine.store.appender import Appender
from tuitune.engine.store.database import Database
from tuitune.engine.store.logfile import Busy


@pytest.fixture
def scratches(tmp_path, monkeypatch):
    """Lists the scratch folders of this test's engines."""
    (tmp_path / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))
    return lambda: list(tmp_path.glob("tmp/tuitune-*/*"))


@contextlib.contextmanager
def small_disk(folder, size):
    folder.mkdir(exist_ok=True)
    if subprocess.run(
        ["mount", "-t", "tmpfs", "-o", f"size={size}", "small", folder], capture_output=True
    ).returncode:
        pytest.skip("mounting a small disk needs root")
    try:
        yield
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


def fill(folder):
    with contextlib.suppress(OSError), (folder / "filler").open("wb", buffering=0) as filler:
        while True:
            filler.write(bytes(4096))


def test_a_pause_ends_every_worker_even_in_an_endless_kernel_and_uses_no_budget(runs):
    runs.plant("fast", "endless")
    runs.start(budget=1000.0)
    runs.until_checking(1)
    engine = runs.engine
    runs.command("pause")
    assert not engine.children()

    paused = runs.watch.live
    with Watch(runs.path) as other:
        wait_for(lambda: time.time() > runs.watch.database.events[-1][1].at + 1.5)
        other.update()
        assert (other.live.seconds, other.live.seconds_left) == (paused.seconds, paused.seconds_left)
    runs.command("resume")
    runs.until_checking(1, times=2)
    runs.command("stop")
    database = runs.watch.database
    assert database.ended.reason == "stopped"
    assert database.ended.seconds < database.ended.at - database.started.at - 1
    assert database.outcomes == {"ok": 1}, "an interrupted variant is not blamed"


def test_pausing_at_any_moment_of_a_workers_start_leaves_no_process(runs):
    runs.plant("fast", "waits")
    runs.start(engines=1)
    engine, rng = runs.engine, random.Random(0)
    for _ in range(12):
        runs.watch.send(Command("resume"))
        time.sleep(rng.choice([0, 0.001, 0.003, 0.01, 0.1]))
        runs.watch.send(Command("pause"))
        runs.until(lambda: runs.watch.state == "paused" and not engine.children())
    runs.switch("go")
    runs.command("resume")
    assert runs.finish().outcomes == {"ok": 2}


@pytest.mark.parametrize("ending", ["stop", "pause stop", "budget"])
def test_a_run_that_ends_early_has_the_best_so_far_as_winner(runs, ending):
    runs.plant("slow", "fast", "waits")
    runs.start()
    runs.until_checking(2)
    if ending == "budget":
        runs.kill_engine()
        database = runs.run(budget=0.1)
    else:
        for command in ending.split():
            runs.command(command)
        database = runs.finish()
    assert database.ended.reason == ("budget" if ending == "budget" else "stopped")
    assert database.cases[gemv().key].winner.variant == "planted number=1"


def test_workers_die_with_the_engine_and_the_next_start_clears_what_is_left(runs, scratches):
    runs.plant("fast", "endless")
    runs.start()
    runs.until_checking(1)
    workers = runs.engine.children()
    runs.kill_engine()
    wait_for(lambda: all(map(is_gone, workers)))
    assert len(scratches()) == 1

    runs.start(variants=1)
    engine = runs.engine
    assert runs.finish().ended.reason == "complete"
    assert not scratches()
    assert not socket_path(runs.path).exists()
    wait_for(lambda: is_gone(engine))


def test_a_child_whose_parent_died_while_it_started_does_not_live_on():
    child = "from tuitune.engine.host import children as c; c.die_with_parent(); print('alive')"
    parent = f"""
import subprocess, sys
from tuitune.engine.host import children
child = subprocess.Popen([sys.executable, "-c", "input(); " + {child!r}], env=children.environment())
"""
    with subprocess.Popen(
        [sys.executable, "-c", parent],
        env=children.environment(),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    ) as process:
        process.wait(180)
        assert process.communicate(b"\n")[0] == b""


def test_a_second_start_attaches_or_says_who_holds_the_database(runs):
    runs.plant("waits")
    runs.start()
    with Watch(runs.path) as second:
        assert begin(second, runs.listing, Request((gemv(),), 1)) == "attached"
        with pytest.raises(Busy, match=f"process {runs.engine.pid} on {socket.gethostname()}"):
            begin(second, runs.listing, Request((gemv(32),), 1))
    with pytest.raises(Busy):
        runs.start()
    runs.engine.terminate()
    assert runs.finish().ended.reason == "stopped"


def test_a_killed_engine_is_not_named_as_the_owner_of_a_lock_taken_since(runs):
    runs.plant("waits")
    runs.start()
    pid = runs.engine.pid
    runs.kill_engine()
    wait_for(lambda: not psutil.pid_exists(pid))
    with contextlib.closing(Appender(runs.path)):
        runs.watch.update()
        assert (runs.watch.state, runs.watch.pid) == ("running", None)


def test_a_start_waits_for_an_engine_that_is_just_ending(runs, monkeypatch):
    runs.plant("fast")
    runs.path.parent.mkdir()
    writers = [Appender(runs.path)]
    monkeypatch.setattr("time.sleep", lambda seconds: writers and writers.pop().close())
    assert begin(runs.watch, runs.listing, Request((gemv(),), 1)) == "started"


def test_viewers_that_talk_nonsense_or_never_listen_hold_nothing_up(runs):
    runs.plant("fast", "waits", "fast")
    runs.start()
    engine, rng = runs.engine, random.Random(0)
    size = engine.memory_info().rss
    hello = framing.message(Command("focus", "gemv"))
    with socket.socket(socket.AF_UNIX) as deaf:
        deaf.connect(str(socket_path(runs.path)))
        deaf.sendall(hello[:7])
        for nonsense in [b"\xff" * 4, *(mutated(hello, rng) for _ in range(1000))]:
            with socket.socket(socket.AF_UNIX) as viewer, contextlib.suppress(ConnectionError):
                viewer.connect(str(socket_path(runs.path)))
                viewer.sendall(nonsense)
                viewer.recv(1)
        assert engine.memory_info().rss < size + 2**25
        runs.switch("go")
        assert runs.finish().outcomes == {"ok": 3}


def test_a_socket_folder_that_others_can_enter_is_refused(runs, scratches, tmp_path):
    (tmp_path / "tmp" / f"tuitune-{os.getuid()}").mkdir()
    (tmp_path / "tmp" / f"tuitune-{os.getuid()}").chmod(0o755)
    runs.plant("fast")
    with pytest.raises(TuituneError, match="only you can enter"):
        runs.start()


def test_a_write_that_fails_half_way_pauses_the_run_with_the_reason_and_tears_nothing(runs):
    runs.plant("fast", "waits", "fast")
    runs.start()
    runs.until_checking(1)
    runs.watch.send(Command("hook", hook=Hook.wanted(TELL)))
    engine, unlimited = runs.engine, resource.RLIM_INFINITY
    engine.rlimit(resource.RLIMIT_FSIZE, (runs.path.stat().st_size + 20, unlimited))
    runs.switch("go")
    runs.until(lambda: runs.watch.state == "paused")
    assert "File too large" in runs.watch.live.reason
    assert told(runs) == [f"paused {runs.watch.database.run_progress().percent:g} {runs.watch.live.reason}"]
    wait_for(lambda: all(map(is_gone, engine.children())))
    assert Database.read(runs.path).length == runs.path.stat().st_size

    engine.rlimit(resource.RLIMIT_FSIZE, (unlimited, unlimited))
    runs.command("resume")
    database = runs.finish()
    assert (database.outcomes, database.damage) == ({"ok": 3}, [])


def test_a_full_disk_pauses_the_run_until_there_is_room(runs, db, tuitune):
    runs.plant("waits", *["fast"] * 39)
    with small_disk(db, "64k"):
        runs.start()
        fill(db)
        runs.switch("go")
        runs.until(lambda: runs.watch.state == "paused")
        assert "No space left on device" in runs.watch.live.reason
        (db / "filler").unlink()
        assert tuitune("resume").returncode == 0
        assert runs.finish().outcomes == {"ok": 40}


@pytest.mark.slow
def test_a_full_scratch_disk_pauses_the_run_and_blames_no_variant(runs, scratches, tmp_path, monkeypatch):
    monkeypatch.delenv("SHARED_POCL_CACHE")
    runs.plant("waits")
    with small_disk(tmp_path / "tmp", "32m"):
        runs.start()
        runs.until_checking(0)
        runs.command("pause")
        shutil.rmtree(scratches()[0] / "cache")
        fill(tmp_path / "tmp")
        runs.switch("go")
        runs.watch.send(Command("resume"))
        runs.until(lambda: not runs.watch.live or runs.watch.live.reason)
        assert "the compiler cannot write" in runs.watch.live.reason
        (tmp_path / "tmp" / "filler").unlink()
        runs.command("resume")
        assert runs.finish().outcomes == {"ok": 1}


def test_a_database_that_is_moved_away_ends_its_run_and_stays_whole(runs, tmp_path):
    runs.plant("fast", "waits", "fast")
    runs.start()
    runs.until_checking(1)
    engine, moved = runs.engine, runs.path.rename(tmp_path / "moved.tunedb")
    runs.switch("go")
    wait_for(lambda: is_gone(engine))
    assert "was moved or removed" in Database.read(moved).ended.message
    assert not runs.path.exists()


def test_the_builders_compile_the_winners_whose_kernels_a_later_run_stores(runs):
    runs.plant("slow", "fast")
    runs.run()
    (runs.home / "trace").unlink()
    assert runs.run(store_kernels=True).cases[gemv().key].stored == variant(1)
    assert runs.trace[0][1:] == ("build", 1)


def test_a_run_reports_a_torn_end_and_damage_and_repeats_only_what_they_lost(runs):
    runs.plant("fast", "fast", "fast")
    before = runs.run().cases[gemv().key].trials
    data = runs.path.read_bytes()
    trial = data.index(b"number=1", data.index(b"trial", data.index(b"number=1")))
    runs.path.write_bytes(data[:trial] + b"#" + data[trial + 1 : data.index(b"winner") + 9])
    database = runs.run()
    assert database.outcomes == {"ok": 3}
    after = database.cases[gemv().key].trials
    assert [one for one in before if after[one] != before[one]] == [variant(1)]
    assert any("never finished" in note for note in runs.notes)
    assert any("1 damaged place" in note for note in runs.notes)


@pytest.mark.slow
def test_a_short_soak_of_kills_and_pauses_loses_and_doubles_no_trial(runs):
    tally = soak(runs, blows=8, seed=0)
    assert min(tally[blow] for blow in ("worker", "engine", "viewer", "pause")) == 2
