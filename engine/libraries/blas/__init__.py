"""What the libraries of BLAS routines share: their cases, their scope and most of their Tunable."""
