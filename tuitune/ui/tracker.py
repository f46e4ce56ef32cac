"""One database as the app follows it, and the figures that screens draw from it."""

import asyncio
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from tuitune.display import results
from tuitune.display.drawing import Row
from tuitune.display.grid import Cell, Coverage, Place, Standings, kdb_cells, kdb_progress
from tuitune.display.logbook import Logbook
from tuitune.engine.errors import TuituneError, printable
from tuitune.engine.host.devices import Listing
from tuitune.engine.sharing.clblas_kdb import KdbFile
from tuitune.engine.store.database import CaseState, Database, Progress
from tuitune.engine.store.records import Case, Ended, Record, Started, Trial
from tuitune.kernels.model.device import Device
from tuitune.ui.machine import Machine

_LONGEST_TRIAL = 15.0  # a longer gap between two trials was a pause


class Figures:
    """Worked out at most once for each length of the database."""

    def __init__(self, database: Database, standings: Standings | None, kdb_file: KdbFile | None) -> None:
        self.length, self.standings = database.length, standings
        self._database, self._kdb = database, kdb_file

    @cached_property
    def plan(self) -> Progress:
        return kdb_progress(self._kdb) if self._kdb else self._database.progress()

    @cached_property
    def run(self) -> Progress:
        return self._database.run_progress()

    @cached_property
    def run_states(self) -> list[CaseState]:
        return [state for tally in self.tallies for state in tally.states]

    @cached_property
    def tallies(self) -> list[results.Tally]:
        return results.run_tallies(self._database)

    @cached_property
    def gain(self) -> float | None:
        return results.mean_gain(self.run_states)

    @cached_property
    def summary(self) -> list[Row]:
        return results.summary(self._database, results.latest_request(self._database))

    @cached_property
    def cells(self) -> dict[Place, Cell]:
        if self._kdb:
            return kdb_cells(self._kdb)
        return self.standings.cells(self._database.cases.values()) if self.standings else {}

    @cached_property
    def all_cells(self) -> dict[Place, Cell]:
        standings = None if self._kdb else self.standings
        return standings.cells(self._database.cases.values(), everything=True) if standings else self.cells

    @cached_property
    def coverage(self) -> Coverage:
        return self.standings.coverage(self.cells) if self.standings else Coverage(0, 0)


@dataclass(eq=False)
class Card:
    """One device of one host."""

    machine: Machine
    listing: Listing
    tracker: "Tracker | None"  # one that cannot be used has none
    near_match: str = ""


class Tracker:
    def __init__(self, machine: Machine, path: Path, kdb_file: KdbFile | None = None) -> None:
        self.machine, self.path, self.kdb_file = machine, path, kdb_file
        self.watch = machine.host.watch(path)
        self.card: Card | None = None  # that does its runs, if the host has one of that model
        self.loaded, self.starting = bool(kdb_file), False
        self.error = ""  # why the file cannot be read
        self.refusal = ""  # why the latest start came to nothing
        self.pending_command = ""  # a command that has been sent, and not yet obeyed
        self.turn = asyncio.Lock()  # so that its starts and commands arrive in the order given
        self._unread: Iterator[Record] | None = None
        self._standings: Standings | None = None
        self._forget()

    def _forget(self) -> None:
        """At first, and whenever the file has been replaced or removed."""
        self.database = self.watch.database
        self.logbook = Logbook()
        self.costs: dict[float, float] = {}  # the seconds that each trial took, by its time of day
        self._last_at = 0.0
        self._timed_seconds: dict[object, float] = {}  # of the runs that have ended, by kind of work
        self._timed_trials, self._trials_at_start = Counter[object](), 0
        self._figures = Figures(self.database, None, self.kdb_file)

    @property
    def device(self) -> Device | None:
        return self.card.listing.device if self.card else self.database.device

    @property
    def name(self) -> str:
        if self.kdb_file:
            return self.kdb_file.device
        return self.device.name if self.device else printable(self.path.name)

    @property
    def full_name(self) -> str:
        return self.name if self.machine.host.is_local else f"{self.name} of {self.machine.name}"

    @property
    def exists(self) -> bool:
        return bool(self.database.length or self.kdb_file or self.error or self.starting or self.refusal)

    @property
    def is_busy(self) -> bool:
        return self.starting or self.watch.state != "idle"

    @property
    def is_in_reach(self) -> bool:
        """Whether it has a run that a command would get to."""
        return bool(self.watch.live) and self.machine.link != "lost"

    @property
    def state(self) -> str:
        """In a word or two."""
        ended, state = self.database.ended, self.watch.state
        if self.machine.link == "lost":
            return "link lost"
        if self.error or not self.loaded:
            return "unreadable" if self.error else "reading"
        if self.starting or self.kdb_file:
            return "read-only" if self.kdb_file else "starting"
        if state != "idle":
            return {"pause": "pausing", "stop": "stopping"}.get(self.pending_command, state)
        if not self.database.started:
            return "idle" if self.database.cases else "not tuned"
        if self.figures.run.complete:
            return "failed" if self.figures.run.failed == self.figures.run.cases else "finished"
        reasons = {"budget": "budget spent", "fault": "fault"}
        return reasons.get(ended.reason, "stopped") if ended else "interrupted"

    @property
    def standings(self) -> Standings | None:
        if (device := self.device) and (not self._standings or self._standings.device != device):
            self._standings = Standings(device, self.machine.host.is_local)
        return self._standings

    @property
    def figures(self) -> Figures:
        if self._figures.length != self.database.length or self._figures.standings is not self.standings:
            self._figures = Figures(self.database, self.standings, self.kdb_file)
        return self._figures

    def look_at_files_again(self) -> None:
        """The user's own kernel may have been edited, which makes its winners stale."""
        if any(state.case.origin for state in self.database.cases.values()):
            self._standings = None

    def seconds_per_trial(self, case: Case) -> float | None:
        """In the runs of that kind that have ended."""
        trials = self._timed_trials[kind := _kind_of_work(case)]
        return self._timed_seconds[kind] / trials if trials >= 3 else None

    def read(self, deadline: float) -> bool:
        """Takes in what is new until the deadline, so that keys never wait. Returns whether that was all."""
        if self.kdb_file or not self.watch.is_known:
            return True
        try:
            self._unread = self._unread or self.watch.news()
            for number, record in enumerate(self._unread, 1):
                self._take(record)
                if number % 128 == 0 and time.monotonic() > deadline:
                    return False
            self.error = ""
        except TuituneError as error:
            self.error = printable(str(error))
        self._unread, self.loaded = None, True
        self._take(None)
        self.logbook.catch_up(self.database)
        if self.watch.state == "idle" or (self.pending_command, self.watch.state) == ("pause", "paused"):
            self.pending_command = ""
        return True

    def close(self) -> None:
        self._unread = None
        self.watch.close()

    def _take(self, record: Record | None) -> None:
        if self.database is not self.watch.database:
            self._forget()
        if type(record) is Trial:
            gap, self._last_at = record.at - self._last_at, record.at
            self.costs[record.at] = 0.0 if gap < 0 else gap if gap < _LONGEST_TRIAL else _LONGEST_TRIAL
        elif type(record) is Started:
            self.refusal = ""  # a link may have been lost just after the start
            self._last_at, self._trials_at_start = record.at, self.database.outcomes.total()
        elif type(record) is Ended and record.reason != "fault" and (run := self.database.started):
            for kind in (_kind_of_work(state.case) for state in self.database.select(run.cases[:1])):
                self._timed_seconds[kind] = self._timed_seconds.get(kind, 0.0) + record.seconds
                self._timed_trials[kind] += self.database.outcomes.total() - self._trials_at_start


def _kind_of_work(case: Case) -> object:
    """One library's kernels, or one user's, take many times as long to build as another's."""
    return case.library, case.origin
