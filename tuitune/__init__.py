"""Tunes OpenCL BLAS kernels, and runs the winners.

The public interfaces are `tuitune.blas`, `tuitune.clblast` and the `tuitune` command. All else is internal.
"""

__version__ = "0.1.0"
