"""Tunes OpenCL BLAS kernels, and runs the winners.

The public interfaces are the `tuitune` command, `tuitune.blas`, `tuitune.own`, `tuitune.clblast` and
`tuitune.reproduce`. All else is internal.
"""

__version__ = "0.1.0"
