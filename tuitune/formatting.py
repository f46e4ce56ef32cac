"""Numbers and events in words, the same on every screen and command."""

from tuitune.engine.database import Event
from tuitune.engine.records import Closed, Disqualified, Ended, Note, Resized, Trial

_ENDINGS = {
    "complete": "the run is complete",
    "budget": "the time budget is spent",
    "stopped": "the run was stopped",
    "fault": "the run had to stop",
}


def rate(gflops: float | None) -> str:
    if gflops is None:
        return "-"
    return f"{gflops:,.0f}" if gflops >= 100 else f"{gflops:.3g}"


def gain(factor: float | None) -> str:
    return "-" if factor is None else f"{factor:.2f}x"


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    return (
        f"{hours} h {minutes:02} min" if hours else f"{minutes} min {rest:02} s" if minutes else f"{rest} s"
    )


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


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
        case Ended():
            return _ENDINGS[event.reason] + (f": {event.message}" if event.message else "")
