"""pyopencl's own PoCL lists a CPU even where it cannot compile for it."""

from types import SimpleNamespace

import pyopencl as cl
import pytest

from tuitune.engine.opencl import describe, probe

BUNDLED = "/site-packages/pyopencl/.libs/libpocl.so"


@pytest.fixture
def problems(monkeypatch):
    """Of the real devices, as if their driver were that library."""

    def problems(library):
        monkeypatch.setattr(describe, "_driver_library", lambda device: library)
        return [listing.problem for listing in probe.look().listings]

    return problems


def test_an_old_pocl_that_does_not_know_the_cpu_is_unusable_and_says_what_to_install(problems, monkeypatch):
    program = cl.Program
    monkeypatch.setattr(cl, "Program", lambda context, _: program(context, "#error unknown target CPU"))
    found = problems(BUNDLED)
    assert found and all("unknown target CPU" in one and "distribution's PoCL" in one for one in found)
    assert not any(problems("/usr/lib/libpocl.so"))


def test_an_old_pocl_is_usable_if_it_compiles_and_has_a_linker(problems, monkeypatch, tmp_path):
    assert "" in problems(BUNDLED)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert set(problems(BUNDLED)) == {"pyopencl's PoCL needs the linker `ld`; install binutils"}


def test_a_driver_that_is_no_icd_has_no_table_to_read():
    handle = SimpleNamespace(platform=SimpleNamespace(extensions="cl_khr_fp64"))  # with no address
    assert describe._driver_library(handle) is None
