"""Times every variant of a case's first family, as a table for replay_search.py.

    python tests/benchmarks/tabulate.py DIR "dgemm NN 4096x4096x4096" "dgemm NN 1024x1024x1024" --pin stages=3

Shapes of one form share their builds. The variants come in random order, so a table that is cut
short is a fair sample.
"""

import argparse
import csv
import multiprocessing
import os
import tempfile
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from pathlib import Path
from statistics import median

from tuitune.engine.host import children
from tuitune.engine.host.discovery import discover
from tuitune.engine.host.resources import builder_count
from tuitune.engine.libraries.blas.cases import case_of, problem_of
from tuitune.engine.libraries.builtin import BuiltinKernels
from tuitune.engine.libraries.tunable import Failure
from tuitune.engine.workers.messages import Baseline, Order
from tuitune.engine.workers.timing import SHORT_CALL, race, time_one
from tuitune.kernels.model.problem import Problem
from tuitune.kernels.model.variant import Variant


@cache
def bench_in(scratch, device):
    from tuitune.engine.opencl.bench.builtin_bench import BuiltinBench  # only once the caches are set

    return BuiltinBench(discover().choose([device])[0], Path(scratch))


def build(scratch, device, trials):
    try:
        bench_in(scratch, device).build(*trials[0])
    except Failure:
        return []
    return trials


def trials_by_build(kernels, cases, pins):
    groups = defaultdict(list)
    for case in cases:
        space = kernels.spaces(case)[0]
        for variant in map(space.variant, space.sample):
            if set(pins) <= set(variant.split()):
                programs = kernels.catalog.programs(problem_of(case), Variant.parse(variant))
                groups[programs[0]].append((case, variant))
    return list(groups.values())


def seconds(bench, case, variant, default):
    """Timed as in a trial, but unchecked."""
    baseline = default if default.seconds < SHORT_CALL else None
    order = Order("time", case, (variant,), default.seconds, baseline)
    bench.load(case, variant)
    return median(time_one(bench, order, first=bench.time(case, variant))[0])


def tabulate(folder, cases, pins, listing, scratch):
    kernels, bench = BuiltinKernels(listing.device), bench_in(scratch, listing.id)
    groups, defaults = trials_by_build(kernels, cases, pins), {}
    paths = {case: folder / f"{case.key.replace(' ', '-')}.csv" for case in cases}
    for case, path in paths.items():
        default = kernels.first_variants(case)[0]
        defaults[case] = Baseline(default, median(race(bench, case, [default], 0, 21)[0]))
        path.write_text(",".join([*Variant.parse(default).parameters, "time_ms"]) + "\n")
    spawn = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(builder_count(listing.device), spawn) as builders:
        built = builders.map(partial(build, scratch, listing.id), groups)
        for trials in list(built) if listing.device.is_cpu else built:  # on a CPU, they take turns
            for case, variant in trials:
                try:
                    milliseconds = f"{1e3 * seconds(bench, case, variant, defaults[case]):.5g}"
                except Failure:
                    milliseconds = ""
                with paths[case].open("a", newline="") as table:
                    csv.writer(table).writerow([*Variant.parse(variant).parameters.values(), milliseconds])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("problems", type=Problem.parse, nargs="+")
    parser.add_argument("--pin", action="append", default=[], help="NAME=VALUE, for a smaller table")
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    listing = discover().choose(os.environ.get("TUITUNE_DEVICE", "").split())[0]
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.update(children.environment(), CUDA_CACHE_PATH=scratch, POCL_CACHE_DIR=scratch)
        tabulate(arguments.folder, list(map(case_of, arguments.problems)), arguments.pin, listing, scratch)


if __name__ == "__main__":
    main()
