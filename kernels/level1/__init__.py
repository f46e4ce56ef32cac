"""Routines on vectors. They wait for memory alone, so they have no variants."""
