"""Oclgrind finds races and stray accesses that give right results on PoCL, and it has no cl_khr_fp16."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tuitune.engine.host import children

OCLGRIND = "oclgrind --data-races --max-wgsize 256 --local-mem-size 32768 --build-options -cl-std=CL1.1"


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("oclgrind"), reason="oclgrind is not installed")
@pytest.mark.parametrize("routines", ["level1", "hemv trmv trsv", "symm hemm herk her2k", "stacks"])
def test_the_library_is_right_and_without_races_on_a_small_simulated_gpu(routines):
    command = [*OCLGRIND.split(), sys.executable, Path(__file__).with_name("simulated.py"), *routines.split()]
    done = subprocess.run(command, env=children.environment(), capture_output=True, text=True, timeout=900)
    assert (done.stdout, done.stderr) == ("Oclgrind Simulator\n", "")
