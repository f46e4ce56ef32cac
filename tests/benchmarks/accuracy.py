"""SGEMM's error with and without splitting, beside cuBLAS's, in units of eps |A||B|.

python tests/benchmarks/accuracy.py [N]
"""

import os
import sys

import numpy as np
from contestants import CuBlas, Plain, Tuitune

from tuitune.kernels.model.problem import Problem
from tuitune.library.host_calls import default_queue

ROWS = 128  # of the result that are compared


def operands(n):
    rng = np.random.default_rng(0)
    a, b = rng.standard_normal((2, n, n), np.float32)
    yield "Normal", a, b
    yield "Positive", abs(a), abs(b)
    yield "Wide-ranging", *(x * 2 ** rng.integers(-20, 21, x.shape).astype(np.float32) for x in (a, b))
    half = n // 2
    yield "Cancelling", np.hstack([a[:, :half], -a[:, :half]]), np.vstack([b[:half], b[:half]])


def main():
    n = int(sys.argv[1]) if sys.argv[1:] else 4096
    queue = default_queue(os.environ.get("TUITUNE_DEVICE", ""))
    contestants = Tuitune(queue), Plain(queue), CuBlas()
    problem, rows = Problem("gemm", "s", "NN", (n, n, n)), np.linspace(0, n - 1, ROWS).astype(int)
    print(f"{queue.device.name}, {problem}: the largest error, and the mean\n")
    print("| Data | " + " | ".join(one.name for one in contestants) + " |\n" + "|---" * 4 + "|")
    for kind, a, b in operands(n):
        left, right = a[rows].astype(np.float64), b.astype(np.float64)
        exact, unit = left @ right, abs(left) @ abs(right) * np.finfo(np.float32).eps
        cells = []
        for one in contestants:
            arrays = [one.put(x) for x in (a, b, np.zeros_like(a))]
            one.call(problem, *arrays)()
            errors = abs(one.get(arrays[2])[rows] - exact) / unit
            cells.append(f"{errors.max():.3g}, {errors.mean():.2g}")
        print(f"| {kind} | " + " | ".join(cells) + " |")


if __name__ == "__main__":
    main()
