"""Conjugate gradients on the device: python conjugate_gradients.py [SIZE]"""

import sys

import numpy as np
import pyopencl as cl
from pyopencl.array import Array, to_device, zeros_like

from tuitune import blas


def solve(a: Array, b: Array, tolerance: float = 1e-5, most_steps: int = 1000) -> Array:
    """The x of A x = b, for a symmetric positive definite A of which the lower triangle is read."""
    x, residual, direction, image = zeros_like(b), b.copy(), b.copy(), zeros_like(b)
    square = blas.dot(residual, residual)
    goal = tolerance**2 * square.get()
    for _ in range(most_steps):
        if square.get() <= goal:  # the only wait for the device
            return x
        blas.symv(a, direction, out=image)
        step = square / blas.dot(direction, image)
        blas.axpy(direction, x, alpha=step)
        blas.axpy(image, residual, alpha=-step)
        square, previous = blas.dot(residual, residual), square
        blas.axpy(direction, residual, alpha=square / previous, out=direction)
    raise ArithmeticError(f"no convergence in {most_steps} steps")


def main(size: int = 1024) -> None:
    noise = np.random.default_rng(0).standard_normal((size + 1, size), np.float32)
    a, b = noise[1:] @ noise[1:].T / size + np.eye(size, dtype=np.float32), noise[0]
    queue = cl.CommandQueue(context := cl.create_some_context(interactive=False))
    x = solve(to_device(queue, a), to_device(queue, b)).get()
    expected = np.linalg.solve(a, b)
    print(f"{context.devices[0].name}: relative error {abs(x - expected).max() / abs(expected).max():.1e}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
