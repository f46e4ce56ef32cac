"""What lies behind `tuitune run`: the shim that is preloaded into a program, and the helper that it asks."""
