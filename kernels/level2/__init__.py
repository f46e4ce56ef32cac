"""The families of the matrix-vector routines."""
