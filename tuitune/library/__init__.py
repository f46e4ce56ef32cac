"""What lies behind `tuitune.blas`."""
