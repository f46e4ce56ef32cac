"""GEMM on the shapes of real programs: whole calls without and with a database, beside the peer.

    python tests/benchmarks/shapes.py draw shapes.csv --each 3 --seed 1    new shapes of every kind
    python tests/benchmarks/shapes.py time shapes.csv...                   any shapes files

`time` takes its winners from $TUITUNE_DB. On shapes that were not tuned, it shows whether tuning others
did them harm. Set TUITUNE_SPLIT=0 to time the plain kernels.
"""

import argparse
import csv
import math
import multiprocessing
import os
import random
from pathlib import Path
from statistics import geometric_mean

from contestants import Tuitune, WithoutDatabase, usual_peer
from speed import measure

from tuitune.engine.opencl.describe import describe
from tuitune.engine.planning.shapes.reading import read_shapes
from tuitune.kernels.model.call import dense_call
from tuitune.kernels.model.precision import PRECISIONS
from tuitune.library.device_calls import kernels_for
from tuitune.library.host_calls import default_queue

WIDTHS = (768, 1024, 1280, 1536, 2048, 2560, 3072, 4096, 5120)  # of neural networks' layers
TOKENS = (512, 788, 1024, 1500, 2048, 2308, 3152)
IMAGES = ((32, 112), (64, 56), (96, 55), (128, 28), (192, 35), (256, 14), (384, 13), (512, 7), (512, 28))


def one_of_each_kind(chance):
    """Each as its kind, forms, m, n and k."""
    pick = chance.choice

    def size(low, high):
        """Even in its logarithm, and a multiple of 1, 8 or 64."""
        unit = pick([unit for unit in (1, 8, 64) if unit <= low])
        return unit * round(math.exp(chance.uniform(math.log(low), math.log(high))) / unit)

    yield "one token", "NT NN", 1, 2 * pick(WIDTHS), pick(WIDTHS)
    yield "a few tokens", "NT NN", size(2, 60), 2 * pick(WIDTHS), pick(WIDTHS)
    yield "one column", "NN TN", size(1000, 9000), 1, size(500, 5000)
    yield "thin", "NN TN", size(1000, 9000), size(2, 128), size(500, 5000)
    yield "flat", "NN NT", size(20, 100), size(700, 9000), size(1000, 4000)
    channels, side = pick(IMAGES)
    yield "convolution", "NN", channels, side * side, pick([2, 4, 9]) * channels
    n = size(4, 200)
    yield "Gram matrix", "TN NT", n, n, size(4_000_000 // n, 20_000_000 // n)
    m, n = size(100, 1100), size(2, 700)
    yield "deep", "NN TN NT", m, n, min(30_000_000 // max(m, n), 10**10 // (m * n))
    m = size(1500, 6000)
    yield "trailing update", "NT NN", m, pick([m, size(1000, m)]), pick([32, 48, 64, 128, 256, 512])
    yield "layer", "NT NN TN", pick(TOKENS), pick(WIDTHS), pick(WIDTHS)
    for kind, low, high in ("small", 24, 500), ("middling", 500, 1800), ("large", 1800, 3400):
        yield kind, "NN NT TN", *[size(low, high)] * 3


def draw(path, each, seed):
    chance = random.Random(seed)
    shapes = [shape for _ in range(each) for shape in one_of_each_kind(chance)]
    rows = [(*sizes, chance.choice(forms.split()), kind) for kind, forms, *sizes in shapes]
    with path.open("x", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["routine", "m", "n", "k", "form", "kind"])
        writer.writerows((routine, *row) for routine in ("sgemm", "dgemm") for row in rows)


def build(problems):
    queue = default_queue(os.environ.get("TUITUNE_DEVICE", ""))
    for one in Tuitune(queue), WithoutDatabase(queue):
        kernels, state = kernels_for(one.queue)
        for problem in problems:
            kernels.executable([dense_call(problem)], PRECISIONS[problem.precision], state)


def fill_the_drivers_cache(paths):
    """On all cores, since one process would compile for ten times as long as it times."""
    problems = [calls.problem for path in paths for calls in read_shapes(path).calls]
    count = len(os.sched_getaffinity(0))
    with multiprocessing.get_context("spawn").Pool(count) as pool:
        pool.map(build, [problems[first::count] for first in range(count)])


def time_file(path, contestants, turns):
    tuned, untuned, peer = contestants
    lookup, shares, gains = kernels_for(tuned.queue)[0].lookup, {}, []
    print(
        f"\n{path.name}: {peer.name}'s microseconds, and the shares of its rate without and with the database"
    )
    for calls in sorted(read_shapes(path).calls, key=lambda calls: calls.line):
        problem = calls.problem
        choice, default = lookup.choose(problem), lookup.catalog.default(problem)
        # The same variant is timed once, so that noise does not pass for a gain or a loss.
        differs = choice.variant != default
        racing = contestants if differs else (untuned, peer)
        seconds = measure(problem, racing, turns, repeats=3 if problem.flops > 5e9 else 15, rest=0)
        before = seconds[peer.name] / seconds[untuned.name]
        after = seconds[peer.name] / seconds[tuned.name] if differs else before
        shares.setdefault(problem.precision + problem.routine, []).append((before, after))
        gains += [after / before] * differs
        source = choice.reason if differs else "the default"
        print(
            f"{problem!s:28} {seconds[peer.name] * 1e6:7.1f} {before:5.2f} {after:5.2f}  {source}", flush=True
        )
    print(f"\n| Of {peer.name}: geometric mean (worst) | No database | With it |\n|---|---|---|")
    for name, pairs in shares.items():
        cells = (f"{geometric_mean(column):.2f} ({min(column):.2f})" for column in zip(*pairs, strict=True))
        print(f"| {name}, {len(pairs)} shapes | {' | '.join(cells)} |")
    if gains:
        print(f"\nThe database changes {len(gains)} variants, by {min(gains):.2f}x to {max(gains):.2f}x.")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("action", choices=("draw", "time"))
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--each", type=int, default=3, help="shapes of each kind")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--turns", type=int, default=3)
    arguments = parser.parse_args()
    if arguments.action == "draw":
        for seed, path in enumerate(arguments.files, arguments.seed):
            draw(path, arguments.each, seed)
        return
    fill_the_drivers_cache(arguments.files)
    queue = default_queue(os.environ.get("TUITUNE_DEVICE", ""))
    device = describe(queue.device)
    contestants = Tuitune(queue), WithoutDatabase(queue), usual_peer(device)
    print(f"{device.name}, driver {device.driver}")
    for path in arguments.files:
        time_file(path, contestants, arguments.turns)


if __name__ == "__main__":
    main()
