"""Which variant a call gets, and why. The library and `tuitune explain` both ask here."""

from pathlib import Path
from typing import Literal, NamedTuple

from tuitune.engine import logfile
from tuitune.engine.folder import database_path
from tuitune.engine.logfile import UnreadableDatabase
from tuitune.engine.records import Binary, Stamp, Winner
from tuitune.engine.winners import read_winners
from tuitune.kernels.catalog import Catalog
from tuitune.kernels.device import Device
from tuitune.kernels.family import Variant
from tuitune.kernels.problem import Problem, format_shape


class Choice(NamedTuple):
    variant: Variant
    source: Literal["tuned", "default"]
    reason: str
    winner: Winner | None = None
    stale: bool = False


class Lookup:
    """One device's winners, as they were when this was made. Making it never fails."""

    def __init__(self, folder: Path, device: Device) -> None:
        self.path, self.catalog = database_path(folder, device), Catalog(device)
        self.faults: list[str] = []  # worth a warning
        self._winners: dict[tuple[str, ...], dict[Problem, Winner]] = {}
        self._binaries: dict[str, int] = {}
        self._why_empty = ""
        try:
            self._read(device)
        except (UnreadableDatabase, OSError) as error:
            self.faults.append(str(error))
        if self.faults and not self._winners:
            self._why_empty = self.faults[-1]

    def choose(self, problem: Problem) -> Choice:
        """Raises ValueError if the device has no kernel at all for the problem."""
        winners = dict(self._winners.get(problem[:3], {}))
        name = f"{problem.precision}{problem.routine} {problem.form}"
        reason = self._why_empty or f"{self.path} has no winner for {name}"
        while tuned := problem.nearest(winners):
            winner, shape = winners.pop(tuned), format_shape(tuned.shape)
            try:
                variant = Variant.parse(winner.variant)
                self.catalog.family(problem, variant)
            except ValueError as error:
                reason = f"the winner at {shape} is not accepted: {error}"
                continue
            if not self.catalog.carries_over(tuned, problem):
                reason = f"{name} is tuned at {shape}, which needs other tiles than this shape"
                continue
            stale = winner.stamp != Stamp(self.catalog.device.driver, self.catalog.source_hash(problem))
            reason = "tuned for this shape" if tuned == problem else f"tuned for {shape}, the nearest shape"
            return Choice(
                variant, "tuned", reason + (", with another driver or kernel source" * stale), winner, stale
            )
        return Choice(self.catalog.default(problem), "default", reason)

    def binary(self, fingerprint: str) -> bytes | None:
        if fingerprint not in self._binaries:
            return None
        try:
            record = logfile.read_record(self.path, self._binaries[fingerprint])
        except UnreadableDatabase:
            return None
        return record.code if isinstance(record, Binary) and record.fingerprint == fingerprint else None

    def _read(self, device: Device) -> None:
        if not self.path.exists():
            self._why_empty = f"{self.path.parent} has no database for {device.name}"
            return
        database, self.faults = read_winners(self.path)
        if database.device and database.device.identity != device.identity:
            self._why_empty = f"{self.path} belongs to another device, {database.device.name}"
            return
        self._binaries = database.binaries
        for state in database.cases.values():
            if state.winner and state.winner.case.library == "tuitune" and state.winner.case.problem.is_real:
                problem = state.winner.case.problem
                self._winners.setdefault(problem[:3], {})[problem] = state.winner
