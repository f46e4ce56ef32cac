"""How a command tells that not all is well."""

import contextlib
import sys
from collections.abc import Collection
from enum import IntEnum

from tuitune.engine.errors import printable


class Exit(IntEnum):
    """Exit statuses."""

    DONE = 0  # or the budget is spent
    ERROR = 1  # or a case has failed
    USAGE = 2
    STOPPED = 3  # early, and resumable


def warn(text: object) -> None:
    with contextlib.suppress(OSError):  # a closed terminal must not stop the work
        print(f"tuitune: {printable(str(text))}\n", end="", file=sys.stderr)  # in one piece, among threads


def worst(statuses: Collection[Exit]) -> Exit:
    return Exit.ERROR if Exit.ERROR in statuses else max(statuses, default=Exit.DONE)
