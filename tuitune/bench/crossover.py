"""Finds the size from which the device beats the host, in few tries."""

from collections.abc import Callable

from tuitune.engine.benchmark.messages import Crossover

_SMALLEST = 16


def crossover(wins_at: Callable[[int], bool], largest: int) -> Crossover:
    """It starts in the middle: large sizes take the host long, and each size may call for a build."""
    size = max(1, largest // 4)
    if wins_at(size):
        while size // 2 >= _SMALLEST and wins_at(size // 2):
            size //= 2
    else:
        size *= 2
        while size <= largest and not wins_at(size):
            size *= 2
        if size > largest:
            return Crossover(0, largest)
    between = size * 3 // 4
    return Crossover(between if between >= _SMALLEST and wins_at(between) else size, largest)
