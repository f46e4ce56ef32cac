"""Tunes OpenCL BLAS kernels, and runs the winners.

The public interfaces are `tuitune.blas` and the `tuitune` command. All other modules are internal.
"""

__version__ = "0.1.0"
