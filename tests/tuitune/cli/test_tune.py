"""`tuitune tune` as a person or a script meets it: signals, hangups, closed pipes and SSH."""

import contextlib
import json
import os
import pty
import shlex
import signal
import subprocess
import sys

import pytest

from tests.engine.planted import is_gone, wait_for
from tests.engine.planted_fixtures import pocl, runs  # noqa: F401
from tests.engine.remote.fixtures import sshd, tuitune_there  # noqa: F401
from tuitune.engine.host import children
from tuitune.engine.service.client import logout_warning
from tuitune.engine.store.database import Database
from tuitune.engine.store.folder import databases_in
from tuitune.engine.store.records import Trial

# ruff: noqa: F811 (a fixture is imported under the name that tests ask for)


def tune(runs, *more):
    selection = ["tune", "--gemv", "--float", "--form", "N", "--size", "16", "--device"]
    return [sys.executable, "-m", "tuitune", *selection, runs.listing.id, *more]


@contextlib.contextmanager
def running(command, variables=None, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options
    with subprocess.Popen(command, env=children.environment() | (variables or {}), **options) as process:
        try:
            yield process
        finally:
            process.kill()


def trials_in(lines):
    events = map(json.loads, lines)
    return [(one["parameters"], one["seconds"]) for one in events if one["event"] == "trial"]


def test_after_a_kill_of_the_engine_no_reported_trial_is_missing_and_none_is_repeated(runs):
    command = tune(runs, "--variants", "4", "--json")
    with running(command) as first:
        lines, engine = [], runs.engine
        while not trials_in(lines):
            lines.append(first.stdout.readline())
        engine.kill()
        lines += first.stdout.readlines()
        assert first.wait(180) == 3
    assert json.loads(lines[-1])["reason"] == "killed"
    with running(command) as second:
        reported = trials_in(lines) + trials_in(second.stdout)
        assert second.wait(180) == 0
    stored = [record for record in Database(runs.path).catch_up() if isinstance(record, Trial)]
    assert [seconds for _, seconds in reported] == [trial.seconds for trial in stored]
    assert len({trial.variant for trial in stored}) == len(stored) == 4


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_the_run_cleanly(runs, number):
    with running(tune(runs)) as process:
        process.stdout.readline()
        engine = runs.engine
        workers = wait_for(engine.children)
        process.send_signal(number)
        assert "Traceback" not in process.communicate()[1]
        assert process.returncode == 3
    assert runs.finish().ended.reason == "stopped"
    wait_for(lambda: all(map(is_gone, [engine, *workers])))


def test_a_signal_stops_the_run_even_while_the_output_is_stuck(runs):
    reading, writing = os.pipe()
    os.set_blocking(writing, False)
    with contextlib.suppress(BlockingIOError):
        while True:
            os.write(writing, bytes(1))
    os.set_blocking(writing, True)
    with running(tune(runs), stdout=writing) as process:
        runs.until(lambda: runs.watch.live)
        process.send_signal(signal.SIGINT)
        assert runs.finish().ended.reason == "stopped"
        os.close(reading)
        assert process.wait(180) == 3
    os.close(writing)


@pytest.mark.parametrize("hangup", [signal.SIG_DFL, signal.SIG_IGN], ids=["plain", "nohup"])
def test_closing_the_terminal_leaves_the_run_going(runs, hangup):
    runs.plant("waits", "fast")
    runs.start()
    outside, terminal = pty.openpty()

    def take_the_terminal():
        os.login_tty(terminal)
        signal.signal(signal.SIGHUP, hangup)

    with running(tune(runs, "--variants", "2"), preexec_fn=take_the_terminal) as process:
        os.read(outside, 1)
        os.close(outside)
        os.close(terminal)
        runs.switch("go")
        assert process.wait(180) == (1 if hangup == signal.SIG_IGN else -signal.SIGHUP)
    assert runs.finish().ended.reason == "complete"


def test_a_closed_pipe_leaves_the_run_going_and_says_so(runs):
    with running(tune(runs)) as process:
        process.stdout.close()
        [line] = process.stderr.read().splitlines()
    assert "the run goes on" in line
    assert runs.engine.is_running()


def test_under_slurm_it_stays_in_the_foreground(runs, monkeypatch):
    monkeypatch.setenv("SLURM_JOB_ID", "1")
    with running(tune(runs, "--detach", "--json")) as process:
        assert "stays in the foreground" in process.stderr.readline()
        runs.until(lambda: runs.watch.live)
        runs.command("stop")
        assert process.wait(180) == 3


@pytest.mark.parametrize("kills", ["true", "false"])
def test_a_system_that_kills_processes_at_logout_gets_a_warning(tmp_path, monkeypatch, kills):
    (tmp_path / "busctl").write_text(f"#!/bin/sh\necho b {kills}\n")
    (tmp_path / "busctl").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("XDG_SESSION_ID", "1")
    assert ("enable-linger" in (logout_warning() or "")) == (kills == "true")


def test_several_viewers_follow_one_run(runs):
    runs.plant("waits", "wrong", "fast")
    runs.start()
    command = tune(runs, "--variants", "3", "--json")
    with running(command) as one, running(command) as other:
        assert [json.loads(viewer.stdout.readline())["how"] for viewer in (one, other)] == ["attached"] * 2
        runs.switch("go")
        seen = trials_in(one.stdout)
        assert len(seen) == 3
        assert trials_in(other.stdout) == seen
        assert one.wait(180) == other.wait(180) == 0


def test_all_devices_are_tuned_at_once(runs, db, tuitune, monkeypatch):
    if "pthread" not in runs.listing.device.name:
        monkeypatch.setenv("POCL_DEVICES", "cpu cpu-minimal")
    else:
        monkeypatch.setenv("POCL_DEVICES", "pthread basic")
    monkeypatch.setenv("OCL_ICD_VENDORS", runs.listing.details["driver_library"])
    try:
        assert (
            tuitune("tune", "--gemv", "--float", "--size", "16", "--device", "all", "--detach").returncode
            == 0
        )
        databases = json.loads(tuitune("status", "--json").stdout)["databases"]
        assert [one["state"] for one in databases] == ["running"] * 2
    finally:
        stopped = tuitune("stop")
    assert stopped.stdout.count("stopped") == len(databases_in(db)) == 2


@pytest.mark.slow
def test_a_run_started_over_ssh_survives_the_client_being_killed_and_is_attached_to_again(runs, db, sshd):
    words = shlex.join(tune(runs, "--db", str(db), "--json")[3:])
    command = [*sshd.client(), "-tt", "box", f"{tuitune_there()} {words}"]
    with running(command, stdin=subprocess.PIPE) as client:
        assert json.loads(client.stdout.readline())["how"] == "started"
        engine = runs.engine
        remote_tune = engine.parent()
        client.kill()
    wait_for(lambda: is_gone(remote_tune))
    made = runs.watch.database.outcomes.total()
    runs.until(lambda: runs.watch.database.outcomes.total() > made)

    with running(command, stdin=subprocess.PIPE) as client:
        start = json.loads(client.stdout.readline())
        assert (start["how"], runs.engine) == ("attached", engine)
        assert start["percent"] > 0
        client.stdin.write("\x03")
        client.stdin.flush()
        assert client.wait(180) == 3
    assert runs.finish().ended.reason == "stopped"
