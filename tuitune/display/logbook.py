"""A database's failures, notices and runs as the lines of a log, with repeats grouped by cause."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from tuitune.display import formatting
from tuitune.engine.service.protocol import PAUSED, RESUMED
from tuitune.engine.store.database import Database, Event
from tuitune.engine.store.records import OUTCOMES, Closed, Disqualified, Note, Resized, Trial

KINDS = (*OUTCOMES[1:], "failed", "skipped", "note", "run")
_HARMLESS = ("skipped", "note", "run")
# Numbers that stand alone: positions, sizes and values, which differ between repeats of one cause.
_NUMBER = re.compile(r"(?<![\w'])-?\d[\d.,]*(?:e[-+]?\d+)?")


class Entry(NamedTuple):
    offset: int
    at: float
    kind: str
    cause: str
    case: str = ""
    row: str = ""
    cell: str = ""
    variant: str = ""


Group = list[Entry]  # oldest first


class Filter(NamedTuple):
    kind: str = ""
    row: str = ""
    search: str = ""
    grouped: bool = True

    def passes(self, entry: Entry) -> bool:
        if self.kind not in ("", entry.kind) or self.row not in ("", entry.row):
            return False
        text = f"{entry.kind} {entry.case} {entry.cause} {entry.variant}" if self.search else ""
        return self.search.lower() in text.lower()


class Logbook:
    def __init__(self) -> None:
        self.entries: list[Entry] = []
        self.rows: set[str] = set()  # that have an entry
        self._views: dict[Filter, tuple[int, dict[object, Group]]] = {}

    @property
    def failures(self) -> int:
        return sum(len(group) for group in self.groups(Filter()) if group[0].kind not in _HARMLESS)

    def catch_up(self, database: Database) -> None:
        fresh = [entry_of(database, *event) for event in database.events[len(self.entries) :]]
        self.entries += fresh
        self.rows |= {entry.row for entry in fresh if entry.row}

    def groups(self, chosen: Filter) -> list[Group]:
        """The one with the latest entry comes last."""
        seen, groups = self._views.get(chosen, (0, {}))
        _add(groups, filter(chosen.passes, self.entries[seen:]), chosen.grouped)
        # The run's screen always shows the unfiltered log; of other views, only the last is kept.
        if chosen not in self._views:
            self._views = {key: view for key, view in self._views.items() if key == Filter()}
        self._views[chosen] = len(self.entries), groups
        return list(groups.values())


def entry_of(database: Database, offset: int, event: Event) -> Entry:
    match event:
        case Trial():
            entry = Entry(offset, event.at, event.outcome, event.cause, event.case, variant=event.variant)
        case Disqualified():
            cause = f"disqualified: {event.cause}"
            entry = Entry(offset, event.at, event.outcome, cause, event.case, variant=event.variant)
        case Closed():
            kind = "failed" if event.verdict == "failed" else "skipped"
            entry = Entry(offset, event.at, kind, event.reason, event.case)
        case Resized():
            entry = Entry(offset, event.at, "note", event.reason, event.case.key)
        case Note() if event.text not in (PAUSED, RESUMED):
            return Entry(offset, event.at, "note", event.text)
        case _:
            return Entry(offset, event.at, "run", formatting.event_line(event))
    case = database.cases[entry.case].case
    return entry._replace(row=case.row, cell=case.cell or case.key)


def _add(groups: dict[object, Group], entries: Iterable[Entry], grouped: bool) -> None:
    for entry in entries:
        # The course of the runs is told in full, or one run's end would be moved past the next one's start.
        key = (entry.kind, _NUMBER.sub("#", entry.cause)) if grouped and entry.kind != "run" else entry.offset
        group = groups[key] = groups.pop(key, [])
        group.append(entry)
