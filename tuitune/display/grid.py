"""Completeness as a grid of each library's rows and columns, for `tuitune status` and the inspector."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import groupby, product
from typing import Literal, NamedTuple

from rich.text import Text

from tuitune.display import formatting
from tuitune.display.drawing import fitted, wrapped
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


class Coverage(NamedTuple):
    """Of a library's cells, whether or not a plan has asked for them."""

    done: int
    cells: int


class Block(NamedTuple):
    """The rows of one library, which share their columns."""

    rows: list[str]
    columns: dict[str, str]  # with their headings
    label_width: int
    column_width: int


class Standings:
    """Says how cases stand against today's kernels, and the driver of the device given."""

    def __init__(self, device: Device, is_local: bool = True) -> None:
        self.device, self._is_local = device, is_local
        self._is_current: dict[tuple[str, str, Stamp], bool] = {}

    def tunable(self, state: CaseState) -> Tunable | None:
        return tunable_for(state.case, self.device)

    def has_same_source(self, state: CaseState, variant: str) -> bool:
        """As when the case's trials were made. What cannot be asked counts as the same."""
        tunable, stamp = self._judge(state), state.stamp
        return not (tunable and stamp) or tunable.has_same_source(state.case, variant, stamp)

    def default(self, state: CaseState) -> str | None:
        tunable = self.tunable(state)
        return next(iter(tunable.first_variants(state.case)), None) if tunable else None

    def standing(self, state: CaseState) -> Standing:
        if not (winner := state.winner) or state.closed:
            return state.standing
        if (key := (state.case.key, winner.variant, winner.stamp)) not in self._is_current:
            tunable = self._judge(state)
            self._is_current[key] = not tunable or tunable.is_current(
                state.case, winner.variant, winner.stamp
            )
        return state.standing if self._is_current[key] else "stale"

    def cells(self, states: Iterable[CaseState], everything: bool = False) -> dict[Place, Cell]:
        """Unless `everything` is wanted, of the rows and columns that are usual or have cases."""
        groups: dict[str, dict[Place, list[CaseState]]] = defaultdict(lambda: defaultdict(list))
        for state in states:
            groups[state.case.library][state.case.row, state.case.column].append(state)
        cells = {}
        for name in [name for name in LIBRARIES if name in groups] or [DEFAULT_LIBRARY]:
            tunable, its = library(name)(self.device), groups[name]
            for row, column in _places(library(name), its, everything):
                cells[row, column] = self._cell(its[row, column], not tunable.why_column_unsupported(column))
        return cells

    def coverage(self, cells: Mapping[Place, Cell]) -> Coverage:
        """The user's own kernels are left out: there is no list of all of them."""
        listed = {place: cell for place, cell in cells.items() if served_by(place[0])} or self.cells([])
        counted = [
            cell.standing
            for (row, column), cell in listed.items()
            if cell.standing != "unsupported"
            and (cell.cases or library(library_with(row)).is_usual(row, column))
        ]
        return Coverage(counted.count("done"), len(counted))

    def _judge(self, state: CaseState) -> Tunable | None:
        """If it can be asked. Another host has our kernels, but a CLBlast and files of its own."""
        tunable = self.tunable(state) if self._is_local or state.case.library == DEFAULT_LIBRARY else None
        return tunable if tunable and not tunable.why_missing() else None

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


def _places(kind: type[Tunable], used: Collection[Place], everything: bool = False) -> list[Place]:
    rows = dict.fromkeys([*kind.rows, *(row for row, _ in used if kind.has_row(row))])
    places = [place for place in product(rows, kind.columns) if kind.has_cell(*place)]
    wanted = [place for place in places if everything or place in used or kind.is_usual(*place)]
    wanted_rows, wanted_columns = {row for row, _ in wanted}, {column for _, column in wanted}
    return [(row, column) for row, column in places if row in wanted_rows and column in wanted_columns]


def kdb_cells(kdb_file: KdbFile) -> dict[Place, Cell]:
    cells = dict.fromkeys(_places(library(DEFAULT_LIBRARY), ()), Cell("unsupported"))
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


def library_with(row: str) -> str:
    return next((name for name in LIBRARIES if library(name).has_row(row)), "")


def served_by(row: str) -> Sequence[str]:
    """The routines that a row's cases are for."""
    return library(name).rows.get(row, ()) if (name := library_with(row)) else ()


def row_noun(rows: Iterable[str]) -> str:
    """What they are called. CLBlast's rows and the user's own are kernels."""
    return "routine" if all(row in served_by(row) for row in rows) else "kernel"


def blocks_of(cells: Mapping[Place, Cell], width: int) -> list[Block]:
    label, blocks = min(width // 3, max([7, *(len(row) + 1 for row, _ in cells)])), []
    for name, group in groupby(cells, lambda place: library_with(place[0]) or DEFAULT_LIBRARY):
        kind, (rows, shown) = library(name), zip(*group, strict=True)
        columns = {
            column: heading or kind.title for column, heading in kind.columns.items() if column in shown
        }
        room = max(4, min(26, (width - label) // len(columns)))
        blocks.append(Block(list(dict.fromkeys(rows)), columns, label, room))
    return blocks


def grid_lines(cells: Mapping[Place, Cell], width: int) -> list[Text]:
    """For each block a heading, then a line for each row. Marks that stand alone are explained last."""
    lines, bare = [], set()
    for rows, columns, label, room in blocks_of(cells, width):
        headings = (_heading(column, name, room) for column, name in columns.items())
        lines.append(Text.assemble(" " * label, *headings, style="dim"))
        for row in rows:
            line = fitted(Text(row, "bold"), label)
            for cell in (cells.get((row, column)) for column in columns):
                line.append_text(text := _cell_text(cell, room) if cell else Text(" " * room))
                if cell and cell.standing not in text.plain:
                    bare.add(cell.standing)
            lines.append(line)
    key = Text("  ").join(marked(standing) for standing in MARKS if standing in bare)
    return lines + (wrapped(key, width) if bare else [])


def legends(cells: Mapping[Place, Cell]) -> list[Text]:
    """For each library whose rows are kernels, the routines that they serve."""
    texts = []
    for kind in map(library, filter(None, dict.fromkeys(library_with(row) for row, _ in cells))):
        alike: dict[str, list[str]] = defaultdict(list)
        for row, routines in kind.rows.items():
            alike[" ".join(routines)] += [row] * (row not in routines)
        if uses := [f"{' and '.join(rows)}: {routines}" for routines, rows in alike.items() if rows]:
            texts.append(Text(f"{kind.title}'s kernels serve these routines. {'; '.join(uses)}.", "dim"))
    return texts


def _heading(column: str, name: str, room: int) -> Text:
    choices = (f" {column}  {name}" if column and room >= 18 else f" {name}"), f" {column}"
    return fitted(next((words for words in choices if len(words) <= room), choices[0]), room)


def _cell_text(cell: Cell, room: int) -> Text:
    text, counts = marked(cell.standing), f" {cell.counted}/{cell.cases}" * bool(cell.cases)
    if text.cell_len + len(counts) >= room:
        text = text[:1]
    text.append(counts)
    if cell.gain and room >= _ROOM_FOR_GAIN and text.cell_len <= room - 7:
        text.append(f" {formatting.gain(cell.gain)}", "dim")
    return fitted(Text.assemble(" ", text), room)
