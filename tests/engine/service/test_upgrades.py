"""The package changes under a run, or a viewer meets an engine of another version."""

import asyncio
import contextlib
import os
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

import tuitune
from tests.engine.made_up import GPU, write, writer_in
from tests.engine.planted import gemv, wait_for
from tuitune.engine import codec, version
from tuitune.engine.errors import TuituneError
from tuitune.engine.host.devices import Listing
from tuitune.engine.planning.plan import Request
from tuitune.engine.service.client import Watch
from tuitune.engine.service.protocol import Command, Live
from tuitune.engine.service.starting import begin
from tuitune.engine.service.viewers import Viewers
from tuitune.engine.store.logfile import Busy
from tuitune.engine.store.records import Started
from tuitune.engine.workers.messages import Limits, Setup
from tuitune.engine.workers.pool import CannotStart, Worker


@pytest.fixture
def package(tmp_path):
    """A private installation."""
    return shutil.copytree(Path(tuitune.__file__).parent, tmp_path / "site" / "tuitune")


def installed(package, *words):
    variables = os.environ | {"PYTHONPATH": str(package.parent)}
    command = [sys.executable, "-P", "-m", "tuitune", *words]
    return subprocess.run(command, env=variables, capture_output=True, text=True, timeout=120)


@pytest.mark.parametrize("is_paused", [True, False], ids=["paused", "running"])
def test_a_run_ends_when_its_next_worker_would_get_other_code_and_blames_nothing(runs, package, is_paused):
    selection = "--gemv", "--float", "--form=N", "--size=64", "--variants=200", "--device", runs.listing.id
    assert installed(package, "tune", *selection, "--detach").returncode == 0
    if is_paused:
        runs.command("pause")
    changed = "level2.cl" if is_paused else "gemv.py"
    with (package / "kernels" / "level2" / changed).open("a") as file:
        file.write("\nneither C nor Python\n")
    if is_paused:
        resumed = installed(package, "resume")
        assert resumed.returncode == 1
        assert "was upgraded" in resumed.stderr
    else:
        with contextlib.suppress(psutil.Error):
            for worker in runs.engine.children():
                worker.kill()
    database = runs.finish()
    assert "was upgraded" in database.ended.message
    assert set(database.outcomes) <= {"ok"}


def test_an_app_that_was_opened_before_an_upgrade_starts_no_run(runs, monkeypatch):
    runs.plant("fast")
    monkeypatch.setattr(version, "RUNNING", "0.0.9+abc")
    with pytest.raises(TuituneError, match="was upgraded"):
        runs.start()
    assert not runs.path.exists()


def test_a_worker_that_has_loaded_other_code_gets_no_order(tmp_path, monkeypatch):
    monkeypatch.setattr(version, "RUNNING", "0.0.9+abc")
    setup = Setup("builtins:slice", Listing("0:0", GPU, {}), os.fsencode(tmp_path))
    with pytest.raises(CannotStart, match=r"the engine 0\.0\.9") as refusal:
        asyncio.run(Worker(setup, Limits()).start())
    assert refusal.value.reply.internal


def test_an_engine_of_the_first_release_can_be_stopped_but_is_neither_joined_nor_resumed(db):
    heard = []

    def view(path):
        with Watch(path) as watch:
            with pytest.raises(Busy, match="another version"):
                begin(watch, Listing("0:0", GPU, {}), Request((gemv(),), 1))
            with pytest.raises(TuituneError, match="`tuitune stop` and then"):
                watch.send(Command("resume"))
            watch.send(Command("stop"))
            wait_for(lambda: heard)

    async def serve(path):
        async with Viewers(path, lambda: Live("paused", os.getpid(), 0, 0), heard.append):
            await asyncio.to_thread(view, path)

    with writer_in(db) as writer:
        asyncio.run(serve(writer.database.path))
    assert heard == [Command("stop")]
    assert codec.to_plain(Command("focus", "gemm")) == {"action": "focus", "routine": "gemm"}


@pytest.mark.parametrize("module", ["tuitune.engine.service", "somebody.else"])
def test_stop_reaches_an_engine_of_the_first_release_without_its_socket_and_no_other_process(db, module):
    path = write(db).path
    holding = "import fcntl, sys; file = open(sys.argv[1]); input(); fcntl.flock(file, 2); print(); input()"
    command = [sys.executable, "-uc", holding, path, module]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as owner:
        write(db, Started(0.0, GPU, socket.gethostname(), owner.pid, "boot", ()))
        owner.stdin.write(b"\n")
        owner.stdout.readline()
        with Watch(path) as watch, contextlib.suppress(TuituneError):
            watch.update()
            watch.send(Command("stop"))
    assert (owner.returncode == -signal.SIGTERM) == module.startswith("tuitune")
