"""Which variant to try next, for any space of parameters."""
