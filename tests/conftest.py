import os
import subprocess
import sys
from pathlib import Path

import pytest
from platformdirs import user_cache_path
from threadpoolctl import threadpool_limits

from tuitune.engine.errors import TuituneError
from tuitune.engine.host import children
from tuitune.engine.host.discovery import discover
from tuitune.engine.service.client import Watch
from tuitune.engine.service.protocol import Command
from tuitune.engine.store.folder import databases_in


@pytest.fixture(scope="session", autouse=True)
def single_threaded_numpy():
    """With several test processes, OpenBLAS's spinning threads hold each other up."""
    with threadpool_limits(1):
        yield


@pytest.fixture(scope="session", autouse=True)
def quick_child_processes():
    """The tests start a thousand, so they share compiled Python, and kernels through `site/`."""
    tests = Path(__file__).parent
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
        patch.setenv("PYTHONPATH", f"{tests / 'site'}{os.pathsep}{tests.parent}", prepend=os.pathsep)
        patch.setenv("SHARED_POCL_CACHE", str(user_cache_path("pocl") / "kcache"))
        yield


@pytest.fixture(autouse=True)
def db(tmp_path, monkeypatch):
    """The test's own database folder, which need not exist. Engines left running on it are stopped."""
    folder = tmp_path / "db"
    monkeypatch.setenv("TUITUNE_DB", str(folder))
    for name in ("XDG_STATE_HOME", "XDG_CONFIG_HOME"):
        monkeypatch.setenv(name, str(tmp_path / name.lower()))
    for name in ("TUITUNE_DEVICE", "TUITUNE_LOG", "TUITUNE_RECORD", "TUITUNE_SPLIT", "SLURM_JOB_ID"):
        monkeypatch.delenv(name, raising=False)
    yield folder
    for path in databases_in(folder) if folder.is_dir() else ():
        with Watch(path) as watch:
            try:
                watch.send(Command("stop"))
            except TuituneError:
                continue


@pytest.fixture(scope="session")
def listing():
    """The best device. Without one the tests fail; they do not skip."""
    return discover().choose()[0]


@pytest.fixture(scope="session")
def tuitune():
    """Runs the real command. `env` adds to the environment."""

    def run(*words, env=None, timeout=300):
        command = [sys.executable, "-m", "tuitune", *map(os.fspath, words)]
        variables = children.environment() | (env or {})
        return subprocess.run(command, env=variables, capture_output=True, text=True, timeout=timeout)

    return run
