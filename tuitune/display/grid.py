"""Completeness as a grid of routine by precision, for `tuitune status` and the inspector.

A library whose routines share their kernels has a row for each kernel instead.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import product
from typing import Literal, NamedTuple

from rich.text import Text

from tuitune.display import formatting
from tuitune.display.drawing import fitted
from tuitune.display.results import mean_gain
from tuitune.engine.libraries.tunable import LIBRARIES, Tunable, library, tunable_for
from tuitune.engine.sharing.clblas_kdb import KdbFile
from tuitune.engine.store.database import CaseState, Progress
from tuitune.engine.store.records import Stamp
from tuitune.kernels.model.device import Device
from tuitune.kernels.model.precision import PRECISIONS
from tuitune.kernels.model.routines import ROUTINES

Standing = Literal["done", "partial", "waiting", "not asked", "unsupported", "failed", "stale"]
Place = tuple[str, str]  # routine and precision

MARKS: dict[Standing, tuple[str, str]] = {
    "done": ("✓", "green"),
    "partial": ("◐", "yellow"),
    "waiting": ("○", ""),
    "not asked": ("·", "dim"),
    "unsupported": ("-", "dim"),
    "failed": ("✗", "red"),
    "stale": ("!", "magenta"),
}
KDB_NOTE = "A .kdb file of the clBLAS tuner: read-only, and its results are for other kernels."
_ROOM_FOR_GAIN = 22


class Cell(NamedTuple):
    standing: Standing
    counted: int = 0  # cases that have failed or are stale, if it stands so; else those that are settled
    cases: int = 0
    gain: float | None = None


class Standings:
    """Says how cases stand against today's kernels, and the driver of the device given."""

    def __init__(self, device: Device) -> None:
        self.device = device
        self._stamps: dict[str, Stamp | None] = {}

    def tunable(self, state: CaseState) -> Tunable | None:
        return tunable_for(state.case, self.device)

    def stamp(self, state: CaseState) -> Stamp | None:
        key = state.case.key
        if key not in self._stamps:
            tunable = self.tunable(state)
            self._stamps[key] = tunable.stamp(state.case) if tunable and not tunable.why_missing() else None
        return self._stamps[key]

    def default(self, state: CaseState) -> str | None:
        tunable = self.tunable(state)
        return next(iter(tunable.first_variants(state.case)), None) if tunable else None

    def standing(self, state: CaseState) -> Standing:
        stale = state.winner and not state.closed and self.stamp(state) not in (None, state.winner.stamp)
        return "stale" if stale else state.standing

    def cells(self, states: Iterable[CaseState]) -> dict[Place, Cell]:
        groups, names = defaultdict(list), set()
        for state in states:
            groups[state.case.routine, state.case.precision].append(state)
            names.add(state.case.library)
        rows = [row for name in LIBRARIES if name in names for row in library(name).groups] or list(ROUTINES)
        return {
            (routine, letter): self._cell(groups[routine, letter], self.device.supports(precision))
            for routine in rows
            for letter, precision in PRECISIONS.items()
        }

    def _cell(self, states: list[CaseState], supported: bool) -> Cell:
        if not states:
            return Cell("not asked" if supported else "unsupported")
        counts, cases, gain = Counter(map(self.standing, states)), len(states), mean_gain(states)
        if counts["unsupported"] == cases:
            return Cell("unsupported")
        if counts["failed"] or counts["stale"]:
            worst: Standing = "failed" if counts["failed"] else "stale"
            return Cell(worst, counts[worst], cases, gain)
        settled = counts["done"] + counts["unsupported"]
        standing: Standing = (
            "done" if settled == cases else "waiting" if counts["waiting"] == cases else "partial"
        )
        return Cell(standing, settled, cases, gain)


def kdb_cells(kdb_file: KdbFile) -> dict[Place, Cell]:
    cells = dict.fromkeys(product(ROUTINES, PRECISIONS), Cell("unsupported"))
    for place, (done, cases) in kdb_file.cells.items():
        cells[place] = Cell("done" if done == cases else "partial" if done else "waiting", done, cases)
    return cells


def kdb_progress(kdb_file: KdbFile, routine: str = "") -> Progress:
    """Of one routine, or of all."""
    counts = [pair for place, pair in kdb_file.cells.items() if routine in ("", place[0])]
    done, cases = sum(done for done, _ in counts), sum(cases for _, cases in counts)
    return Progress(cases, done, failed=0, unsupported=0, work=cases, work_done=done)


def marked(standing: Standing) -> Text:
    mark, colour = MARKS[standing]
    return Text.assemble((f"{mark} {standing}", colour))


def rows_of(cells: Mapping[Place, Cell]) -> list[str]:
    return list(dict.fromkeys(row for row, _ in cells)) or list(ROUTINES)


def library_of(row: str) -> str:
    return next((name for name in LIBRARIES if row in library(name).groups), "")


def served_by(row: str) -> Sequence[str]:
    """The routines that a row's cases are for."""
    return library(name).groups[row] if (name := library_of(row)) else ()


def column_widths(cells: Mapping[Place, Cell], width: int) -> tuple[int, int]:
    """Of the labels, and of each precision."""
    label = max(7, *(len(row) + 1 for row in rows_of(cells)))
    return label, max(4, min(26, (width - label) // len(PRECISIONS)))


def grid_lines(cells: Mapping[Place, Cell], width: int) -> list[Text]:
    """A heading, then a line for each row."""
    label, room = column_widths(cells, width)
    names = (fitted(f" {letter}  {precision.name}", room) for letter, precision in PRECISIONS.items())
    if room < 18:
        names = (fitted(f" {precision.name}", room) for precision in PRECISIONS.values())
    lines = [Text.assemble(" " * label, *names, style="dim")]
    for row in rows_of(cells):
        texts = (_cell_text(cells.get((row, letter), Cell("not asked")), room) for letter in PRECISIONS)
        lines.append(Text.assemble((f"{row:{label}}", "bold"), *texts))
    return lines


def legends(cells: Mapping[Place, Cell]) -> list[Text]:
    """For each library whose rows are kernels, the routines that they serve."""
    texts = []
    for kind in map(library, filter(None, dict.fromkeys(map(library_of, rows_of(cells))))):
        alike: dict[str, list[str]] = defaultdict(list)
        for row, routines in kind.groups.items():
            alike[" ".join(routines)] += [row] * (row not in ROUTINES)
        if uses := [f"{' and '.join(rows)}: {routines}" for routines, rows in alike.items() if rows]:
            texts.append(Text(f"{kind.title}'s kernels serve these routines. {'; '.join(uses)}.", "dim"))
    return texts


def _cell_text(cell: Cell, room: int) -> Text:
    text = marked(cell.standing)
    if cell.cases:
        counts = f" {cell.counted}/{cell.cases}"
        if text.cell_len + len(counts) >= room:
            text = text[:1]
        text.append(counts)
    if cell.gain and room >= _ROOM_FOR_GAIN and text.cell_len <= room - 7:
        text.append(f" {formatting.gain(cell.gain)}", "dim")
    return fitted(Text.assemble(" ", text), room)
