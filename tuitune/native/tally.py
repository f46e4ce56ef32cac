"""What the processes of a program have counted."""

import ctypes
import os
from collections import Counter
from typing import IO, NamedTuple

from tuitune.kernels.model.precision import PRECISIONS
from tuitune.kernels.model.problem import Problem
from tuitune.native import wire
from tuitune.native.calls import dense_call_of
from tuitune.native.interfaces import ROUTINES
from tuitune.native.wire import Reason

RECORDED_SHAPES = 2**17  # a power of two
_COMPLETE = 2


class Tally(NamedTuple):
    served: dict[str, int]  # by routine, the most first
    passed_on: dict[Reason, int]
    device: str
    trouble: str  # the first that kept a call from being served
    problems: Counter[Problem]
    unrecorded: int


def start_tally(file: IO[bytes], records: bool) -> None:
    """Written out in full, since a page that a full disk could not give would kill the program."""
    capacity = RECORDED_SHAPES * records
    file.write(bytes(wire.Tally(capacity=capacity)) + bytes(capacity * ctypes.sizeof(wire.Row)))
    file.flush()


def read_tally(file: IO[bytes]) -> Tally:
    data = os.pread(file.fileno(), file.tell(), 0)
    tally = wire.Tally.from_buffer_copy(data)
    served = Counter(
        {
            letter + routine.name: count
            for routine, counts in zip(ROUTINES, tally.served, strict=False)
            for letter, count in zip(PRECISIONS, counts, strict=False)
        }
    )
    reasons = Counter({reason: sum(stripe[reason] for stripe in tally.counts) for reason in Reason})
    del reasons[Reason.SERVED]
    problems: Counter[Problem] = Counter()
    for row in (wire.Row * tally.capacity).from_buffer_copy(data, ctypes.sizeof(tally)):
        if row.state == _COMPLETE and row.calls:
            problems[dense_call_of(row.shape).problem] += row.calls
    device, trouble = (text.decode(errors="replace").strip() for text in (tally.device, tally.trouble))
    return Tally(
        dict((+served).most_common()),
        dict((+reasons).most_common()),
        device,
        trouble,
        problems,
        tally.unrecorded,
    )
