"""`tuitune pause`, `resume` and `stop`, from a shell that did not start the run."""

import contextlib

from tests.engine.planted import gemv
from tests.engine.rigging import pocl, rig  # noqa: F401
from tuitune.engine.store.records import Started
from tuitune.engine.store.writer import Journal

# ruff: noqa: F811 (a fixture is imported under the name that tests ask for)


def test_each_command_has_taken_effect_when_it_returns(rig, tuitune, tmp_path):
    rig.plant("waits")
    rig.start()
    for command, state in (("pause", "paused"), ("resume", "running"), ("stop", "idle")):
        result = tuitune(command, "--device", "cpu", env={"TMPDIR": str(tmp_path)})
        assert result.returncode == 0, result.stderr
        rig.watch.close()
        rig.watch.update()
        assert rig.watch.state == state


def test_resume_starts_a_killed_run_again(rig, tuitune):
    rig.plant("waits")
    rig.start(variants=40)
    rig.kill_engine()
    assert "started again" in tuitune("resume").stdout
    assert rig.engine.is_running()
    assert rig.watch.database.started.cases == (gemv().key,)


def test_with_nothing_running_each_command_says_so_and_makes_nothing(tuitune, db):
    for command in ("pause", "resume", "stop"):
        result = tuitune(command)
        assert (result.returncode, len(result.stderr.splitlines())) == (1, 1)
        assert "there is nothing" in result.stderr
    assert not db.exists()


def test_a_run_on_another_host_is_named(rig, tuitune, db):
    db.mkdir()
    with contextlib.closing(Journal(rig.path, rig.listing.device)) as journal:
        journal.write(Started(0.0, rig.listing.device, "node17", 4242, "boot", ()))
        results = tuitune("pause"), tuitune("tune", "--gemv", "--device", rig.listing.id)
    for result in results:
        assert result.returncode == 1
        assert "process 4242 on node17" in result.stderr
