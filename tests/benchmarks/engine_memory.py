"""The engine's peak memory over a long run, and the time to open the database that it leaves.

Run it as `python -m tests.benchmarks.engine_memory`. The engine, the workers, the search and the
GPU families' spaces are real. Only the device is not: it answers at once, and one variant in 500
fails to build with a long log.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
import zlib
from pathlib import Path

import psutil

from tuitune.engine.host.devices import Listing
from tuitune.engine.libraries.builtin import BuiltinKernels
from tuitune.engine.libraries.tunable import Bench, Failure
from tuitune.engine.planning.plan import Selection, plan_records
from tuitune.engine.service.client import Watch, start_engine
from tuitune.engine.service.protocol import Job
from tuitune.engine.store.records import Mark, Trial, Winner
from tuitune.engine.store.writer import DatabaseWriter
from tuitune.kernels.model.device import Device

DEVICE = Device("None", "Imaginary GPU", "gpu", 132, 80 * 2**30, 20 * 2**30, 48 * 2**10, 1024, True, 4, 90)
_OPEN = """
import sys, time, pathlib
from tuitune.engine.store.database import Database
began = time.process_time()
Database.read(pathlib.Path(sys.argv[1]))
print(time.process_time() - began)
"""


def seconds_of(variant):
    return 0.1 + zlib.crc32(variant.encode()) / 2**32


class InstantKernels(BuiltinKernels):
    bench = "tests.benchmarks.engine_memory:InstantBench"


class InstantBench(Bench):
    def __init__(self, listing, scratch):
        pass

    def prepare(self, case):
        pass

    def load(self, case, variant):
        if zlib.crc32(variant.encode()) % 500 == 0:
            raise Failure("build", "an error", "a line of the compiler's log\n" * 200)

    build = load

    def time(self, case, variant):
        return seconds_of(variant) * case.flops / 1e13

    check = time

    def binaries(self, case, variant):
        return {}


def write_earlier_trials(path, request, count):
    """As a run would have left them: spread evenly over the cases, each case with a winner."""
    tunable, writer, each = InstantKernels(DEVICE), DatabaseWriter(path, DEVICE), count // len(request.cases)
    writer.write(*plan_records(writer.database, request, tunable))
    for index, case in enumerate(request.cases):
        spaces = tunable.spaces(case)
        space = max(spaces, key=lambda space: len(space.sample))
        drawn = space.sample.take(range(index * each, (index + 1) * each), axis=0, mode="wrap")
        records = []
        for variant in dict.fromkeys(map(space.variant, drawn)):
            seconds = seconds_of(variant) * case.flops / 1e13
            records += Mark(case.key, variant), Trial(time.time(), case.key, variant, "ok", seconds)
        best = min(records[1::2], key=lambda trial: trial.seconds)
        stamp = tunable.stamp(case)
        writer.write(
            *records, Winner(time.time(), case, best.variant, best.seconds, None, stamp, len(records) // 2)
        )
    writer.close()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--trials", type=int, default=101_000, help="in all; a few small spaces run out early"
    )
    parser.add_argument("--earlier", type=int, default=0, help="of those, how many to write rather than run")
    arguments = parser.parse_args()
    request = Selection(effort="thorough").request(DEVICE)
    request = request._replace(variants=-(-arguments.trials // len(request.cases)))
    with tempfile.TemporaryDirectory() as folder, Watch(Path(folder, "long.tunedb")) as watch:
        path = watch.database.path
        if arguments.earlier:
            write_earlier_trials(path, request, arguments.earlier)
        watch.update()
        earlier, peak = watch.database.outcomes.total(), 0
        tunable = "tests.benchmarks.engine_memory:InstantKernels"
        start_engine(Job(os.fsencode(path), Listing("0:0", DEVICE, {}), request, tunable))
        watch.update()
        engine, began = psutil.Process(watch.pid), time.monotonic()
        try:
            while watch.live:
                status = Path(f"/proc/{engine.pid}/status").read_text()
                peak = int(status.partition("VmHWM:")[2].split()[0]) * 1024 if "VmHWM" in status else peak
                cpu_seconds = sum(engine.cpu_times()[:2])
                time.sleep(1)
                watch.update()
        except KeyboardInterrupt:
            engine.terminate()
            raise
        except (FileNotFoundError, psutil.NoSuchProcess):
            watch.update()
        total = watch.database.outcomes.total()
        print(
            f"{total} trials of {len(request.cases)} cases; the run ended as {watch.database.ended.reason}."
        )
        print(f"{total - earlier} were run, in {time.monotonic() - began:.0f} s.", end=" ")
        print(f"The engine took {1e3 * cpu_seconds / (total - earlier):.1f} ms of CPU for each.")
        opening = float(subprocess.check_output([sys.executable, "-c", _OPEN, path]))
        print(f"Its peak memory: {peak / 1e6:.0f} MB.", end=" ")
        print(f"The file has {path.stat().st_size / 1e6:.0f} MB, and opens in {opening:.2f} s of CPU.")


if __name__ == "__main__":
    main()
