import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tuitune.engine.host import children

OCLGRIND = ["oclgrind", "--data-races", "--max-wgsize", "256", "--local-mem-size", "32768"]


def needs_oclgrind(test):
    skipped = pytest.mark.skipif(not shutil.which("oclgrind"), reason="oclgrind is not installed")
    return pytest.mark.slow(skipped(test))


def sweep(words, under=()):
    command = [*under, sys.executable, str(Path(__file__).with_name("sweep.py")), *words.split()]
    return subprocess.run(command, env=children.environment(), capture_output=True, text=True, timeout=900)


@pytest.mark.parametrize(
    "words",
    [
        "--count 4 --seed 1 --routines gemv hemm trsm her2k",
        "--count 3 --seed 2 --like cypress --small --routines gemm hemm herk --precisions bc --batch 12",
        pytest.param("--count 7 --seed 1 --batch 2", marks=pytest.mark.slow),
        pytest.param("--count 4 --like avx512", marks=pytest.mark.slow),
        pytest.param("--count 4 --seed 3 --like phenom --routines trsm symv", marks=pytest.mark.slow),
    ],
)
def test_drawn_variants_build_and_are_right_on_edge_cases(words):
    result = sweep(words)
    assert result.stdout.endswith(" variants, 0 failed\n"), result.stdout + result.stderr


@needs_oclgrind
def test_the_gpu_families_are_opencl_c_1_1_without_races_within_cypress_limits():
    words = "--count 9 --like cypress --small --routines gemv symv hemv gemm trmm trsm syr2k hemm her2k"
    result = sweep(words, [*OCLGRIND, "--build-options", "-cl-std=CL1.1"])
    assert (result.stdout.splitlines()[-1], result.stderr) == ("9 variants, 0 failed", "")


@needs_oclgrind
def test_the_matrix_instruction_family_is_right_and_without_races_when_emulated():
    under = [*OCLGRIND[:-1], "300000"]
    result = sweep("--count 4 --seed 2 --like h100 --small --routines symm hemm gemm trmm", under)
    assert (result.stdout.splitlines()[-1], result.stderr) == ("4 variants, 0 failed", "")


@needs_oclgrind
def test_the_portable_core_keeps_an_inf_from_spreading_through_trmm():
    result = sweep("--count 4 --seed 0 --like cypress --small --routines trmm", OCLGRIND)
    assert (result.stdout.splitlines()[-1], result.stderr) == ("4 variants, 0 failed", "")
    for way_to_store in "ragged=0 .* teams=1 ", "ragged=1 .* teams=1 ", "teams=[248] ":
        assert re.search(way_to_store, result.stdout)


@needs_oclgrind
def test_a_missing_barrier_is_caught():
    under = [*OCLGRIND, "--max-errors", "1"]
    result = sweep(
        "--count 1 --like cypress --small --routines symv --without-barriers level2/symv.cl", under
    )
    assert "data race" in result.stderr
