"""Completeness as a grid of each library's rows and columns, for `tuitune status` and the inspector."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import product
from typing import Literal, NamedTuple

from rich.text import Text

from tuitune.display import formatting
from tuitune.display.drawing import fitted
from tuitune.display.results import mean_gain
from tuitune.engine.libraries.registry import DEFAULT_LIBRARY, LIBRARIES, library, tunable_for
from tuitune.engine.libraries.tunable import Tunable
from tuitune.engine.sharing.clblas_kdb import KdbFile
from tuitune.engine.store.database import CaseState, Progress
from tuitune.engine.store.records import Stamp
from tuitune.kernels.model.device import Device

Standing = Literal["done", "partial", "waiting", "not asked", "unsupported", "failed", "stale"]
Place = tuple[str, str]  # row and column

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
        self._is_current: dict[tuple[str, str, Stamp], bool] = {}

    def tunable(self, state: CaseState) -> Tunable | None:
        return tunable_for(state.case, self.device)

    def has_same_source(self, state: CaseState, variant: str) -> bool:
        """As when the case's trials were made. What cannot be asked counts as the same."""
        tunable, stamp = self.tunable(state), state.stamp
        if not (tunable and stamp) or tunable.why_missing():
            return True
        return tunable.has_same_source(state.case, variant, stamp)

    def default(self, state: CaseState) -> str | None:
        tunable = self.tunable(state)
        return next(iter(tunable.first_variants(state.case)), None) if tunable else None

    def standing(self, state: CaseState) -> Standing:
        if not (winner := state.winner) or state.closed:
            return state.standing
        if (key := (state.case.key, winner.variant, winner.stamp)) not in self._is_current:
            tunable = self.tunable(state)
            self._is_current[key] = (
                not tunable
                or bool(tunable.why_missing())
                or tunable.is_current(state.case, winner.variant, winner.stamp)
            )
        return state.standing if self._is_current[key] else "stale"

    def cells(self, states: Iterable[CaseState]) -> dict[Place, Cell]:
        groups, names = defaultdict(list), set()
        for state in states:
            groups[state.case.row, state.case.column].append(state)
            names.add(state.case.library)
        shown = [name for name in LIBRARIES if name in names] or [DEFAULT_LIBRARY]
        return {
            (row, column): self._cell(groups[row, column], not tunable.why_column_unsupported(column))
            for tunable in (library(name)(self.device) for name in shown)
            for row, column in product(tunable.rows, tunable.columns)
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
    cells = dict.fromkeys(product(rows_of({}), columns_of({})), Cell("unsupported"))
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
    return list(dict.fromkeys(row for row, _ in cells) or library(DEFAULT_LIBRARY).rows)


def columns_of(cells: Mapping[Place, Cell]) -> dict[str, str]:
    """With their headings."""
    names = filter(None, dict.fromkeys(map(library_with, rows_of(cells))))
    return {column: heading for name in names for column, heading in library(name).columns.items()}


def library_with(row: str) -> str:
    return next((name for name in LIBRARIES if row in library(name).rows), "")


def served_by(row: str) -> Sequence[str]:
    """The routines that a row's cases are for."""
    return library(name).rows[row] if (name := library_with(row)) else ()


def column_widths(cells: Mapping[Place, Cell], width: int) -> tuple[int, int]:
    """Of the labels, and of each column."""
    label = max(7, *(len(row) + 1 for row in rows_of(cells)))
    return label, max(4, min(26, (width - label) // len(columns_of(cells))))


def grid_lines(cells: Mapping[Place, Cell], width: int) -> list[Text]:
    """A heading, then a line for each row."""
    label, room = column_widths(cells, width)
    columns = columns_of(cells)
    names = (
        fitted(f" {column}  {name}" if room >= 18 else f" {name}", room) for column, name in columns.items()
    )
    lines = [Text.assemble(" " * label, *names, style="dim")]
    for row in rows_of(cells):
        texts = (_cell_text(cells.get((row, column), Cell("not asked")), room) for column in columns)
        lines.append(Text.assemble((f"{row:{label}}", "bold"), *texts))
    return lines


def legends(cells: Mapping[Place, Cell]) -> list[Text]:
    """For each library whose rows are kernels, the routines that they serve."""
    texts = []
    for kind in map(library, filter(None, dict.fromkeys(map(library_with, rows_of(cells))))):
        alike: dict[str, list[str]] = defaultdict(list)
        for row, routines in kind.rows.items():
            alike[" ".join(routines)] += [row] * (row not in routines)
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
