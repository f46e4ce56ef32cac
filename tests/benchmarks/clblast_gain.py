"""Whole CLBlast calls, stock beside tuned, in both layouts. Each side is a process of its own.

    python tests/benchmarks/clblast_gain.py "sgemm NN 4096x4096x4096" ...   the results in $TUITUNE_DB
    python tests/benchmarks/clblast_gain.py --race "sgemm NN 4096x4096x4096"

`--race` first tunes that call from an empty database and cold driver caches, and then times what
a program would have had at each moment. Every result is compared with cuBLAS's or OpenBLAS's.
"""

import argparse
import multiprocessing
import os
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from pathlib import Path
from statistics import median

from contestants import usual_peer
from speed import measure
from tuner import as_it_was, flags_for, watched_run

from tuitune.bench.contestants import CLBlast
from tuitune.engine.libraries.clblast.results import results_of
from tuitune.engine.opencl.describe import describe
from tuitune.engine.store.database import Database
from tuitune.engine.store.folder import database_folder, database_path
from tuitune.kernels.model.problem import Problem
from tuitune.library.host_calls import default_queue


@cache
def contestants(column_major):
    queue = default_queue(os.environ.get("TUITUNE_DEVICE", ""))
    device = describe(queue.device)
    if not device.is_cpu:  # a short call is all the driver's work, so both sides get the same cores
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-2:])
    return CLBlast(queue, column_major), usual_peer(device)


def seconds(problem, column_major, folder):
    """CLBlast's and the peer's. With no folder, nothing is overridden."""
    clblast = contestants(column_major)[0]
    device = describe(clblast.queue.device)
    for result in results_of(Database.read(database_path(folder, device))) if folder else ():
        clblast.library.override(result.kernel, result.precision, result.parameters)
    repeats = 5 if problem.flops > 1e9 else 25
    return tuple(measure(problem, contestants(column_major), 1, repeats, 0.15 * device.is_cpu).values())


def compare(sides, problem, folder, turns):
    cells = []
    for column_major in (False, True):
        rounds = [
            [
                side.submit(seconds, problem, column_major, its).result()
                for side, its in zip(sides, (None, folder), strict=True)
            ]
            for _ in range(turns)
        ]
        stock, tuned, peer = (
            problem.flops / median(one[side][who] for one in rounds) / 1e9
            for side, who in ((0, 0), (1, 0), (1, 1))
        )
        cells.append(f"{stock:9,.1f} {tuned:9,.1f} {tuned / stock:5.2f} {tuned / peer:5.3f}")
    return "  | ".join(cells)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("problems", nargs="+", type=Problem.parse)
    parser.add_argument("--race", action="store_true")
    parser.add_argument("--turns", type=int, default=15)
    arguments, more_flags = parser.parse_known_args()

    with tempfile.TemporaryDirectory() as scratch:
        rows = [(str(problem), problem, database_folder()) for problem in arguments.problems]
        if arguments.race:
            problem = arguments.problems[0]
            winners, path = watched_run(
                Path(scratch), ["--library", "clblast", *flags_for(problem), *more_flags]
            )
            rows = [
                (f"{age:.1f} s, {one.trials} trials", problem, as_it_was(path, length))
                for age, one, length in winners
            ]
        print("Stock and tuned GFLOP/s, their ratio, and tuned of the peer: row-major | column-major")
        spawning = multiprocessing.get_context("spawn")
        with ProcessPoolExecutor(1, spawning) as stock, ProcessPoolExecutor(1, spawning) as tuned:
            for label, problem, folder in rows:
                print(f"{label:26}", compare((stock, tuned), problem, folder, arguments.turns), flush=True)


if __name__ == "__main__":
    main()
