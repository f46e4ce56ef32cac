"""Whole calls through tuitune.blas on device arrays, beside its peers in the same run.

    python tests/benchmarks/speed.py pairs      every routine, precision and form of a plain tune
    python tests/benchmarks/speed.py single     those of level 3 in s and c
    python tests/benchmarks/speed.py mirrored   SYMM, HEMM, HERK and HER2K
    python tests/benchmarks/speed.py narrow     GEMM in half and bfloat16
    python tests/benchmarks/speed.py stacks     three stacks of GEMMs in h, s and d
    python tests/benchmarks/speed.py shapes     SGEMM at a small and an odd size; shapes.py has the rest
    python tests/benchmarks/speed.py "sgemm NN 1536x1536x1536" ...

It uses the winners in $TUITUNE_DB and the device that $TUITUNE_DEVICE names, as any program does.
The first peer is the baseline, and every result is compared with that peer's.
"""

import argparse
import os
import time
from statistics import geometric_mean, median

import numpy as np
from contestants import Bare, CuBlas, Plain, Tuitune, Untuned

from tuitune.bench.contestants import CLBlast
from tuitune.engine.benchmark.host_blas import HostBlas
from tuitune.engine.benchmark.operands import operands_of
from tuitune.engine.checking.reference import widen
from tuitune.engine.host.resources import BLAS_SPIN_SECONDS
from tuitune.engine.opencl.describe import describe
from tuitune.kernels.model.call import dense_call
from tuitune.kernels.model.precision import BLAS_PRECISIONS, NARROW_PRECISIONS, PRECISIONS
from tuitune.kernels.model.problem import Problem
from tuitune.kernels.model.routines import DEFAULT_ROUTINES, ROUTINES
from tuitune.library.host_calls import default_queue

SHAPES = ("1024x1024x1024", "4001x4001x4001")
STACKS = ("512x512x64 batch 64", "128x361x128 batch 36", "32x32x32 batch 1000")
SAMPLED_ROWS = 24

latest_operands = {}


def groups(is_cpu):
    sizes = {2: 4096, 3: 1536} if is_cpu else {2: 8192, 3: 4096}

    def every_form(names, precisions):
        return [
            Problem(routine.name, precision, form, routine.shape_from((sizes[routine.level],)))
            for precision in precisions
            for routine in map(ROUTINES.get, names)
            if precision in routine.precisions
            for form in routine.forms
        ]

    return {
        "pairs": every_form(DEFAULT_ROUTINES, BLAS_PRECISIONS),
        "single": every_form([name for name, one in DEFAULT_ROUTINES.items() if one.level == 3], "sc"),
        "mirrored": every_form(["symm", "hemm", "herk", "her2k"], BLAS_PRECISIONS),
        "narrow": every_form(["gemm"], NARROW_PRECISIONS),
        "stacks": [Problem.parse(f"{letter}gemm NN {size}") for letter in "hsd" for size in STACKS],
        "shapes": [Problem.parse(f"sgemm NN {size}") for size in SHAPES],
    }


def operands(contestants, problem):
    """Each contestant's a, b and c. The next problem often needs the same, and they are slow to make."""
    call = dense_call(problem)
    shapes = [(x.batch, x.stored.rows, x.stored.columns) for x in (call.a, call.b, call.c)]
    key = contestants, problem.precision, problem.definition.a.structure, *shapes
    if key not in latest_operands:
        latest_operands.clear()
        arrays = operands_of(problem)
        latest_operands[key] = {one: list(map(one.put, arrays)) for one in contestants}
    return latest_operands[key]


def some_rows(contestant, array):
    rows = array.reshape(-1, array.shape[-1])
    indices = np.linspace(0, len(rows) - 1, min(SAMPLED_ROWS, len(rows)))
    return widen(np.stack([contestant.get(rows[int(index)]) for index in indices]))


def measure(problem, contestants, turns, repeats, rest):
    """The median seconds of each contestant that has the routine. They take turns, against drift."""
    routine, times, results = problem.definition, {}, {}
    for _ in range(turns):
        for one, (a, b, c) in operands(contestants, problem).items():
            if not (function := one.call(problem, a, b, c)):
                continue
            time.sleep(rest)
            for repeat in range(1 + repeats):
                # A rank update leaves one triangle as it finds it, so that must be the same for all.
                if routine.is_triangular or (routine.is_rank_update and not repeat and b.shape == c.shape):
                    one.copy(c, b)
                one.finish()
                began = time.perf_counter()
                function()
                one.finish()
                if repeat:
                    times.setdefault(one.name, []).append(time.perf_counter() - began)
            rows = some_rows(one, c)
            first = results.setdefault(one.name, rows)
            if isinstance(one, Tuitune) and rows.tobytes() != first.tobytes():
                raise SystemExit(f"{problem}: the result of {one.name} changes from turn to turn")
    ours = [one.name for one in contestants if isinstance(one, Tuitune) and one.name in results]
    theirs = next((rows for name, rows in results.items() if name not in ours), None)
    precision = PRECISIONS[problem.precision]
    tolerance = 2000 * precision.accumulator.epsilon + precision.epsilon
    for name in ours if theirs is not None else ():
        if not np.linalg.norm(results[name] - theirs) <= tolerance * np.linalg.norm(theirs):
            raise SystemExit(f"{problem}: the result of {name} differs from its peer's")
    return {name: median(seconds) for name, seconds in times.items()}


def print_pairs(rates, peer):
    ratios = {problem: row["tuitune"] / row[peer] for problem, row in rates.items() if peer in row}
    pairs = {}
    for problem, ratio in ratios.items():
        pairs.setdefault((problem.routine, problem.precision), []).append(ratio)
    if not pairs:
        return
    routines, precisions = (list(dict.fromkeys(names)) for names in zip(*pairs, strict=True))
    print(f"\nOf {peer}: the geometric mean over the forms (and the worst form)\n")
    print("| | " + " | ".join(precisions) + " |\n" + "|---" * (1 + len(precisions)) + "|")
    for routine in routines:
        cells = [pairs.get((routine, precision)) for precision in precisions]
        texts = [f"{geometric_mean(cell):.2f} ({min(cell):.2f})" if cell else "-" for cell in cells]
        print(f"| {routine} | " + " | ".join(texts) + " |")
    overall, worst = geometric_mean(map(geometric_mean, pairs.values())), min(ratios, key=ratios.get)
    print(f"\nAll {len(pairs)} pairs: {overall:.2f}. The worst form: {worst}, {ratios[worst]:.2f}.")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("problems", nargs="+")
    parser.add_argument(
        "--peers",
        help="of cublas, host, clblast, untuned, plain, bare; default: cublas or host",
    )
    parser.add_argument("--turns", type=int, default=3)
    parser.add_argument(
        "--rest", type=float, default=0, help="seconds before each turn, for a GPU to leave its power limit"
    )
    arguments = parser.parse_args()

    queue = default_queue(os.environ.get("TUITUNE_DEVICE", ""))
    device = describe(queue.device)
    makers = {
        "cublas": CuBlas,
        "host": HostBlas,
        "clblast": lambda: CLBlast(queue),
        "untuned": lambda: Untuned(queue),
        "plain": lambda: Plain(queue),
        "bare": lambda: Bare(queue),
    }
    names = arguments.peers or ("host" if device.is_cpu else "cublas")
    contestants = (Tuitune(queue), *(makers[name]() for name in names.split(",")))
    named = groups(device.is_cpu)
    problems = [
        problem for word in arguments.problems for problem in named.get(word) or [Problem.parse(word)]
    ]

    print(f"{device.name}, driver {device.driver}. GFLOP/s, and tuitune's ratio to each peer.")
    for one in contestants:
        if isinstance(one, HostBlas):
            print(f"The host's is {one.description}.")
    rates = {}
    for problem in problems:
        rest = max(arguments.rest, BLAS_SPIN_SECONDS * device.is_cpu)
        is_quick = PRECISIONS[problem.precision].is_narrow and not device.is_cpu  # on matrix units
        repeats = 3 if problem.flops > (2e11 if is_quick else 5e9) else 15
        seconds = measure(problem, contestants, arguments.turns, repeats, rest)
        row = rates[problem] = {name: problem.flops / value / 1e9 for name, value in seconds.items()}
        ours, *theirs = row.items()
        peers = "".join(f"  {name} {rate:8.1f} {ours[1] / rate:5.2f}" for name, rate in theirs)
        print(f"{problem!s:30} {ours[1]:8.1f}{peers}", flush=True)

    for group in filter({"pairs", "single", "mirrored", "narrow"}.__contains__, arguments.problems):
        for peer in contestants[1:]:
            print_pairs({problem: rates[problem] for problem in named[group]}, peer.name)


if __name__ == "__main__":
    main()
