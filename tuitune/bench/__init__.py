"""The process behind `tuitune bench`, which calls `tuitune.blas` as any program would."""
