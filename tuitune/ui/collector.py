"""Keeps Python's garbage collector from holding up a key: a full collection takes as long as three frames."""

import gc
import time

_NEVER = 2**30
_REST = 2.0  # seconds without a key or the mouse, after which the next is probably not imminent
_DUE, _OVERDUE = 10, 500  # collections of the middle generation since the last full one


def take_over() -> None:
    """Once the databases are read. What has been made until then lasts, so it is never walked again."""
    gc.freeze()
    gc.set_threshold(*gc.get_threshold()[:2], _NEVER)
    gc.enable()


def collect_if_at_rest(touched: float) -> None:
    """`touched` is the monotonic time of the last key."""
    if gc.get_count()[2] >= (_DUE if time.monotonic() - touched > _REST else _OVERDUE):
        gc.collect()
