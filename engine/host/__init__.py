"""The machine that a run is on: its devices, cores, memory, scratch space and child processes."""
