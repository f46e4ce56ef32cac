"""What tuitune.blas costs a program beside the kernels.

python tests/benchmarks/library.py [warm] [open] [first]
"""

import contextlib
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import numpy as np
import pyopencl as cl
from pyopencl.array import to_device

from tuitune import blas
from tuitune.engine.libraries.builtin import BuiltinKernels
from tuitune.engine.libraries.lookup import Lookup
from tuitune.engine.opencl.describe import describe
from tuitune.engine.planning.plan import Selection
from tuitune.engine.store.folder import database_path
from tuitune.engine.store.records import Mark, Planned, Trial, Winner
from tuitune.engine.store.writer import DatabaseWriter
from tuitune.kernels.model.problem import Problem
from tuitune.library.device_calls import kernels_for
from tuitune.library.host_calls import default_queue

QUEUE = default_queue(os.environ.get("TUITUNE_DEVICE", ""))
DEVICE = describe(QUEUE.device)

FIRST_CALL = """
import os, time, numpy as np
from pyopencl.array import to_device
from tuitune import blas
from tuitune.library.host_calls import default_queue
queue = default_queue(os.environ.get("TUITUNE_DEVICE", ""))
a, b, c = (to_device(queue, np.ones((512, 512), np.float32)) for _ in "abc")
began = time.perf_counter()
blas.gemm(a, b, c).finish()
print(time.perf_counter() - began)
"""


def warm():
    a, b, c = (to_device(QUEUE, np.ones((32, 32), np.float32)) for _ in "abc")
    blas.gemm(a, b, c)
    (prepared,) = kernels_for(QUEUE)[0].prepared.values()
    (step,) = prepared.executable.steps
    contestants = {
        "blas.gemm": lambda: blas.gemm(a, b, c),
        "its enqueue alone": lambda: cl.enqueue_nd_range_kernel(
            QUEUE, step.kernel, step.global_size, step.local_size
        ),
    }
    times = {name: [] for name in contestants}
    for _ in range(2000):
        for name, call in contestants.items():
            QUEUE.finish()
            began = time.perf_counter()
            call()
            times[name].append(time.perf_counter() - began)
    whole, bare = (median(seconds) * 1e6 for seconds in times.values())
    print(f"A warm call takes {whole:.1f} us, its bare enqueue {bare:.1f} us: {whole - bare:.1f} us more.")


def open_large():
    tunable, cases = BuiltinKernels(DEVICE), Selection(effort="thorough").request(DEVICE).cases
    with tempfile.TemporaryDirectory() as folder:
        with contextlib.closing(DatabaseWriter(database_path(Path(folder), DEVICE), DEVICE)) as writer:
            for case in cases:
                space, stamp = tunable.spaces(case)[0], tunable.stamp(case)
                variants = [
                    space.variant(point) for point in np.resize(space.sample, (160, len(space.counts)))
                ]
                trials = [
                    r for v in variants for r in (Mark(case.key, v), Trial(0.0, case.key, v, "ok", 1.0))
                ]
                writer.write(
                    Planned(case, 160, stamp), *trials, Winner(0.0, case, variants[0], 1.0, 1.0, stamp, 160)
                )
        began = time.perf_counter()
        choice = Lookup(Path(folder), DEVICE).choose(Problem.parse("sgemm NN 1000x1000x1000"))
        spent = time.perf_counter() - began
    trials = writer.database.outcomes.total()
    print(f"Opening {trials:,} made-up trials and choosing ({choice.source}): {spent * 1e3:.0f} ms.")


def first():
    with tempfile.TemporaryDirectory() as folder:
        tune = [
            sys.executable,
            "-m",
            "tuitune",
            "tune",
            "--gemm",
            "--float",
            "--form=NN",
            "--size=512",
            "--variants=1",
        ]
        for flags in ([], ["--store-kernels"]):
            subprocess.run([*tune, "--db", folder, *flags], check=True, stdout=subprocess.DEVNULL)
            times = []
            for _ in range(3):
                with tempfile.TemporaryDirectory() as empty:
                    cold = {"POCL_CACHE_DIR": empty, "CUDA_CACHE_DISABLE": "1", "PYOPENCL_NO_CACHE": "1"}
                    variables = os.environ | cold | {"TUITUNE_DB": folder}
                    times.append(
                        float(subprocess.check_output([sys.executable, "-c", FIRST_CALL], env=variables))
                    )
            print(
                f"A first call {'with' if flags else 'without'} stored kernels: {median(times) * 1e3:.0f} ms."
            )


if __name__ == "__main__":
    print(DEVICE.name)
    for name in sys.argv[1:] or ["warm", "open", "first"]:
        {"warm": warm, "open": open_large, "first": first}[name]()
