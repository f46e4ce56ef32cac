"""Three costs that must not grow with the size of a user's workload. No device is needed.

python -m tests.benchmarks.growth [lookup] [recording] [engine]
"""

import contextlib
import os
import random
import sys
import tempfile
import time
from pathlib import Path

import psutil

from tests.benchmarks.engine_memory import DEVICE, InstantKernels
from tests.kernels.known_devices import ZEN_3
from tuitune.engine.host.devices import Listing
from tuitune.engine.libraries.blas.cases import case_of
from tuitune.engine.libraries.lookup import Lookup
from tuitune.engine.planning.plan import Request
from tuitune.engine.service.client import Watch, start_engine
from tuitune.engine.service.protocol import Job
from tuitune.engine.store.folder import database_path
from tuitune.engine.store.records import Winner
from tuitune.engine.store.writer import DatabaseWriter
from tuitune.kernels.model.problem import Problem
from tuitune.library import tracing

NEW_SHAPES = 200


def problems(count, seed=0):
    chance, found = random.Random(seed), {}
    while len(found) < count:
        found[Problem("gemm", "s", "NN", tuple(round(2 ** chance.uniform(4, 12)) for _ in "mnk"))] = None
    return list(found)


def milliseconds_each(work, shapes):
    """The first is timed apart, since it reads or indexes what is there."""
    times = [time.process_time()]
    for some in (shapes[:1], shapes[1:]):
        for problem in some:
            work(problem)
        times.append(time.process_time())
    first, each = times[1] - times[0], (times[2] - times[1]) / (len(shapes) - 1)
    return f"{1e3 * each:.3f} ms (the first, {1e3 * first:.0f})"


def lookup(folder, count):
    for device in (ZEN_3, DEVICE):
        kernels, writer = InstantKernels(device), DatabaseWriter(database_path(folder, device), device)
        cases = list(map(case_of, problems(count)))
        writer.write(
            *(Winner(0, one, kernels.first_variants(one)[0], 1, 1, kernels.stamp(one), 1) for one in cases)
        )
        writer.close()
        cost = milliseconds_each(Lookup(folder, device).choose, problems(NEW_SHAPES, seed=1))
        print(f"A new shape's look-up on a {device.type.upper()} with {count:,} winners: {cost}")


def recording(folder, count):
    os.environ["TUITUNE_RECORD"] = str(path := folder / "shapes.csv")
    rows = "".join(f"gemv,s,{index % 317 + 1},{index // 317 + 1},,N,1\n" for index in range(count))
    path.write_text("routine,precision,m,n,k,form,calls\n" + rows)
    cost = milliseconds_each(lambda problem: tracing.recorder(problem)(), problems(NEW_SHAPES))
    print(f"Recording a new shape after {count:,} rows: {cost}")


def engine(folder, count):
    """A whole run of two variants a case, with a viewer. The workers' time is not in it."""
    request = Request(tuple(case_of(problem, named=True) for problem in problems(count)), variants=2)
    tunable = "tests.benchmarks.engine_memory:InstantKernels"
    with Watch(folder / "run.tunedb") as watch:
        start_engine(Job(os.fsencode(watch.database.path), Listing("0:0", DEVICE, {}), request, tunable))
        watch.update()
        engine, seconds = psutil.Process(watch.pid), 0
        with contextlib.suppress(psutil.NoSuchProcess):
            while watch.live:
                seconds = sum(engine.cpu_times()[:2])
                time.sleep(0.2)
                watch.update()
        watch.update()
        assert watch.database.run_progress().complete
    print(f"The engine's work for each of {count:,} cases: {1e3 * seconds / count:.1f} ms")


BENCHMARKS = {lookup: (1000, 10_000), recording: (10_000, 100_000), engine: (1000, 10_000)}

if __name__ == "__main__":
    for benchmark, counts in BENCHMARKS.items():
        for count in counts if benchmark.__name__ in (sys.argv[1:] or [benchmark.__name__]) else ():
            with tempfile.TemporaryDirectory() as scratch:
                benchmark(Path(scratch), count)
