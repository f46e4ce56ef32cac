"""Kernels that need no tuning, and that any routine or check may launch."""
