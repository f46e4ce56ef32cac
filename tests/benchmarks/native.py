"""Times unmodified programs alone and under `tuitune run`, for docs/run.md.

python tests/benchmarks/native.py numpy mixed scipy clblast nvblas tiny [--sizes 64 ... 8192]
python tests/benchmarks/native.py numpy --sizes 256 512 --turns 200 --starts 10 --control

The C program needs libclblast.so.1, libblas.so.3 and libOpenCL.so.1 where the linker finds them.
Both copies of a program stay alive and take turns, and the one that waits is stopped. A figure is the
median over the turns of the median of warm calls, and a ratio is the median of the turns' ratios. Every
product is checked. A virtual machine's cores differ, so time what runs on one thread under `taskset`.
On a shared host, two plain copies can differ by a tenth on small products. So give those many turns and
starts, and believe a ratio only if that of the control, a second plain copy, is near 1.
The control has a variable that nothing reads, so that its heap lies differently, as one does under `run`.
In `mixed`, each product follows a small one that wakes the host's threads. Stalls are the point there, so
its turns are long, a time is that of the pair, and all its figures are means.
"""

import argparse
import contextlib
import functools
import mmap
import os
import random
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from tuitune.engine.benchmark.host_blas import HostBlas

RUN = [sys.executable, "-m", "tuitune", "run", "--"]
FEW_TURNS = 3
TURN_SECONDS = 0.08  # a program's threads can take 10 ms and more to wake
MIXED_TURN_SECONDS = 0.6
SLOW_CALL = 100  # ms; such a case gets few turns
UNREAD_VARIABLE = {"UNREAD": "x" * 3000}


def at_a_pages_start(array):
    memory = np.frombuffer(mmap.mmap(-1, array.nbytes), array.dtype).reshape(array.shape)
    memory[...] = array
    return memory


@functools.lru_cache(maxsize=1)
def warm_call(kind, n):
    """The function and its arguments."""
    if kind in ("s", "d"):
        a, b = np.random.default_rng(0).random((2, n, n), {"s": np.float32, "d": np.float64}[kind])
        weights = a[0]  # by einsum, which calls no BLAS
        wanted = np.einsum("ij,j", a, np.einsum("ij,j", b, weights))
        assert np.allclose(np.einsum("ij,j", a @ b, weights), wanted, rtol=1000 * np.finfo(a.dtype).eps)
        return np.matmul, (a, b)
    from scipy import linalg

    a = np.random.default_rng(0).random((n, n)).T
    a[np.diag_indices_from(a)] += n
    factor = {"LU": linalg.lu_factor, "Cholesky": linalg.cho_factor}[kind]
    factor(a, check_finite=False)
    return functools.partial(factor, check_finite=False), (a,)


def after_a_small_product(function):
    small = np.ones((300, 300))  # the host keeps this size, and gives it all its threads
    return lambda *arrays: (small @ small, function(*arrays))


def seconds_in_a_turn(kind, n, is_mixed):
    (function, arrays), times = warm_call(kind, n), []
    if function is np.matmul and n <= 1024:
        # A small product's time varies by a quarter with where its arrays lie. New pages for
        # each turn leave no copy with the better place throughout.
        arrays = [*map(at_a_pages_start, (*arrays, arrays[0]))]
        # It varies by a tenth with the environment, probably since that moves the block on the
        # heap where OpenBLAS's threads find their jobs. So each turn moves that block too.
        _padding = [np.empty(random.randrange(1 << 19), np.uint8) for _ in range(8)]
    if is_mixed:
        function = after_a_small_product(function)
    seconds_left = MIXED_TURN_SECONDS if is_mixed else TURN_SECONDS
    while seconds_left > 0:
        start = time.perf_counter()
        function(*arrays)
        times.append(time.perf_counter() - start)
        seconds_left -= times[-1]
    return statistics.mean(times) if is_mixed else statistics.median(times)


def be_the_python_program(is_mixed):
    for kind, n in map(str.split, sys.stdin):
        print(1e3 * seconds_in_a_turn(kind, int(n), is_mixed), flush=True)


@contextlib.contextmanager
def started(command, variables):
    """Gives the function that lets the program have a turn."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=os.environ | variables, process_group=0, **pipes) as program:

        def turn(case):
            os.killpg(program.pid, signal.SIGCONT)
            print(case, file=program.stdin, flush=True)
            line = next(line for line in program.stdout if not line.startswith("[NVBLAS]"))
            os.killpg(program.pid, signal.SIGSTOP)  # or its idle threads would spin
            return [*map(float, line.split())]

        try:
            yield turn
        finally:
            os.killpg(program.pid, signal.SIGCONT)


def take_turns(copies, case, wanted):
    """The first is left out, since a copy or its helper may still be starting."""
    (milliseconds, *_), *_ = [copy(case) for copy in copies]
    count = FEW_TURNS if milliseconds > SLOW_CALL else max(wanted, FEW_TURNS)
    return [[copy(case) for copy in copies] for _ in range(count)]


def with_its_interval(ratios, average):
    resampled = average(np.random.default_rng(0).choice(ratios, (2000, len(ratios))), axis=1)
    low, high = np.percentile(resampled, (2.5, 97.5))
    return f"{average(ratios):8.2f} ({low:.2f} to {high:.2f})"


def compare(title, arguments, command, cases, peers_variables=None):
    plain = command, peers_variables or {}
    control = command, plain[1] | UNREAD_VARIABLE
    programs = [plain, (RUN + command, {}), *[control] * arguments.control]
    turns_of = {case: [] for case in cases}
    for _ in range(arguments.starts):
        with contextlib.ExitStack() as stack:
            copies = [stack.enter_context(started(*program)) for program in programs]
            for case, turns in turns_of.items():
                turns += take_turns(copies, case, arguments.turns // arguments.starts)
    print(f"\n{title}: ms without `run` and with it, their ratio with its 95% interval, and any control's")
    print("  then any us outside the enqueues, after a wait and in a row: without `run`, and with it")
    average = np.mean if "--mixed" in command else np.median
    for case, turns in turns_of.items():
        (before, *own_before), (after, *own_after), *_ = average(turns, axis=0)
        alone, *others = np.array(turns)[:, :, 0].T
        ratios = "".join(with_its_interval(alone / other, average) for other in others)
        own = "".join(f"{one:9.2f}" for one in (*own_before, *own_after))
        print(f"  {case:14}{before:11.4g}{after:11.4g}{ratios}{own}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=["numpy", "mixed", "scipy", "clblast", "nvblas", "tiny"])
    parser.add_argument("--sizes", nargs="+", type=int, default=[2**power for power in range(6, 14)])
    parser.add_argument("--turns", type=int, default=21, help="of each copy at each size, over all starts")
    parser.add_argument("--starts", type=int, default=1, help="how often to start the copies anew")
    parser.add_argument("--control", action="store_true", help="time a second plain copy, too")
    parser.add_argument("--nvblas", default="libnvblas.so.12", help="the file to preload")
    arguments = parser.parse_args()
    products, largest = [f"{letter} {n}" for letter in "sd" for n in arguments.sizes], max(arguments.sizes)
    in_python = [sys.executable, __file__, "--inner"]
    with tempfile.TemporaryDirectory() as folder:
        in_c, settings = f"{folder}/native", Path(folder, "nvblas.conf")
        if {"clblast", "nvblas", "tiny"} & {*arguments.parts}:
            libraries = "-l:libclblast.so.1", "-l:libblas.so.3", "-l:libOpenCL.so.1", "-lm"
            source = Path(__file__).with_suffix(".c")
            subprocess.run(
                ["cc", "-std=gnu11", "-O2", "-rdynamic", "-o", in_c, source, *libraries], check=True
            )
        settings.write_text(
            f"NVBLAS_CPU_BLAS_LIB libblas.so.3\nNVBLAS_GPU_LIST ALL\nNVBLAS_LOGFILE {folder}/log\n"
            "NVBLAS_TILE_DIM 2048\nNVBLAS_AUTOPIN_MEM_ENABLED\n"
        )
        with_nvblas = {"LD_PRELOAD": arguments.nvblas, "NVBLAS_CONFIG_FILE": str(settings)}
        parts = {
            "numpy": (in_python, products),
            "mixed": ([*in_python, "--mixed"], products),
            "scipy": (in_python, [f"LU {largest}", f"Cholesky {largest}"]),
            "clblast": ([in_c, "clblast"], products),
            "nvblas": ([in_c, "fortran"], [f"s {largest}", f"d {largest}"], with_nvblas),
            "tiny": ([in_c, "fortran"], ["d 1"]),
        }
        print(f"NumPy has {HostBlas().description}.")
        for part in arguments.parts:
            compare(part, arguments, *parts[part])


if __name__ == "__main__":
    be_the_python_program("--mixed" in sys.argv) if "--inner" in sys.argv else main()
