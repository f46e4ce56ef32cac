"""A C program on clBLAS, with a stand-in for that library. It needs the system's OpenCL and its headers."""

import pytest

pytestmark = pytest.mark.slow


def build_client(run):
    run.compile("stand_in_clblas.c", "-shared", "-fPIC", name="libclBLAS.so")
    return run.compile("clblas_client.c", "-rdynamic", "-lclBLAS", "-lOpenCL", "-ldl")


def test_calls_keep_their_wait_lists_and_events_and_the_rest_reach_the_library(run_c):
    facts = run_c(build_client(run_c)).facts
    assert facts["routines"] == {"sgemm": 64, "strmv": 1, "zher2k": 1}
    assert facts["reasons"] == {"invalid": 4, "overlap": 1, "unavailable": 1, "no_memory": 1}


def test_a_recorded_program_gets_its_tuned_variants_the_next_time(run, tuitune, tmp_path):
    client, shapes = build_client(run), tmp_path / "shapes.csv"
    before = run(client, "once", flags=["--record", shapes], TUITUNE_LOG=1)
    assert "sgemm TN 48x48x48: default" in before.stderr
    done = tuitune("tune", "--shapes", shapes, "--variants=2", "--store-kernels")
    assert done.returncode == 0, done.stderr
    after = run(client, "once", TUITUNE_LOG=1)
    assert "sgemm TN 48x48x48: tuned for this shape" in after.stderr and after.facts["served"] == 5
