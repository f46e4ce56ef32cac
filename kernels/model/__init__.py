"""The terms that all kernels are described in: routines, calls, families and launches."""
