"""Which variant a call gets, and why. The library and `tuitune explain` both ask here."""

import math
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple

from tuitune.engine.errors import cannot_read
from tuitune.engine.libraries.blas.cases import problem_of
from tuitune.engine.libraries.builtin import BuiltinKernels
from tuitune.engine.libraries.nearest import NearestShapes
from tuitune.engine.libraries.registry import DEFAULT_LIBRARY
from tuitune.engine.store import logfile
from tuitune.engine.store.database import CaseState
from tuitune.engine.store.folder import database_path, has_shards, near_match
from tuitune.engine.store.logfile import UnreadableDatabase
from tuitune.engine.store.records import Binary, Winner
from tuitune.engine.store.summary import read_summary
from tuitune.kernels.choice import Carried
from tuitune.kernels.model.device import Device
from tuitune.kernels.model.problem import Problem
from tuitune.kernels.model.variant import Variant, family_of

_MOST_CANDIDATES = 32  # nearest shapes; a workload may have thousands
_MOST_WEIGHED = 4  # the cost model takes a fraction of a millisecond for each


class Choice(NamedTuple):
    variant: Variant
    source: Literal["tuned", "default"]
    reason: str
    winner: Winner | None = None
    stale: bool = False


class Lookup:
    """One device's winners, as they were when this was made. Making it never fails."""

    def __init__(self, folder: Path, device: Device) -> None:
        self._kernels = BuiltinKernels(device)
        self.path, self.catalog = database_path(folder, device), self._kernels.catalog
        self.faults: list[str] = []  # worth a warning
        # Cases with a winner or a demoted one, by series.
        self._judged: dict[str, dict[Problem, CaseState]] = {}
        self._shapes: dict[str, NearestShapes] = {}  # of those, made when they are first needed
        self._excuses: dict[str, str] = {}  # for forms that are known to lack a winner
        self._binaries: dict[str, int] = {}
        self._why_empty = ""
        self._near_match = cache(lambda: near_match(folder, device))
        try:
            self._read(device)
        except UnreadableDatabase as error:
            self.faults.append(str(error))
        except OSError as error:
            self.faults.append(cannot_read(Path(error.filename or folder), error))
        if self.faults and not self._judged:
            self._why_empty = self.faults[-1]

    def choose(self, problem: Problem) -> Choice:
        """Raises ValueError if the device has no kernel at all for the problem."""
        default, name = self.catalog.default(problem), problem.series
        refusals, weighed = [], 0
        offers: list[tuple[Carried, Problem, Winner]] = []
        for tuned, state in self._nearest_first(problem):
            winner, shape = state.winner, tuned.size
            # Going on to another shape could bring back the very variant that was demoted.
            if not winner or (state.demoted and winner.variant == str(self.catalog.default(tuned))):
                if offers:
                    break
                cause = [*state.demoted.values()][-1].cause
                if not winner and default.family in map(family_of, state.demoted):
                    default = next(self.catalog.plain_variants(problem))
                return Choice(default, "default", f"the winner for {name} {shape} was demoted: {cause}")
            try:
                variant = Variant.parse(winner.variant)
                self.catalog.family(problem, variant)
            except ValueError as error:
                refusals.append(f"the winner at {shape} is not accepted: {error}")
                continue
            if doubt := self.catalog.why_passed_over(tuned, problem, variant, winner.stamp.source):
                refusals.append(f"the winner at {shape} is passed over: {doubt}")
                continue
            gain = winner.gain if self.catalog.met_todays_default(problem, winner.stamp.source) else None
            if carried := self.catalog.chooser.carry(tuned, variant, gain, problem):
                offers.append((carried, tuned, winner))
            else:
                refusals.append(f"the winner for {name} is at {shape}, and has no clear lead at this shape")
            if (carried and carried.lead == math.inf) or (weighed := weighed + 1) == _MOST_WEIGHED:
                break
        if offers:
            return self._tuned(problem, default, *max(offers, key=lambda offer: offer[0].lead))
        excuse = (
            self._why_empty or self._excuses.get(problem.series) or f"{self.path} has no winner for {name}"
        )
        reasons = refusals[0] if refusals else excuse, self._near_match()
        return Choice(default, "default", "; ".join(filter(None, reasons)))

    def _tuned(
        self, problem: Problem, default: Variant, carried: Carried, tuned: Problem, winner: Winner
    ) -> Choice:
        stale = not self._kernels.is_current(winner.case, winner.variant, winner.stamp)
        why = "the nearest shape" if carried.lead == math.inf else "and expected to lead here too"
        reason = "tuned for this shape" if tuned == problem else f"tuned for {tuned.size}, {why}"
        reason += ", with another driver or kernel source" * stale
        reason += ", imported and checked here" * winner.imported
        reason += "; nothing tried was faster than the default" * (carried.variant == default)
        return Choice(carried.variant, "tuned", reason, winner, stale)

    def binary(self, fingerprint: str) -> bytes | None:
        if fingerprint not in self._binaries:
            return None
        try:
            record = logfile.read_record(self.path, self._binaries[fingerprint])
        except UnreadableDatabase:
            return None
        return record.code if isinstance(record, Binary) and record.fingerprint == fingerprint else None

    def _nearest_first(self, problem: Problem) -> Iterator[tuple[Problem, CaseState]]:
        """The larger shape on a tie."""
        judged = self._judged.get(problem.series, {})
        if problem in judged:
            yield problem, judged[problem]
        if judged and problem.series not in self._shapes:
            self._shapes[problem.series] = NearestShapes(judged)
        for tuned in self._shapes[problem.series].around(problem, _MOST_CANDIDATES) if judged else ():
            if tuned != problem:
                yield tuned, judged[tuned]

    def _read(self, device: Device) -> None:
        if not self.path.exists():
            self._why_empty = f"{self.path.parent} has no database for {device.name}"
            if has_shards(self.path.parent, device):
                self._why_empty += ", only shards; join them with `tuitune import`"
            return
        database, self.faults = read_summary(self.path, BuiltinKernels.case_with_key)
        if database.device and database.device.identity != device.identity:
            self._why_empty = f"{self.path} belongs to another device, {database.device.name}"
            return
        self._binaries = database.binaries
        for state in database.cases.values():
            case = state.winner.case if state.winner else state.case
            if case.library != DEFAULT_LIBRARY or not (problem := problem_of(case)).is_real:
                continue
            if state.winner or state.demoted:
                self._judged.setdefault(problem.series, {})[problem] = state
            elif state.standing_offers():
                self._excuses[problem.series] = (
                    f"the winner imported for {case.key} waits for `tuitune check`"
                )
            elif closed := state.closed:
                self._excuses[problem.series] = (
                    f"{case.key} has no winner ({closed.verdict}): {closed.reason}"
                )
