"""An export as CSV. No text in it is a formula to a spreadsheet, and all of it reads back the same."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any

# Where a cell may begin: in much of the world, spreadsheets split a CSV file at semicolons.
_CELL = r"(?:\A|(?<=[;\t\r\n]))"
# Apostrophes that a formula has already get one more, so that taking one off is always right.
_FORMULA = r"""(?=['"\s]{0,200}[-=+@\uff0d\uff1d\uff0b\uff20])"""
_UNMARKED, _MARKED = re.compile(_CELL + _FORMULA), re.compile(f"{_CELL}'{_FORMULA}")


def table(rows: Iterable[Sequence[object]]) -> bytes:
    text = io.StringIO()
    marked = ([_as_text(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)
    csv.writer(text, lineterminator="\n").writerows(marked)
    return text.getvalue().encode()


def rows(data: bytes) -> Iterator[dict[str, str]]:
    lines = io.TextIOWrapper(io.BytesIO(data), "utf-8-sig", errors="replace", newline="")
    for row in csv.DictReader(lines, restval=""):
        yield {name: _MARKED.sub("", cell) if "'" in cell else cell for name, cell in row.items() if name}


@lru_cache(maxsize=2**12)
def value_of(cell: str) -> Any:
    """The number or truth value that the cell spells, or else its text."""
    try:
        return cell if cell.lstrip().startswith(("[", "{")) else json.loads(cell.lower() or "null")
    except ValueError:
        return cell


@lru_cache(maxsize=2**12)
def _as_text(cell: str) -> str:
    return _UNMARKED.sub("'", cell)
