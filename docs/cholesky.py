"""A blocked Cholesky factorisation on tuitune.blas: python cholesky.py [SIZE [BLOCK]]"""

import sys
import time

import numpy as np
from numpy.typing import NDArray

from tuitune import blas


def cholesky(matrix: NDArray[np.float32], block: int) -> NDArray[np.float32]:
    """The lower triangular L with L L' = matrix."""
    a = matrix.copy()
    for start in range(0, len(a), block):
        here, below = slice(start, start + block), slice(start + block, None)
        a[here, here] = np.linalg.cholesky(a[here, here])
        if start + block < len(a):
            panel = a[below, here] = blas.trsm(a[here, here], a[below, here], side="R", trans="T")
            blas.syrk(panel, a[below, below], alpha=-1, beta=1)
    return np.tril(a)


def main(size: int = 1024, block: int = 256) -> None:
    noise = np.random.default_rng(0).standard_normal((size, size), np.float32)
    matrix = noise @ noise.T + size * np.eye(size, dtype=np.float32)
    began = time.perf_counter()
    factor = cholesky(matrix, block)
    seconds = time.perf_counter() - began
    error = np.abs(factor @ factor.T - matrix).max() / np.abs(matrix).max()
    print(f"{seconds:.2f} s with compiling, relative error {error:.1e}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
