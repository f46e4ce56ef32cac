"""The shapes file: a table of calls, or the log of another BLAS library."""
