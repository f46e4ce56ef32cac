"""Whole calls through tuitune.blas on device arrays, beside its peers in the same run.

    python tests/benchmarks/speed.py pairs     every routine, precision and form
    python tests/benchmarks/speed.py single    those of level 3 in s and c
    python tests/benchmarks/speed.py shapes    SGEMM at a small and an odd size; shapes.py has the rest
    python tests/benchmarks/speed.py "sgemm NN 1536x1536x1536" ...

It uses the winners in $TUITUNE_DB and the device that $TUITUNE_DEVICE names, as any program does.
The first peer is the baseline, and every result is compared with that peer's.
"""

import argparse
import os
import time
from functools import lru_cache
from statistics import geometric_mean, median

import numpy as np
from contestants import Bare, CLBlast, CuBlas, NumPy, OpenBlas, Plain, Tuitune, Untuned, openblas_kernels

from tuitune.engine.checking.reference import random_values
from tuitune.engine.opencl.describe import describe
from tuitune.kernels.model.call import dense_call
from tuitune.kernels.model.precision import PRECISIONS
from tuitune.kernels.model.problem import Problem
from tuitune.kernels.model.routines import ROUTINES
from tuitune.library.host_calls import default_queue

PERIOD = 1_000_003  # of the random data, which is slow to draw; a prime, so that no two rows are alike
SHAPES = ("1024x1024x1024", "4001x4001x4001")


def every_pair(is_cpu):
    sizes = {2: 4096, 3: 1536} if is_cpu else {2: 8192, 3: 4096}
    return [
        Problem(routine.name, precision, form, routine.shape_from((sizes[routine.level],)))
        for precision in PRECISIONS
        for routine in ROUTINES.values()
        for form in routine.forms
    ]


@lru_cache(maxsize=1)
def operands(contestants, precision, shapes):
    """Each contestant's a, b and c. A heavy diagonal keeps a triangular solve finite."""
    rng = np.random.default_rng(0)
    a, b = (np.resize(random_values(rng, PERIOD, PRECISIONS[precision]), shape) for shape in shapes[:2])
    np.fill_diagonal(a, 2 * len(a) ** 0.5)
    return {one: [one.put(x) for x in (a, b, np.zeros(shapes[2], a.dtype))] for one in contestants}


def measure(problem, contestants, turns, repeats, rest):
    """The median seconds of each contestant that has the routine. They take turns, against drift."""
    call = dense_call(problem)
    shapes = [(x.stored.rows, x.stored.columns) for x in (call.a, call.b, call.c)]
    if ROUTINES[problem.routine].level == 2:
        shapes[1:] = [shape[:1] for shape in shapes[1:]]
    data = operands(contestants, problem.precision, tuple(shapes))
    sample = np.linspace(0, shapes[2][0] - 1, 24).astype(int)
    times, results = {}, {}
    for _ in range(turns):
        for one, (a, b, c) in data.items():
            if not (function := one.call(problem, a, b, c)):
                continue
            time.sleep(rest)
            for repeat in range(1 + repeats):
                if problem.routine in ("trmm", "trsm") or (problem.routine.startswith("syr") and not repeat):
                    one.copy(c, b if b.shape == c.shape else c)
                one.finish()
                began = time.perf_counter()
                function()
                one.finish()
                if repeat:
                    times.setdefault(one.name, []).append(time.perf_counter() - began)
            rows = one.rows(c, sample)
            first = results.setdefault(one.name, rows)
            if isinstance(one, Tuitune) and rows.tobytes() != first.tobytes():
                raise SystemExit(f"{problem}: the result of {one.name} changes from turn to turn")
    ours = [one.name for one in contestants if isinstance(one, Tuitune) and one.name in results]
    theirs = next((rows for name, rows in results.items() if name not in ours), results[ours[0]])
    tolerance = 2000 * PRECISIONS[problem.precision].epsilon * np.linalg.norm(theirs)
    for name in ours:
        if not np.linalg.norm(results[name] - theirs) <= tolerance:
            raise SystemExit(f"{problem}: the result of {name} differs from its peer's")
    return {name: median(seconds) for name, seconds in times.items()}


def print_pairs(rates, peer):
    ratios = {problem: row["tuitune"] / row[peer] for problem, row in rates.items() if peer in row}
    pairs = {}
    for problem, ratio in ratios.items():
        pairs.setdefault((problem.routine, problem.precision), []).append(ratio)
    print(f"\nOf {peer}: the geometric mean over the forms (and the worst form)\n")
    print("| | " + " | ".join(PRECISIONS) + " |\n" + "|---" * 5 + "|")
    for routine in ROUTINES:
        cells = [pairs.get((routine, precision)) for precision in PRECISIONS]
        texts = [f"{geometric_mean(cell):.2f} ({min(cell):.2f})" if cell else "-" for cell in cells]
        print(f"| {routine} | " + " | ".join(texts) + " |")
    overall, worst = geometric_mean(map(geometric_mean, pairs.values())), min(ratios, key=ratios.get)
    print(f"\nAll {len(pairs)} pairs: {overall:.2f}. The worst form: {worst}, {ratios[worst]:.2f}.")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("problems", nargs="+")
    parser.add_argument(
        "--peers",
        help="of cublas, openblas, numpy, clblast, untuned, plain, bare; default: cublas or openblas",
    )
    parser.add_argument("--turns", type=int, default=3)
    arguments = parser.parse_args()

    queue = default_queue(os.environ.get("TUITUNE_DEVICE", ""))
    device = describe(queue.device)
    makers = {
        "cublas": CuBlas,
        "openblas": OpenBlas,
        "numpy": NumPy,
        "clblast": lambda: CLBlast(queue),
        "untuned": lambda: Untuned(queue),
        "plain": lambda: Plain(queue),
        "bare": lambda: Bare(queue),
    }
    names = arguments.peers or ("openblas" if device.is_cpu else "cublas")
    contestants = (Tuitune(queue), *(makers[name]() for name in names.split(",")))
    named = {"pairs": every_pair(device.is_cpu), "shapes": [Problem.parse(f"sgemm NN {s}") for s in SHAPES]}
    named["single"] = [one for one in named["pairs"] if one.definition.level == 3 and one.precision in "sc"]
    problems = [
        problem for word in arguments.problems for problem in named.get(word) or [Problem.parse(word)]
    ]

    print(f"{device.name}, driver {device.driver}. GFLOP/s, and tuitune's ratio to each peer.")
    if any(isinstance(one, OpenBlas) for one in contestants):
        print(f"OpenBLAS runs its kernels for {openblas_kernels()}; OPENBLAS_CORETYPE chooses others.")
    rates = {}
    for problem in problems:
        # OpenBLAS's threads spin for a while after a call, on the cores that the next contestant needs.
        rest, repeats = 0.15 * device.is_cpu, 3 if problem.flops > 5e9 else 15
        seconds = measure(problem, contestants, arguments.turns, repeats, rest)
        row = rates[problem] = {name: problem.flops / value / 1e9 for name, value in seconds.items()}
        ours, *theirs = row.items()
        peers = "".join(f"  {name} {rate:8.1f} {ours[1] / rate:5.2f}" for name, rate in theirs)
        print(f"{problem!s:26} {ours[1]:8.1f}{peers}", flush=True)

    for group in {"pairs", "single"}.intersection(arguments.problems):
        for peer in contestants[1:]:
            print_pairs({problem: rates[problem] for problem in named[group]}, peer.name)


if __name__ == "__main__":
    main()
