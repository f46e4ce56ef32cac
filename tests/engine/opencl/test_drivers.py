"""What drivers differ in. `.ci/run` repeats these on Intel's CPU runtime."""

import gc

import numpy as np
import pyopencl as cl
import pytest

from tests.engine.made_up import case
from tests.kernels.device_names import MODELS
from tests.kernels.known_devices import ZEN_3
from tuitune import blas
from tuitune.engine.libraries.builtin import BuiltinKernels
from tuitune.engine.opencl import describe
from tuitune.engine.opencl.arrays import new_queue
from tuitune.engine.opencl.bench.builtin_bench import BuiltinBench
from tuitune.kernels.model.launch import Program

SQUARE = np.arange(9, dtype=np.float32).reshape(3, 3)


@pytest.fixture
def cl_device(listing):
    return dict(describe.all_devices())[listing.id]


def test_a_queue_keeps_its_context(cl_device):
    queue = new_queue(cl_device)
    gc.collect()
    assert queue.context.devices == [cl_device]


def test_a_users_queue_without_its_context_works_or_is_refused_with_the_cause(cl_device):
    queue = cl.CommandQueue(cl.Context([cl_device]))
    try:
        assert (blas.gemv(SQUARE, SQUARE[0], queue=queue) == SQUARE @ SQUARE[0]).all()
    except ValueError as error:
        assert "keep the pyopencl.Context" in str(error)


def test_the_runner_compiles_nothing_that_a_builder_has_on_a_cpu_without_a_shared_cache(
    listing, tmp_path, monkeypatch
):
    real = describe.describe
    monkeypatch.setattr(describe, "describe", lambda device: real(device)._replace(platform="Another"))
    other = listing._replace(device=listing.device._replace(platform="Another"))
    gemv = case("sgemv N 64x64")
    default = BuiltinKernels(other.device).first_variants(gemv)[0]
    BuiltinBench(other, tmp_path).build(gemv, default)
    runner = BuiltinBench(other, tmp_path)
    runner.prepare(gemv)
    program, sources = cl.Program, []
    monkeypatch.setattr(cl, "Program", lambda *all: sources.append(isinstance(all[1], str)) or program(*all))
    runner.load(gemv, default)
    assert sources and not any(sources)
    assert runner.check(gemv, default) > 0


def test_a_stored_binary_serves_a_process_on_fewer_cores_but_not_another_compiler():
    intel, mesa = ZEN_3._replace(platform="Intel(R) OpenCL"), MODELS[0]
    fingerprint = Program("poison", ("steps/verify.cl",), ()).fingerprint
    assert fingerprint(intel) == fingerprint(intel._replace(compute_units=1))
    assert fingerprint(mesa[0]) != fingerprint(mesa[1])
