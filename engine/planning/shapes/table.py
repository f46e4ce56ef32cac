"""A table of calls, as TUITUNE_RECORD, a person or a spreadsheet writes it. No row is skipped."""

import contextlib
import csv
import io
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from tuitune.engine.errors import TuituneError
from tuitune.engine.libraries.blas.scope import Calls, Workload
from tuitune.engine.planning.shapes import words
from tuitune.engine.planning.shapes.columns import CHOICES, COLUMNS, OPTION_ROLES, Role, plain_name, role_of
from tuitune.engine.planning.shapes.entry import Cell, Entry
from tuitune.engine.planning.shapes.layouts import as_row_major, padding
from tuitune.engine.planning.shapes.rocblas_csv import is_header_of_results
from tuitune.engine.planning.shapes.tally import MOST_CALLS, MOST_ROWS, costliest_first

_MOST_TITLE_LINES = 100
_COMMENT = r"#(?!\d+$|N/A$|[A-Z/0]+[!?]$)"  # not a row's number, nor a spreadsheet's error
_LEADING = (Role.LDA, Role.LDB, Role.LDC)


class TableHeader(NamedTuple):
    line: int
    delimiter: str
    names: list[str]


class _Row(NamedTuple):
    calls: Calls  # in the row's own layout
    layout: str | None
    leading: list[int | None]


def find_header(text: str) -> TableHeader | None:
    lines = list(islice(io.StringIO(text, newline=None), _MOST_TITLE_LINES))
    for key in ("routine", "function"):
        for number, line in enumerate(lines, 1):
            for delimiter in ",;\t|":
                names = _names(next(csv.reader([line[:10_000]], delimiter=delimiter), []))
                if key in names and len(set(names) & {key, *COLUMNS}) > 1:
                    return None if is_header_of_results(names) else TableHeader(number, delimiter, names)
    return None


def read_table(path: Path, text: str, header: TableHeader) -> Workload:
    for name in COLUMNS:
        if header.names.count(name) > 1:
            raise TuituneError(f"{path}, line {header.line}: two columns are called {name}; remove one")
    lines = dict(islice(_cells_by_line(path, text, header), MOST_ROWS + 1))
    if len(lines) > MOST_ROWS:
        raise TuituneError(
            f"{path}, line {max(lines)}: the limit is {MOST_ROWS:,} rows; keep those that cost the most"
        )
    if not lines:
        raise TuituneError(f"{path} has no row below its header; add one for each call to tune")
    with _at(path, header.line):
        roles = _roles(header.names, list(lines.values()))
    # A table with a column for each option lists BLAS's arguments, and is seldom written for tuitune.
    is_foreign = bool({*roles.values()} & {Role.TRANS, *OPTION_ROLES.values()})
    counts = [index for index, role in roles.items() if role is Role.COUNT and "calls" not in header.names]
    notes = []
    if counts and is_foreign:
        roles[counts[0]] = Role.CALLS
    elif counts:
        notes.append(f"the column {header.names[counts[0]]} is not read; name it calls if it counts them")
    rows = []
    for line, cells in lines.items():
        with _at(path, line):
            rows.append(_row(line, _entry(header, roles, cells)))
    with _at(path, header.line):
        layout, note = _unstated_layout([row for row in rows if not row.layout], is_foreign)
    calls = (
        row.calls._replace(problem=as_row_major(row.calls.problem))
        if (row.layout or layout) == "column"
        else row.calls
        for row in rows
    )
    return Workload(path, costliest_first(calls), tuple(filter(None, [*notes, note])))


@contextlib.contextmanager
def _at(path: Path, line: int) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise TuituneError(f"{path}, line {line}: {error}") from None


def _roles(names: Sequence[str], rows: Sequence[Sequence[str]]) -> dict[int, Role]:
    """By the column's index."""
    texts: list[set[str]] = [set() for _ in names]
    for row in rows:
        for column, text in zip(texts, row, strict=False):
            column.add(text)
    roles = {}
    for index, name in enumerate(names):
        filled = {text for text in texts[index] if not words.is_blank(text)}
        if role := role_of("routine" if name == "function" and "routine" not in names else name, filled):
            roles[index] = role
    return roles


def _entry(header: TableHeader, roles: Mapping[int, Role], texts: Sequence[str]) -> Entry:
    cells = []
    for index, role in roles.items():
        name, text = header.names[index], texts[index] if index < len(texts) else ""
        if (choice := CHOICES.get(plain_name(name))) and (
            truth := words.TRUTHS.get(words.word(text))
        ) is not None:
            text = choice[1 if truth else 2]
        cells.append(Cell(role, name or f"column {index + 1}", text))
    return Entry(cells, header.delimiter)


def _row(line: int, entry: Entry) -> _Row:
    problem = entry.problem()
    times = next((entry.number(cell, MOST_CALLS) for cell in entry[Role.CALLS]), 1)
    leading: list[int | None] = [None] * len(_LEADING)
    for index, role in enumerate(_LEADING):
        with contextlib.suppress(ValueError):  # they are only evidence
            leading[index] = next((entry.number(cell, MOST_CALLS) for cell in entry[role]), None)
    return _Row(Calls(problem, times, line), entry.layout(), leading)


def _unstated_layout(rows: Sequence[_Row], is_foreign: bool) -> tuple[str, str]:
    """For the rows that name none; and what to tell the user."""
    by_row, by_column = (
        sum(padding(row.calls.problem, layout, row.leading) for row in rows) for layout in ("row", "column")
    )
    advice = "a column called layout, with row or column in it"
    if not is_foreign:
        doubt = f"read as row-major, though its leading dimensions say otherwise; if it is not, add {advice}"
        return "row", doubt * (by_column < by_row)
    if by_row == by_column == math.inf:
        raise ValueError(f"the leading dimensions fit neither layout in every row; add {advice}")
    if by_column < by_row:
        return "column", "read as column-major, by its leading dimensions; its calls are shown row-major"
    is_open = rows and by_row == by_column
    return "row", f"read as row-major; if it is not, add {advice}" if is_open else ""


def _cells_by_line(path: Path, text: str, header: TableHeader) -> Iterator[tuple[int, list[str]]]:
    lines, delimiter = islice(io.StringIO(text, newline=None), header.line, None), header.delimiter
    # Strict, or a quote that is never closed would swallow the rows below it in silence.
    trimmed = (re.sub(rf'" +(?=[{delimiter}\n]|$)', '"', line) for line in lines)
    reader = csv.reader(trimmed, delimiter=delimiter, skipinitialspace=True, strict=True)
    end = header.line
    try:
        for raw in reader:
            line, end = end + 1, header.line + reader.line_num
            cells = list(map(words.clean, raw))
            if not any(cells) or re.match(_COMMENT, cells[0]) or _names(cells) == header.names:
                continue
            if any(cells[len(header.names) :]):
                raise TuituneError(
                    f"{path}, line {line}: it has more cells than the header; "
                    f"remove the extra {delimiter!r}, or quote the cell that holds it"
                )
            yield line, cells
    except csv.Error as error:
        raise TuituneError(f"{path}, line {end + 1}: {error}; check its quotes") from None


def _names(cells: list[str]) -> list[str]:
    return [words.clean(cell).strip('"').lower() for cell in cells]
