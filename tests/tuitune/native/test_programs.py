"""Other people's programs, as they are. TUITUNE_ALL_PROGRAMS=1 takes all netlib's and CLBlast's tests."""

import os
import re
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from tuitune.native.interfaces import ROUTINES, Api, functions

LIBRARIES = Path("/usr/lib", sysconfig.get_config_var("MULTIARCH") or "")
NETLIB = LIBRARIES / "blas"
TAKES_ALL = os.environ.get("TUITUNE_ALL_PROGRAMS") == "1"
NETLIB_TESTS = [
    (letter, level, api) for letter in "sdcz" for level in (2, 3) for api in (Api.FORTRAN, Api.CBLAS)
]
CLBLAST_TESTS = [*(routine.name for routine in ROUTINES), "gemmstridedbatched"]

NUMPY = """
import numpy as np
a = np.random.default_rng(0).random((700, 900))
b, x = a[:, 100:800].copy(), a[0]
for left, right in ((b, b.T), (a[:, 3:703], b), (b.T[:, :50], a[:50]), (a, x[:, None])):
    assert np.allclose(left @ right, np.einsum("ij,jk", left, right), rtol=1e-13)
for rows in range(701, 800):  # each needs a new buffer, which several threads then fill
    assert (np.ones((rows, 900)) @ np.ones(900) == 900).all()
"""
SCIPY = """
import numpy as np
from scipy.linalg import blas
a, b = np.random.default_rng(0).random((2, 40, 40)) + np.eye(40) * 40
assert np.allclose(blas.dgemm(2, a, b, trans_a=1), 2 * np.einsum("ji,jk", a, b), rtol=1e-13)
assert np.allclose(np.einsum("ij,jk", np.triu(a), blas.dtrsm(1, a, b)), b, rtol=1e-9)
"""
PYCLBLAST = """
import numpy as np, pyclblast, pyopencl as cl, pyopencl.array as arrays
queue = cl.CommandQueue(cl.Context(cl.get_platforms()[0].get_devices()[:1]))
for dtype in (np.float32, np.complex64, np.float16):
    a, b, c = np.random.default_rng(0).integers(4, size=(3, 30, 30)).astype(dtype)
    there = [arrays.to_device(queue, one) for one in (a, b, c)]
    pyclblast.gemm(queue, 30, 30, 30, *there, a_ld=30, b_ld=30, c_ld=30, alpha=2, beta=0.5).wait()
    assert (there[2].get() == 2 * np.einsum("ij,jk", a, b) + c / 2).all()
"""


def test_numpy_from_its_wheel(run):
    ran = run(sys.executable, "-c", NUMPY, flags=["--always"])
    assert ran.facts["routines"] == {"dgemm": 2, "dsyrk": 1, "dgemv": 100}


@pytest.mark.slow
def test_scipy_from_its_wheel(run):
    assert run(sys.executable, "-c", SCIPY, flags=["--always"]).facts["routines"] == {"dgemm": 1, "dtrsm": 1}


@pytest.mark.slow
def test_pyclblast(run):
    assert run(sys.executable, "-c", PYCLBLAST).facts["routines"] == {"sgemm": 1, "cgemm": 1, "hgemm": 1}


@pytest.mark.slow
@pytest.mark.parametrize(
    "letter, level, api", NETLIB_TESTS if TAKES_ALL else [("d", 3, Api.FORTRAN), ("c", 2, Api.CBLAS)]
)
def test_netlibs_tests_pass_with_their_error_exits(run, letter, level, api):
    program, given = f"xblat{level}{letter}", f"{letter}blat{level}.in"
    if api is Api.CBLAS:
        program, given = f"x{letter}cblat{level}", f"{letter}in{level}"
    ran = run(
        NETLIB / program, stdin=(NETLIB / given).read_text(), flags=["--always"], LD_LIBRARY_PATH=NETLIB
    )
    report = ran.stdout + "".join(path.read_text() for path in run.folder.glob("*.out"))
    assert "END OF TESTS" in report and "PASSED THE TESTS OF ERROR-EXITS" in report
    assert not re.search(r"FAIL|SUSPECT|\*\*\*", report), report
    ours = {letter + one.name for one in ROUTINES if one.level == level and letter in one.precisions}
    assert ran.facts["routines"].keys() == ours - {"csymv", "zsymv"}  # which are LAPACK's
    assert ran.facts["reasons"].keys() == {"empty", "invalid"}


@pytest.mark.slow
@pytest.mark.parametrize("routine", CLBLAST_TESTS if TAKES_ALL else ["symv"])
def test_clblasts_tests_pass(run, routine):
    ran = run(f"clblast_test_x{routine}")
    assert set(re.findall(r"(\d+) test\(s\) failed", ran.stdout)) == {"0"}
    assert ran.facts["served"] and ran.facts["reasons"].keys() <= {"slower", "empty", "invalid"}


@pytest.mark.slow
def test_clblast_has_every_name_that_we_stand_in_for():
    names = subprocess.check_output(["nm", "-Dj", "--defined-only", LIBRARIES / "libclblast.so.1"], text=True)
    ours = {symbol for function in functions() if function.api is Api.CLBLAST for symbol in function.symbols}
    assert len(ours) > 90 and not ours - set(names.split())
