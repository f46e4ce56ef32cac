"""Builds seeded variants of every family, and checks them on edge cases.

    python tests/kernels/sweep.py --count 200                  the device's own families
    python tests/kernels/sweep.py --count 200 --like cypress   the GPU families, on any device
    oclgrind --data-races --max-wgsize 256 --local-mem-size 32768 --build-options -cl-std=CL1.1 \\
        python tests/kernels/sweep.py --count 50 --like cypress --small

`--like h100` takes the matrix-instruction family, with the instructions emulated.
"""

import argparse
import os
import random
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyopencl as cl

sys.path.insert(0, str(Path(__file__).parents[2]))

from tests.kernels.known_devices import CYPRESS, H100, PHENOM, WIDE_CPU
from tuitune.engine.checking.edge_cases import edge_call, edge_calls
from tuitune.engine.host.discovery import discover
from tuitune.engine.libraries.tunable import Failure, family_space
from tuitune.engine.opencl.bench.builtin_bench import BuiltinBench
from tuitune.engine.opencl.bench.failures import as_failures
from tuitune.engine.opencl.bench.harness import Harness
from tuitune.kernels.model import sources
from tuitune.kernels.model.call import Slot
from tuitune.kernels.model.precision import PRECISIONS
from tuitune.kernels.model.problem import Problem
from tuitune.kernels.model.routines import ROUTINES
from tuitune.kernels.model.variant import Variant

LIKE = {"cypress": CYPRESS, "h100": H100, "phenom": PHENOM, "avx512": WIDE_CPU}
CALLERS = "multiply_row", "add_terms"  # of the matrix instruction


def rewrite_source(name, *replacements):
    read = sources.read_source
    text = read(name)
    for old, new in replacements:
        assert old in text, old
        text = text.replace(old, new)
    sources.read_source = lambda asked: text if asked == name else read(asked)


def emulate_matrix_instructions():
    emulation = Path(__file__).with_name("emulated_ptx.cl").read_text()
    rewrite_source("level3/ptx.cl", (sources.read_source("level3/ptx.cl"), emulation))
    rewrite_source(
        "level3/mma.cl",
        *((f"{name}(double", f"{name}(__local double *lanes, double") for name in CALLERS),
        *((f"{name}(sums", f"{name}(lanes, sums") for name in CALLERS),
        (
            "  __local scalar ring[",
            "  __local double lanes[GROUP / 32 * 24 * MMA_K];\n  __local scalar ring[",
        ),
    )


def emulation_bytes(program):
    """Of local memory, which the real instructions do not need."""
    macros = dict(program.macros)
    return macros["GROUP"] // 32 * 24 * macros["MMA_K"] * 8 if "level3/mma.cl" in program.files else 0


def is_small(v):
    """Whether a simulator gets through a tile of it in a second or two."""
    outputs = v.get("tile_m", 1) * v.get("tile_n", 1)
    is_sliver = "abreast" in v and outputs < 64  # it would take thousands of work-groups
    return (
        not is_sliver
        and outputs <= 1024
        and v.get("tile_k", 0) <= 16
        and v.get("leaf", 0) <= 32
        and v.get("band", 0) <= 32
    )


def small_edge_calls(problem, v):
    """Just over a tile, so that both the plain and the guarded paths are taken."""
    m, n, k = v.get("tile_m", 32) + 8, v.get("tile_n", 128) + 8, 2 * v.get("tile_k", 0) + 8
    routine = problem.definition
    if routine.level == 3 and (routine.a.has_triangle or routine.c.has_triangle):
        m = n = max(m, n)
    shapes = {True: (35, 37, 21), False: (m, n, k)}
    batches = {True: problem.batch, False: 1}
    return [
        edge_call(problem._replace(shape=routine.shape_from(shape), batch=batches[odd]), odd)
        for odd, shape in shapes.items()
    ]


def check_that_inf_stays_put(harness, catalog, problem, variant):
    """One Inf in TRMM's B must reach just the results that depend on it."""
    one = edge_call(problem._replace(shape=(43, 38)), odd=False)
    left, right = one.equation(one.buffers).products[0]
    (right if problem.form[0] == "L" else left).stored[21, 19] = np.inf
    reached = (left.touched & np.isinf(left.stored)) @ right.touched
    reached |= left.touched @ (right.touched & np.isinf(right.stored))
    buffers = list(map(harness.upload, one.buffers))
    harness.launch(catalog.launches(one.call, variant), PRECISIONS[problem.precision], buffers)
    cl.enqueue_copy(harness.queue, one.buffers[Slot.C], buffers[Slot.C])
    if not np.array_equal(~np.isfinite(one.equation(one.buffers).output.stored), reached):
        raise Failure("wrong", "an Inf reached results that do not depend on it")


def draws(catalog, routines, count, seed, small, precisions, batch):
    """Goes round the routines, so that a large enough count has them all."""
    rng = random.Random(seed)
    usable = [letter for letter, precision in PRECISIONS.items() if catalog.device.supports(precision)]
    usable = [
        letter for letter in usable if letter in (precisions or ("dz" if catalog.device is H100 else usable))
    ]
    for index in range(count):
        routine = ROUTINES[routines[index % len(routines)]]
        letters = [letter for letter in usable if letter in routine.precisions]
        form = routine.forms[index // len(routines) % 2] if routine.level == 2 else rng.choice(routine.forms)
        problem = Problem(
            routine.name,
            letters[(index + seed) % len(letters)],
            form,
            routine.shape_from((64,)),
            batch if routine.takes_stacks else 1,
        )
        family = catalog.families(problem)[0 if catalog.device is H100 else rng.randrange(-1, 1)]
        space = family_space(family, catalog.target(problem.precision))
        variant = Variant.parse(space.variant(rng.choice(space.sample)))
        while small and not is_small(variant.parameters):
            variant = Variant.parse(space.variant(rng.choice(space.sample)))
        yield problem, variant


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--like", choices=LIKE, help="take this device's families and limits")
    parser.add_argument("--small", action="store_true", help="small tiles and shapes, for a simulator")
    parser.add_argument("--routines", nargs="+", choices=ROUTINES, default=list(ROUTINES))
    parser.add_argument("--precisions", help="their letters; default: all")
    parser.add_argument("--batch", type=int, default=1, help="above 1, GEMM is checked on stacks too")
    parser.add_argument("--without-barriers", metavar="FILE", help="break a kernel, to see that it is caught")
    arguments = parser.parse_args()
    if arguments.like == "h100":
        emulate_matrix_instructions()
    if arguments.without_barriers:
        rewrite_source(arguments.without_barriers, ("barrier(CLK_LOCAL_MEM_FENCE);", ""))

    listing = discover().choose(os.environ.get("TUITUNE_DEVICE", "").split())[0]
    like = LIKE.get(arguments.like, listing.device)
    failures = 0
    with tempfile.TemporaryDirectory() as scratch:
        bench = BuiltinBench(listing, Path(scratch))
        bench.catalog.device, harness = like, Harness(listing)
        for problem, variant in draws(
            bench.catalog,
            arguments.routines,
            arguments.count,
            arguments.seed,
            arguments.small,
            arguments.precisions,
            arguments.batch,
        ):
            verdict = "ok"
            try:
                with as_failures():
                    for one in (
                        small_edge_calls(problem, variant.parameters)
                        if arguments.small
                        else edge_calls(problem)
                    ):
                        bench.check_edge_call(one, one.expectation(), variant)
                    if problem.routine == "trmm":
                        check_that_inf_stays_put(harness, bench.catalog, problem, variant)
            except Failure as failure:
                verdict, failures = f"{failure.outcome}: {failure.cause}\n{failure.log}", failures + 1
            print(f"{problem.precision}{problem.routine} {problem.form} {variant}: {verdict}", flush=True)
    print(f"{arguments.count} variants, {failures} failed")
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main())
