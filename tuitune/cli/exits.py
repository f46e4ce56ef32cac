from enum import IntEnum


class Exit(IntEnum):
    """Exit statuses."""

    DONE = 0  # or the budget is spent
    ERROR = 1  # or a case has failed
    USAGE = 2
    STOPPED = 3  # early, and resumable
