"""Finds the size from which the device beats the host, in few tries."""

from collections.abc import Callable

from tuitune.engine.benchmark.messages import Crossover

_SMALLEST = 16


def crossover(wins_at: Callable[[int], bool], largest: int) -> Crossover:
    """It works downwards, so that a lone win, as when the host stalls, is not taken for the turning point."""
    if not wins_at(size := largest):
        return Crossover(0, largest)
    while size // 2 >= _SMALLEST and wins_at(size // 2):
        size //= 2
    between = size * 3 // 4
    return Crossover(between if between >= _SMALLEST and wins_at(between) else size, largest)
