"""How kernels are tuned: devices, plan, search, workers, database and service."""
