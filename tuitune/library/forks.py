"""A forked child has its parent's OpenCL objects but not the driver's threads, so a call there would hang."""

import os

_has_called = _is_forked = False


def enter() -> None:
    """For every way into the library, before it touches a driver."""
    global _has_called
    if _is_forked:
        refuse_if_forked()
    _has_called = True


def refuse_if_forked() -> None:
    if _is_forked:
        raise RuntimeError(
            "OpenCL does not work in a process that was forked after tuitune's first call; "
            'start processes with multiprocessing.get_context("spawn"), or fork before the first call'
        )


def _after_fork() -> None:
    global _is_forked
    _is_forked = _has_called


os.register_at_fork(after_in_child=_after_fork)
