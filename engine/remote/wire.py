"""What a viewer and `tuitune serve` say to each other, on ssh's standard input and output.

The two may be of different releases, so these only ever gain fields with defaults.
"""

from typing import NamedTuple

# A login's scripts may print anything before this.
OPENING = b"\0tuitune serves\n"


class Hello(NamedTuple):
    version: str
    folder: bytes


class Ask(NamedTuple):
    """For the next answer to a question. A host sends nothing unasked, so it cannot flood a viewer."""

    number: int
    kind: str = ""  # of a new question, as module:class
    question: bytes = b""
    is_withdrawn: bool = False  # no further answer is wanted, and this gets no reply


class Reply(NamedTuple):
    """With neither an answer nor an error, there are no more answers."""

    number: int
    answer: bytes = b""
    error: str = ""
    is_usage_error: bool = False
