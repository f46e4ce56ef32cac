"""Cache and temporary folders that a driver cannot use."""

import os
import pwd
import subprocess
import sys
import tempfile
from types import SimpleNamespace

import pytest

from tuitune.engine.errors import TuituneError
from tuitune.engine.host import caches, children
from tuitune.engine.store.folder import database_folder

CALL = "import numpy as np; from tuitune import blas; a = np.ones((8, 8), 'f'); print(blas.gemv(a, a[0])[0])"


@pytest.fixture
def long_folder(tmp_path):
    (folder := tmp_path.joinpath(*["x" * 200] * 5)).mkdir(parents=True)
    return folder


@pytest.fixture
def no_home(pocl, tmp_path, monkeypatch):
    """A file, so that not even root can make a folder in it."""
    (tmp_path / "home").touch()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setenv("TUITUNE_DEVICE", pocl.id)
    for name in ("XDG_CACHE_HOME", "POCL_CACHE_DIR"):
        monkeypatch.delenv(name, raising=False)


def python(program):
    variables = children.environment()
    del variables["PYOPENCL_NO_CACHE"]
    return subprocess.run([sys.executable, "-c", program], env=variables, capture_output=True, text=True)


def test_commands_and_programs_work_without_a_home(no_home, tuitune):
    assert tuitune("explain", "sgemv", "--size", "8").returncode == 0
    done = python(CALL)
    assert (done.stdout, done.stderr) == ("8.0\n", "")


def test_a_user_whom_the_system_does_not_know_gets_caches_and_a_database_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "environ", {})
    monkeypatch.setattr(pwd, "getpwuid", {}.__getitem__)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    caches.replace_unfit_caches()
    assert os.environ["XDG_CACHE_HOME"].startswith(str(tmp_path))
    assert caches.pocl_trouble() is None and database_folder().is_absolute()


def test_with_no_other_folder_either_the_cache_is_blamed(no_home, long_folder, tuitune, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(long_folder))
    advice = "has no device: PoCL's cache folder"
    assert advice in tuitune("devices").stderr


def test_a_program_that_loaded_pocl_before_us_is_told_of_its_cache(pocl, monkeypatch, tmp_path):
    monkeypatch.setenv("TUITUNE_DEVICE", pocl.id)
    (tmp_path / "file").touch()
    spoil = f"os.environ['POCL_CACHE_DIR'] = '{tmp_path}/file'"
    done = python(
        f"import os, pyopencl; [p.get_devices() for p in pyopencl.get_platforms()]; {spoil}; {CALL}"
    )
    assert f"RuntimeError: PoCL's cache folder {tmp_path}/file cannot be written; set POCL" in done.stderr


def test_a_run_refuses_a_tmpdir_that_is_too_long(pocl, long_folder, tuitune, db):
    done = tuitune("tune", "--gemv", "--float", "--device", pocl.id, env={"TMPDIR": str(long_folder)})
    assert done.returncode == 1 and done.stderr.endswith("over 800 bytes; set another TMPDIR\n")


def test_noexec_is_named_and_a_cache_there_is_replaced(pocl, tmp_path, monkeypatch):
    def statvfs(path):
        return SimpleNamespace(f_flag=os.ST_NOEXEC * path.is_relative_to(noexec), f_blocks=9, f_bavail=9)

    (noexec := tmp_path / "noexec").mkdir()
    monkeypatch.setattr(os, "statvfs", statvfs)
    monkeypatch.setattr(caches, "_is_pocl_loaded", lambda: False)
    monkeypatch.setenv("POCL_CACHE_DIR", str(noexec / "pocl"))
    monkeypatch.setattr(tempfile, "tempdir", str(noexec))
    with pytest.raises(TuituneError, match=f"{noexec}, which is mounted noexec; set another TMPDIR"):
        caches.refuse_unfit_tmpdir(pocl.device)
    caches.refuse_unfit_tmpdir(pocl.device._replace(type="gpu"))
    caches.replace_unfit_caches()
    assert "is mounted noexec" in caches.pocl_trouble()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    caches.replace_unfit_caches()
    assert caches.pocl_trouble() is None
