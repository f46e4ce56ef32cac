"""Times unmodified programs alone and under `tuitune run`, for docs/run.md.

python tests/benchmarks/native.py numpy clblast tiny scipy nvblas [--sizes 64 ... 8192]

The C program needs libclblast.so.1, libblas.so.3 and libOpenCL.so.1 where the linker finds them.
Each figure is the median of warm calls, and every product is checked.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

RUN = [sys.executable, "-m", "tuitune", "run", "--"]


def milliseconds(call):
    call()
    times = []
    while len(times) < 3 or sum(times) < 0.25:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return 1e3 * statistics.median(times)


def time_numpy(sizes):
    for dtype, letter in ((np.float32, "s"), (np.float64, "d")):
        for n in sizes:
            a, b = np.random.default_rng(0).random((2, n, n), dtype)
            print(f"{letter}gemm {n}, ms: {milliseconds(lambda a=a, b=b: a @ b)}")
            v = a[0].copy()
            assert np.allclose((a @ b) @ v, a @ (b @ v), rtol=1000 * np.finfo(dtype).eps)


def time_scipy(sizes):
    from scipy import linalg

    a = np.random.default_rng(0).random((sizes[-1],) * 2).T
    a[np.diag_indices_from(a)] += len(a)
    for name, call in (("LU", linalg.lu_factor), ("Cholesky", linalg.cho_factor)):
        print(f"{name} {len(a)}, ms: {milliseconds(lambda call=call: call(a, check_finite=False))}")


def figures(command, **variables):
    done = subprocess.run(command, env=os.environ | variables, stdout=subprocess.PIPE, text=True, check=True)
    lines = (line.rpartition(": ") for line in done.stdout.splitlines() if not line.startswith("["))
    return {label: float(value) for label, _, value in lines}


def compare(title, peer, ours):
    print(f"\n{title}: without, with `run`, and their ratio")
    for label, value in ours.items():
        print(f"  {label:42}{peer[label]:11.4g}{value:11.4g}{peer[label] / value:8.2f}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=["numpy", "scipy", "clblast", "tiny", "nvblas"])
    parser.add_argument("--sizes", nargs="+", type=int, default=[2**power for power in range(6, 14)])
    parser.add_argument("--nvblas", default="libnvblas.so.12", help="the file to preload")
    parser.add_argument("--inner", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.inner:
        return {"numpy": time_numpy, "scipy": time_scipy}[arguments.parts[0]](arguments.sizes)
    sizes = [*map(str, arguments.sizes)]
    with tempfile.TemporaryDirectory() as folder:
        program, settings = f"{folder}/native", Path(folder, "nvblas.conf")
        if {"clblast", "tiny", "nvblas"} & {*arguments.parts}:
            libraries = "-l:libclblast.so.1", "-l:libblas.so.3", "-l:libOpenCL.so.1", "-lm"
            source = Path(__file__).with_suffix(".c")
            subprocess.run(
                ["cc", "-std=gnu11", "-O2", "-rdynamic", "-o", program, source, *libraries], check=True
            )
        for part in arguments.parts:
            if part == "nvblas":
                command = [program, "fortran", *sizes[-2:]]
                settings.write_text(
                    f"NVBLAS_CPU_BLAS_LIB libblas.so.3\nNVBLAS_GPU_LIST ALL\nNVBLAS_LOGFILE {folder}/log\n"
                    "NVBLAS_TILE_DIM 2048\nNVBLAS_AUTOPIN_MEM_ENABLED\n"
                )
                peer = figures(command, LD_PRELOAD=arguments.nvblas, NVBLAS_CONFIG_FILE=str(settings))
            else:
                in_python = [sys.executable, __file__, part, "--inner", "--sizes", *sizes]
                in_c = [program, part, *sizes * (part == "clblast")]
                command = in_python if part in ("numpy", "scipy") else in_c
                peer = figures(command)
            compare(part, peer, figures(RUN + command))


if __name__ == "__main__":
    main()
