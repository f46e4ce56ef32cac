"""The families of the matrix-matrix routines."""
