"""`tuitune pause`, `resume` and `stop`, from a shell that did not start the run."""

import contextlib

from tests.engine.planted import gemv
from tests.engine.planted_fixtures import pocl, runs  # noqa: F401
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
