"""Whole calls on NumPy operands, beside CuPy with the same copies.

python tests/benchmarks/host_arrays.py [--peers plain,cupy] [--before CHECKOUT] [--turns 7] [CALL ...]

A call is written as "sgemm 8192", with any of these after it: "out" for a given output, "fortran", "strided".
"plain" is tuitune with TUITUNE_SPLIT=0, and --before adds the tuitune of another checkout.
Each contestant has a process of its own, and they take turns.
"""

import argparse
import os
import subprocess
import sys
import time
from statistics import median

import numpy as np

CALLS = [
    *(f"{precision}gemm 8192{output}" for precision in "sd" for output in ("", " out")),
    "sgemm 8192 fortran",
    "sgemm 8192 strided",
    *(f"sgemm {n}" for n in (2048, 1024, 64)),
    "dgemv 8192",
    "dsyrk 4096",
    "dtrmm 4096",
]


def operands(call):
    name, size, *traits = call.split()
    n, dtype, rng = int(size), {"s": np.float32, "d": np.float64}[name[0]], np.random.default_rng(0)
    a, b = (rng.random((n, n), dtype) - 0.5 for _ in "ab")
    if "fortran" in traits:
        a, b = a.T, b.T
    if "strided" in traits:
        a, b = (np.pad(x, ((0, 0), (0, 8)))[:, :n] for x in (a, b))
    b = b[0] if name[1:] == "gemv" else b
    return name[1:], a, b, np.ones(b.shape, dtype) if "out" in traits else None


def with_tuitune(routine, a, b, out):
    from tuitune import blas

    if routine == "trmm":
        return blas.trmm(a, b, out=out)
    return blas.syrk(a, out) if routine == "syrk" else getattr(blas, routine)(a, b, out)


def with_cupy(routine, a, b, out):
    import cupy

    a = cupy.asarray(a)
    if routine == "syrk":
        return cupy.tril(a @ a.T).get(out=out)
    return ((cupy.tril(a) if routine == "trmm" else a) @ cupy.asarray(b)).get(out=out)


def check(routine, a, b, result):
    """The result times a random vector, which no wrong element escapes."""
    vector = np.random.default_rng(1).standard_normal(len(a)).astype(a.dtype)
    if routine == "gemv":
        found, expected = result, a @ b
    elif routine == "syrk":
        found = result @ vector + vector @ result - result.diagonal() * vector
        expected = a @ (vector @ a)
    else:
        found, expected = result @ vector, (np.tril(a) if routine == "trmm" else a) @ (b @ vector)
    assert abs(found - expected).max() < 200 * np.finfo(a.dtype).eps * abs(expected).max()


def serve(name):
    """A line names a call to get ready for, and an empty one asks for its time."""
    function = with_cupy if name == "cupy" else with_tuitune
    for line in sys.stdin:
        if line.strip():
            routine, a, b, out = operands(line)
            check(routine, a, b, function(routine, a, b, out))
        if len(a) < 4096:  # the GPU is slow to switch from another process
            function(routine, a, b, out)
        began = time.perf_counter()
        result = function(routine, a, b, out)
        print(time.perf_counter() - began, flush=True)
        del result


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("calls", nargs="*", default=CALLS)
    parser.add_argument("--peers", default="plain,cupy")
    parser.add_argument("--before")
    parser.add_argument("--turns", type=int, default=7)
    parser.add_argument("--serve", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.serve:
        return serve(arguments.serve)

    peers = {"plain": {"TUITUNE_SPLIT": "0"}, "cupy": {}}
    variables = {"tuitune": {}} | {name: peers[name] for name in arguments.peers.split(",")}
    if arguments.before:
        variables["before"] = {"PYTHONPATH": os.pathsep.join([arguments.before, *sys.path[1:]])}
    processes = [
        subprocess.Popen(
            [sys.executable, __file__, "--serve", name],
            env=os.environ | own | {"OPENBLAS_NUM_THREADS": "1"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        for name, own in variables.items()
    ]

    def ask(asked, line=""):
        for process in asked:
            print(line, file=process.stdin, flush=True)
        return [float(process.stdout.readline()) for process in asked]

    print(f"{'Median ms (least)':20}", *(f"{name:>20}" for name in variables))
    for call in arguments.calls:
        ask(processes, call)
        turns = [[ask([process])[0] * 1e3 for process in processes] for _ in range(arguments.turns)]
        cells = [f"{median(times):.3f} ({min(times):.3f})" for times in zip(*turns, strict=True)]
        print(f"{call:20}", *(f"{cell:>20}" for cell in cells), flush=True)
    for process in processes:
        process.communicate()
    return None


if __name__ == "__main__":
    main()
