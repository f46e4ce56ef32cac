"""`tuitune pause`, `resume` and `stop`, from a shell that did not start the run."""

import contextlib
import os
import signal
import subprocess
import sys

import psutil

from tests.engine.made_up import tuned, write
from tests.engine.planted import gemv, is_gone, wait_for
from tests.engine.planted_fixtures import pocl, runs  # noqa: F401
from tuitune.cli import main
from tuitune.engine.host import children
from tuitune.engine.host.sockets import socket_path
from tuitune.engine.store.records import Started
from tuitune.engine.store.writer import DatabaseWriter

# ruff: noqa: F811 (a fixture is imported under the name that tests ask for)


def test_each_command_has_taken_effect_when_it_returns(runs, tuitune, tmp_path):
    runs.plant("waits")
    runs.start()
    for command, state in (("pause", "paused"), ("resume", "running"), ("stop", "idle")):
        result = tuitune(command, "--device", "cpu", env={"TMPDIR": str(tmp_path)})
        assert result.returncode == 0, result.stderr
        runs.watch.close()
        runs.watch.update()
        assert runs.watch.state == state


def test_resume_starts_a_killed_run_again(runs, tuitune):
    runs.plant("waits")
    runs.start(variants=40)
    runs.kill_engine()
    assert "started again" in tuitune("resume").stdout
    assert runs.engine.is_running()
    assert runs.watch.database.started.cases == (gemv().key,)


def test_with_nothing_running_each_command_says_so_and_makes_nothing(tuitune, db):
    for command in ("pause", "resume", "stop"):
        result = tuitune(command)
        assert (result.returncode, len(result.stderr.splitlines())) == (1, 1)
        assert "there is nothing" in result.stderr
    assert not db.exists()


def test_a_run_on_another_host_is_named(runs, tuitune, db):
    db.mkdir()
    with contextlib.closing(DatabaseWriter(runs.path, runs.listing.device)) as writer:
        writer.write(Started(0.0, runs.listing.device, "node17", 4242, "boot", ()))
        results = tuitune("pause"), tuitune("tune", "--gemv", "--device", runs.listing.id)
    for result in results:
        assert result.returncode == 1
        assert "process 4242 on node17" in result.stderr


def test_stop_and_sigterm_end_a_check_or_an_import_which_cannot_be_paused(runs, db, tmp_path, capsys):
    device = runs.listing.device
    records = [one for size in range(8, 40) for one in tuned(gemv(size), device=device)]
    theirs = write(tmp_path / "theirs", *records, device=device).path
    for words, stops in ((["import", theirs], lambda: main(["stop"])), (["check"], None)):
        with subprocess.Popen(
            ["sh", "-c", 'trap "" INT; exec "$@"', "background", sys.executable, "-m", "tuitune", *words],
            env=children.environment(),
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
        ) as command:
            runs.until(lambda: runs.watch.is_answering and runs.watch.pid == command.pid)
            assert main(["pause"]) == 1
            assert f"`import` (process {command.pid})" in capsys.readouterr().err
            workers = wait_for(psutil.Process(command.pid).children)
            assert not (stops or command.terminate)()
            assert command.communicate()[1] == "tuitune: stopped; what was done so far is kept\n"
        assert command.returncode == 3
        assert all(map(is_gone, workers))
        assert not any(state.banned for state in runs.finish().cases.values())


def test_ctrl_c_in_tune_reaches_a_run_whose_socket_has_just_been_removed(runs):
    runs.plant("waits")
    runs.start()
    words = "tune", "--gemv", "--float", "--form=N", "--size=16", "--variants=1", "--device", runs.listing.id
    command = [sys.executable, "-m", "tuitune", *words]
    with subprocess.Popen(command, env=children.environment(), stdout=subprocess.PIPE, text=True) as tune:
        try:
            assert "attached" in tune.stdout.readline()
            socket_path(runs.path).unlink()
            tune.send_signal(signal.SIGINT)
            assert tune.wait(30) == 3
        finally:
            tune.kill()
    assert runs.finish().ended.reason == "stopped"


def test_check_names_a_folder_that_it_may_not_read(db):
    db.mkdir(mode=0)
    as_plain_user = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] * (os.getuid() == 0)
    command = [*as_plain_user, sys.executable, "-m", "tuitune", "check"]
    result = subprocess.run(command, env=children.environment(), capture_output=True, text=True)
    db.chmod(0o700)
    assert result.stderr.startswith(f"tuitune: cannot read the folder {db}: Permission denied")
