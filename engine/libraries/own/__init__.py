"""The user's own kernel: its spec, its space, its arrays and its results."""
