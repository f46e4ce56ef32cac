"""Numbers and events in words, the same on every screen and command."""

import re
import time
from pathlib import Path

from tuitune.engine.errors import printable
from tuitune.engine.store.database import Event
from tuitune.engine.store.records import (
    Closed,
    Disqualified,
    Ended,
    Note,
    Queued,
    Resized,
    Started,
    Trial,
    Unqueued,
)

_ENDINGS = {
    "complete": "the run is complete",
    "budget": "the time budget is spent",
    "stopped": "the run was stopped",
    "fault": "the run had to stop",
}
# A compiler's name for the source, which is long gone, differs every time, and fills most of a line.
_SCRATCH_FILE = r"/\S+\.scratch/\S+?\.cl\b"


def rate(gflops: float | None) -> str:
    if gflops is None:
        return "-"
    return f"{gflops:,.0f}" if gflops >= 100 else f"{gflops:.3g}"


def gain(factor: float | None) -> str:
    return "-" if factor is None else f"{factor:.2f}x" if factor < 9.995 else f"{factor:.3g}x"


def against_default(factor: float | None) -> str:
    return "with no time of the default" if factor is None else f"{gain(factor)} the default"


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    return (
        f"{hours} h {minutes:02} min" if hours else f"{minutes} min {rest:02} s" if minutes else f"{rest} s"
    )


def rough_duration(seconds: float) -> str:
    """For an estimate, which should not claim more digits than it has."""
    step = 5 if seconds < 120 else 60 if seconds < 3600 else 600
    text = duration(max(1, round(seconds / step)) * step)
    return text.removesuffix(" 00 s").removesuffix(" 00 min")


def time_left(seconds: float | None) -> str:
    return "estimating the time left" if seconds is None else f"about {rough_duration(seconds)} left"


def call_time(seconds: float | None) -> str:
    if not seconds:
        return "-"
    if seconds >= 100:
        return duration(seconds)
    scale, unit = (1, "s") if seconds >= 0.9995 else (1e3, "ms") if seconds >= 0.9995e-3 else (1e6, "us")
    return f"{seconds * scale:.3g} {unit}"


def moment(at: float, form: str = "%b %d %H:%M:%S") -> str:
    """In local time."""
    try:
        return time.strftime(form, time.localtime(at))
    except (OverflowError, OSError, ValueError):
        return "-"


def path(where: Path) -> str:
    home = Path.home()
    short = f"~/{where.relative_to(home)}" if home.name and home in where.parents else str(where)
    return printable(short).replace("\n", " ")


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def capitalised(text: str) -> str:
    """Unlike `str.capitalize`, it leaves names such as OpenCL as they are."""
    return text[:1].upper() + text[1:]


def compiler_log(text: str) -> str:
    return re.sub(_SCRATCH_FILE, "<source>", text)


def event_line(event: Event) -> str:
    match event:
        case Trial():
            return f"{event.case}: {event.outcome}: {event.cause}"
        case Disqualified():
            return f"{event.case}: disqualified ({event.outcome}): {event.cause}"
        case Resized():
            return f"{event.case.key}: {event.reason}"
        case Closed():
            return f"{event.case}: {event.verdict}: {event.reason}"
        case Note():
            return event.text
        case Started():
            origin = "the next run in the queue" if event.ticket else "a run"
            return f"{origin} started on {event.host}, with {count(len(event.cases), 'case')}"
        case Queued():
            return "a selection joined the queue"
        case Unqueued():
            return "a selection left the queue" + (f": {event.reason}" if event.reason else "")
        case Ended():
            return _ENDINGS[event.reason] + (f": {event.message}" if event.message else "")
