"""Level 1, HEMV, TRMV and TRSV through tuitune.blas on device arrays, beside its peers in the same run.

    python tests/benchmarks/vectors.py [--order 8192] [--precisions sdcz] [--routines dot ...] [--peers ...]

A matrix has that order, and a vector of level 1 as many elements as the matrix. A time is the wall time of
one call and of waiting for it. Level 1 is also timed in runs of calls with one wait, as a solver makes them,
and cold, with the cache full of other data. Sums stay on the device. Every result is compared with the first
peer's.
"""

import argparse
import ctypes
import os
import time
from statistics import geometric_mean, median

import numpy as np
from contestants import CuBlas, by_address, checked

from tuitune.bench.contestants import CLBlast, Tuitune
from tuitune.engine.benchmark.contestant import VECTOR_ALPHA
from tuitune.engine.benchmark.host_blas import HostBlas
from tuitune.engine.benchmark.operands import operands_of
from tuitune.engine.benchmark.problems import VECTOR_ROUTINES, VectorProblem
from tuitune.engine.dtypes import dtype_of
from tuitune.kernels.model.precision import PRECISIONS
from tuitune.kernels.model.problem import Problem
from tuitune.kernels.model.routines import ALL_ROUTINES
from tuitune.library.host_calls import default_queue

ROUTINES = (*VECTOR_ROUTINES, "hemv", "trmv", "trsv")
TURNS, REPEATS = 5, 10
MANNERS = {"": (1, False), " in runs": (10, False), " cold": (1, True)}  # calls, and whether they are cold
LONG_CALL = 0.02  # seconds; one of those is enough for a turn


class CuBlasWithVectors(CuBlas):
    NAMES = {"cdot": "Cdotu", "zdot": "Zdotu", "cnrm2": "Scnrm2", "znrm2": "Dznrm2"}  # noqa: RUF012

    def call(self, problem, a, b, c):
        checked(self.library.cublasSetPointerMode_v2, self.handle, 0)()
        return super().call(problem, a, b, c)

    def vector_call(self, problem, *operands):
        updates = problem.definition.updates
        checked(self.library.cublasSetPointerMode_v2, self.handle, not updates)()  # 1: scalars on the device
        places = [part for x in operands for part in (ctypes.c_void_p(x.data.ptr), 1)[: 1 + x.ndim]]
        alpha = [by_address(problem.precision, VECTOR_ALPHA)] * updates
        name = f"cublas{self.NAMES.get(problem.series, problem.series.capitalize())}_v2"
        return checked(getattr(self.library, name), self.handle, problem.length, *alpha, *places)


def problems(routine, letter, order):
    if routine in VECTOR_ROUTINES:
        return [VectorProblem(routine, letter, order**2)]
    definition = ALL_ROUTINES[routine]
    return [
        Problem(routine, letter, form, (order,))
        for form in definition.forms
        if letter in definition.precisions
    ]


def bound(one, problem, a, x, y):
    """The call, and its output. Of an updated vector only the start counts."""
    if isinstance(problem, Problem):
        return one.call(problem, a, x[: len(a)], output := y[: len(a)]), output
    inputs, dtype = (a.ravel(), x)[: problem.definition.inputs], dtype_of(PRECISIONS[problem.precision])
    if problem.definition.updates:
        return one.vector_call(problem, *inputs, y), y[: len(a)]
    total = one.put(np.zeros((), np.finfo(dtype).dtype if problem.routine == "nrm2" else dtype))
    return one.vector_call(problem, *inputs, total), total


def measure(problem, data, calls, is_cold):
    """The median seconds of each contestant. They take turns, and a turn's first call is not timed."""
    times, results = {}, {}
    for _ in range(TURNS):
        for one, (a, x, y, other) in data.items():
            function, output = bound(one, problem, a, x, y)
            for repeat in range(1 + REPEATS):
                if not repeat or isinstance(problem, Problem):
                    one.copy(y[: len(a)], x[: len(a)])
                if is_cold:
                    one.copy(other[: other.size // 2], other[other.size // 2 :])
                one.finish()
                began = time.perf_counter()
                for _ in range(calls):
                    function()
                one.finish()
                seconds = (time.perf_counter() - began) / calls
                if not repeat:
                    results[one.name] = np.array(one.get(output))
                    continue
                times.setdefault(one.name, []).append(seconds)
                if seconds > LONG_CALL:
                    break
    # cuBLAS reads a Hermitian matrix as its conjugate, which for a real x conjugates the result.
    found, expected, *_ = (one.real if problem.routine == "hemv" else one for one in results.values())
    tolerance = 2000 * PRECISIONS[problem.precision].epsilon * np.linalg.norm(expected)
    if not np.linalg.norm(found - expected) <= tolerance:
        raise SystemExit(f"{problem}: the result differs from its peer's")
    return {name: median(seconds) for name, seconds in times.items()}


def report(title, rows):
    ours, *peers = rows[0]
    cells = [f"{title:14} {geometric_mean(row[ours] for row in rows) * 1e6:8.0f}"]
    for peer in peers:
        shares = [row[peer] / row[ours] for row in rows]
        cells.append(f"{peer} {geometric_mean(shares):6.3f} ({min(shares):.2f})")
    print("   ".join(cells), flush=True)


def main():
    queue = default_queue(os.environ.get("TUITUNE_DEVICE", ""))
    peers = {"cublas": CuBlasWithVectors, "clblast": lambda: CLBlast(queue), "host": HostBlas}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--order", type=int, default=8192)
    parser.add_argument("--precisions", default="sdcz")
    parser.add_argument("--routines", nargs="+", choices=ROUTINES, default=ROUTINES)
    parser.add_argument("--peers", nargs="+", choices=peers, default=["cublas", "clblast"])
    given = parser.parse_args()
    contestants = [Tuitune(queue), *(peers[name]() for name in given.peers)]

    print(f"{queue.device.name}: microseconds, and speed as a share of each peer's (in the worst form)")
    for letter in given.precisions:
        a, *_ = operands_of(Problem("trsv", letter, "LN", (given.order,)))
        x = a.real.astype(a.dtype).ravel()
        data = {one: list(map(one.put, (a, x, x, x[: x.size // 2 * 2]))) for one in contestants}
        for routine in given.routines:
            forms = problems(routine, letter, given.order)
            for manner in MANNERS if routine in VECTOR_ROUTINES else [""] * bool(forms):
                report(letter + routine + manner, [measure(one, data, *MANNERS[manner]) for one in forms])


if __name__ == "__main__":
    main()
