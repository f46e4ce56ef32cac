"""The shapes file: a table of calls, as TUITUNE_RECORD, a person or a spreadsheet writes it."""

import csv
import io
import math
import re
import unicodedata
from collections.abc import Iterator, Mapping
from decimal import Decimal
from itertools import islice
from pathlib import Path

import charset_normalizer

from tuitune.engine.errors import TuituneError, cannot_read
from tuitune.engine.libraries.blas.scope import Calls, Workload
from tuitune.kernels.model.precision import PRECISIONS
from tuitune.kernels.model.problem import MAX_SIZE, Problem
from tuitune.kernels.model.routines import ROUTINES, Routine, Shape

COLUMNS = ("routine", "precision", "m", "n", "k", "form", "calls")
MOST_ROWS = 10_000

_MOST_BYTES = 2**24
# All that matters is ASCII, or a space between digits, so one legacy code page stands for all.
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "latin_1"]
_MOST_TITLE_LINES = 100
_MOST_CALLS = 10**15
_BLANKS = ("", "-", "\N{EN DASH}", "\N{EM DASH}", "na", "n/a", "nan", "none", "null")
_COMMENT = re.compile(r"#(?!\d+$|N/A$|[A-Z/0]+[!?]$)")  # not a row's number, nor a spreadsheet's error
_GROUPED = re.compile(
    r"(?P<digits>[1-9]\d{0,2}(?P<mark>[ '\u2019_.,])\d{3}((?P=mark)\d{3})*)((?!(?P=mark))[.,]0+)?"
)
_PRECISION_NAMES = {
    "s": "s float single real float32 fp32 f32",
    "d": "d double float64 fp64 f64",
    "c": "c complex singlecomplex floatcomplex complexfloat complex64",
    "z": "z doublecomplex complexdouble complex128",
}
_LETTERS = {name: letter for letter, names in _PRECISION_NAMES.items() for name in names.split()}


def read_shapes(path: Path) -> Workload:
    found: dict[Problem, Calls] = {}
    rows = list(islice(_rows(path), MOST_ROWS + 1))
    if len(rows) > MOST_ROWS:
        raise TuituneError(
            f"{path}, line {rows[-1].line}: the limit is {MOST_ROWS:,} rows; keep those that cost the most"
        )
    if not rows:
        raise TuituneError(f"{path} has no row below its header; add one for each call to tune")
    for row in rows:
        try:
            problem, times = row.problem(), row.number("calls", _MOST_CALLS) if row["calls"] else 1
        except ValueError as error:
            raise TuituneError(f"{path}, line {row.line}: {error}") from None
        earlier = found.get(problem, Calls(problem, 0, row.line))
        found[problem] = earlier._replace(times=min(earlier.times + times, _MOST_CALLS))
    return Workload(path, tuple(sorted(found.values(), key=lambda calls: (-calls.cost, calls.problem))))


def row_start(problem: Problem) -> str:
    """The problem's row, up to its count of calls."""
    sizes = dict(zip(ROUTINES[problem.routine].dimensions, map(str, problem.shape), strict=True))
    return ",".join(
        [problem.routine, problem.precision, *(sizes.get(letter, "") for letter in "mnk"), problem.form, ""]
    )


class _Row:
    """Its methods raise ValueError with the cause and the remedy."""

    def __init__(self, line: int, cells: Mapping[str, str], delimiter: str) -> None:
        self.line, self._cells, self._delimiter = line, cells, delimiter

    def __getitem__(self, column: str) -> str:
        text = self._cells.get(column, "")
        return "" if text.lower() in _BLANKS else text

    def problem(self) -> Problem:
        routine, precision = self._routine_and_precision()
        # A conjugate transpose walks memory as a transpose does.
        form = re.sub(r"[ ,/_-]", "", self["form"].upper()).replace("C", "T") or routine.forms[0]
        if form not in routine.forms:
            raise ValueError(
                f"{routine.name} has no form {self._quote('form')}; choose from {', '.join(routine.forms)}"
            )
        return Problem(routine.name, precision, form, self._shape(routine))

    def number(self, column: str, most: int, least: int = 1) -> int:
        text = self[column]
        # Where commas part the cells, the decimal mark is a point, so a comma can only group digits.
        doubtful = "[.]" if self._delimiter == "," else "[.,]"
        if re.fullmatch(rf"[1-9]\d{{0,2}}{doubtful}\d{{3}}", text):
            raise ValueError(
                f"{column} is {text!r}, where the mark may be for decimals or for thousands; "
                "write plain digits"
            )
        if grouped := _GROUPED.fullmatch(text):
            text = grouped["digits"].replace(grouped["mark"], "")
        if re.fullmatch(r"[+-]?\d{1,30}([.,]\d{0,30})?([eE][+-]?\d{1,2})?", text):
            value = Decimal(text.replace(",", "."))
            if least <= value <= most and value == int(value):
                return int(value)
        raise ValueError(f"{column} is {self._quote(column)}; use a whole number from 1 to {most:,}")

    def _routine_and_precision(self) -> tuple[Routine, str]:
        name, prefix = self["routine"].lower(), ""
        if not name:
            raise ValueError(f"the routine is missing; choose from {', '.join(ROUTINES)}")
        if name not in ROUTINES and name[:1] in PRECISIONS:
            name, prefix = name[1:], name[0]
        if name not in ROUTINES:
            raise ValueError(
                f"there is no routine {self._quote('routine')}; choose from {', '.join(ROUTINES)}"
            )
        if not self["precision"]:
            if not prefix:
                raise ValueError(f"{name} has no precision; give s, d, c or z, or write it as in s{name}")
            return ROUTINES[name], prefix
        letter = _LETTERS.get(re.sub(r"[ _-]|precision", "", self["precision"].lower()))
        if not letter:
            raise ValueError(f"there is no precision {self._quote('precision')}; choose from s, d, c, z")
        if prefix not in ("", letter):
            raise ValueError(f"{prefix}{name} contradicts the precision {self._quote('precision')}; keep one")
        return ROUTINES[name], letter

    def _shape(self, routine: Routine) -> Shape:
        needed = ", ".join(routine.dimensions)
        for letter in routine.dimensions:
            if not self[letter]:
                raise ValueError(f"{letter} is missing; {routine.name} needs {needed}")
        sizes = {letter: self.number(letter, MAX_SIZE) for letter in routine.dimensions}
        for letter in "mnk":
            # A size that the routine lacks may repeat one that it has. Any other means a misunderstanding.
            harmless = (0, 1, sizes["n"]) if letter == "m" else (0, 1, *sizes.values())
            if letter not in sizes and self[letter] and self.number(letter, MAX_SIZE, 0) not in harmless:
                raise ValueError(
                    f"{letter} is {self[letter]}, but {routine.name} has only {needed}; leave {letter} empty"
                )
        return tuple(sizes.values())

    def _quote(self, column: str) -> str:
        return repr(self._cells.get(column, "")[:40])


def _rows(path: Path) -> Iterator[_Row]:
    lines = io.StringIO(_text(path), newline=None)
    header_line, delimiter, header = _find_header(path, lines)
    for name in COLUMNS:
        if header.count(name) > 1:
            raise TuituneError(f"{path}, line {header_line}: two columns are called {name}; remove one")
    # Strict, or a quote that is never closed would swallow the rows below it in silence.
    trimmed = (re.sub(rf'" +(?=[{delimiter}\n]|$)', '"', line) for line in lines)
    reader = csv.reader(trimmed, delimiter=delimiter, skipinitialspace=True, strict=True)
    end = header_line
    try:
        for raw in reader:
            line, end = end + 1, header_line + reader.line_num
            cells = list(map(_clean, raw))
            if not any(cells) or _COMMENT.match(cells[0]) or _names(cells) == header:
                continue
            if any(cells[len(header) :]):
                raise TuituneError(
                    f"{path}, line {line}: it has more cells than the header; "
                    f"remove the extra {delimiter!r}, or quote the cell that holds it"
                )
            yield _Row(line, dict(zip(header, cells, strict=False)), delimiter)
    except csv.Error as error:
        raise TuituneError(f"{path}, line {end + 1}: {error}; check its quotes") from None


def _find_header(path: Path, lines: Iterator[str]) -> tuple[int, str, list[str]]:
    for number, line in enumerate(islice(lines, _MOST_TITLE_LINES), 1):
        for delimiter in ",;\t|":
            names = _names(next(csv.reader([line[:10_000]], delimiter=delimiter), []))
            if "routine" in names and len(set(names) & set(COLUMNS)) > 1:
                return number, delimiter, names
    raise TuituneError(
        f"{path} has no header with a routine column; begin it with the line {','.join(COLUMNS)}"
    )


def _names(cells: list[str]) -> list[str]:
    return [_clean(cell).strip('"').lower() for cell in cells]


def _clean(cell: str) -> str:
    """Without the padding and the invisible characters that come with pasted text."""
    return re.sub("[\u200b-\u200f\ufeff\x1a]", "", unicodedata.normalize("NFKC", cell)).strip()


def _text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(_MOST_BYTES + 1)
    except OSError as error:
        raise TuituneError(cannot_read(path, error)) from None
    if len(data) > _MOST_BYTES:
        raise TuituneError(
            f"{path} is over the limit of {MOST_ROWS:,} rows or {_MOST_BYTES >> 20} MiB; "
            "keep the rows that cost the most"
        )
    if data.startswith((b"PK\3\4", b"\xd0\xcf\x11\xe0")):
        raise TuituneError(f"{path} is a spreadsheet's own file; save it as CSV")
    # A table of digits gives it little to go by, so no reading is ruled out for looking odd.
    readings = charset_normalizer.from_bytes(data, cp_isolation=_ENCODINGS, threshold=math.inf)
    return next((text for text in map(str, readings) if "routine" in text.lower()), "")
