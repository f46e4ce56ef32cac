"""What the processes of a program have counted."""

import contextlib
import ctypes
import os
import tempfile
from collections import Counter
from typing import IO, NamedTuple

from tuitune.engine.errors import TuituneError
from tuitune.engine.host.sockets import socket_folder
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


def empty_tally(trouble: str) -> Tally:
    return Tally({}, {}, "", trouble, Counter(), 0)


def note_trouble(path: str, text: str) -> None:
    """In the tally of another run. As in the shim, the first text stays."""
    with contextlib.suppress(OSError), open(path, "r+b") as file:  # noqa: PTH123
        if os.pread(file.fileno(), 1, wire.Tally.trouble.offset) == b"\0":
            os.pwrite(file.fileno(), text.encode(), wire.Tally.trouble.offset)


def new_tally(records: bool) -> IO[bytes]:
    """Written out in full, since a page that a full disk could not give would kill the program."""
    capacity, folder = RECORDED_SHAPES * records, socket_folder()
    try:
        with contextlib.ExitStack() as unless_written:
            file = unless_written.enter_context(tempfile.NamedTemporaryFile(dir=folder, suffix=".tally"))
            file.write(bytes(wire.Tally(capacity=capacity)) + bytes(capacity * ctypes.sizeof(wire.Row)))
            file.flush()
            unless_written.pop_all()
    except OSError as error:
        raise TuituneError(f"cannot count calls in {folder}: {error.strerror}; make room there") from None
    return file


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
