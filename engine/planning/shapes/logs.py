"""Counts the calls in a log of any length. What cannot be tuned is skipped, and the user is told."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from tuitune.engine.errors import TuituneError, printable
from tuitune.engine.libraries.blas.scope import Calls, Workload
from tuitune.engine.planning.shapes.columns import Role
from tuitune.engine.planning.shapes.entry import Cell, Entry, Skip, Unsupported, routine_named
from tuitune.engine.planning.shapes.layouts import as_row_major
from tuitune.engine.planning.shapes.log_formats import (
    FORMATS,
    ROCBLAS_BENCH,
    Arguments,
    LogFormat,
)
from tuitune.engine.planning.shapes.rocblas_csv import ResultRows
from tuitune.engine.planning.shapes.tally import MOST_CALLS, MOST_ROWS, costliest_first
from tuitune.kernels.model.problem import Problem

MOST_DISTINCT = 100_000

_MOST_LINE, _MOST_EXAMPLES, _CACHED = 4096, 4, 2**15


class _Skipped(NamedTuple):
    why: Skip
    example: str = ""


class _Logged(NamedTuple):
    """What equal lines have in common."""

    log_format: str
    arguments: Arguments | _Skipped
    delimiter: str = ","


def read_log(path: Path, lines: Iterable[str], rows: ResultRows) -> Workload | None:
    """None if no line is a call."""
    counts: dict[str, Counter[Problem | _Skipped]] = defaultdict(Counter)  # by format
    first_lines: dict[Problem | _Skipped, int] = {}
    for logged, (number, repeats) in _distinct(path, _calls(lines, rows)).items():
        call, times = _outcome(logged.arguments, logged.delimiter)
        counts[logged.log_format][call] += times * repeats
        first_lines.setdefault(call, number)
    if not counts:
        return None
    # rocBLAS can log each call in several formats at once, so their counts are not added.
    calls = costliest_first(
        Calls(call, max(its[call] for its in counts.values()), line)
        for call, line in first_lines.items()
        if isinstance(call, Problem)
    )
    skipped = ", ".join(_skipped_in_words(counts.values(), first_lines))
    if not calls:
        raise TuituneError(f"{path} has no call that can be tuned; its calls are: {skipped}")
    notes = [
        f"read as {' and '.join(counts)}; column-major calls are shown row-major",
        *filter(None, [rows.note]),
    ]
    if skipped:
        notes.append(f"skipped calls: {skipped}")
    if len(calls) > MOST_ROWS:
        notes.append(f"skipped all but the {MOST_ROWS:,} most costly of its {len(calls):,} different calls")
    return Workload(path, calls[:MOST_ROWS], tuple(notes), is_log=True)


def _distinct(path: Path, calls: Iterable[tuple[int, _Logged, int]]) -> dict[_Logged, list[int]]:
    """Each with its first line and its repeats. Nothing is interpreted yet, so that a refusal is quick."""
    found: dict[_Logged, list[int]] = {}
    for number, logged, repeats in calls:
        found.setdefault(logged, [number, 0])[1] += repeats
        if len(found) > MOST_DISTINCT:
            raise TuituneError(
                f"{path}, line {number}: the limit is {MOST_DISTINCT:,} different calls; give a part of it"
            )
    return found


def _calls(lines: Iterable[str], rows: ResultRows) -> Iterator[tuple[int, _Logged, int]]:
    """Each with its line and its repeats."""

    @lru_cache(_CACHED)  # a log repeats itself
    def parsed(log_format: LogFormat, groups: tuple[str, ...]) -> tuple[Arguments, _Logged]:
        arguments = log_format.arguments(*groups)
        return arguments, _Logged(log_format.name, arguments)

    searches = [(log_format, re.compile(log_format.pattern).search) for log_format in FORMATS]
    for number, line in _whole_lines(lines):
        for log_format, search in searches:
            if match := search(line):
                arguments, logged = parsed(log_format, match.groups())
                if repeats := _repeats(line[: match.start()]) if match.start() else 1:
                    yield number, logged, repeats
                if log_format is ROCBLAS_BENCH:
                    rows.command = arguments
                break
        else:
            try:
                if row := rows.arguments(line):
                    yield number, _Logged(rows.name, row, rows.delimiter), 1
            except ValueError as error:
                yield number, _Logged(rows.name, _skipped(error)), 1


def _whole_lines(lines: Iterable[str]) -> Iterator[tuple[int, str]]:
    """Without colours. A command may go on after a backslash, and a call may end a very long line."""
    start = ""
    for number, line in enumerate(lines, 1):
        line = (start + (printable(line) if "\x1b" in line else line))[-_MOST_LINE:]
        if not (start := line[:-1] if line[-1:] == "\\" and ("-bench" in line) else ""):
            yield number, line


@lru_cache(2**10)
def _repeats(before: str) -> int:
    """From what stands before a call: the count of `uniq -c`, or 0 in a comment."""
    if counted := re.fullmatch(r"\s*([1-9][0-9]{0,14})\s+\S*", before):
        return int(counted[1])
    return 0 if re.match(r"\s*#", before) else 1


def _outcome(arguments: Arguments | _Skipped, delimiter: str) -> tuple[Problem | _Skipped, int]:
    """And how many calls one such line stands for."""
    if isinstance(arguments, _Skipped):
        return arguments, 1
    named = routine_named(dict(arguments).get(Role.ROUTINE, ""))
    idle = set("mnk") - set(named[0].dimensions if named else "")  # as a script may give them
    entry = Entry((Cell(role, role, text) for role, text in arguments if role not in idle), delimiter)
    times = 1
    try:
        times = next((entry.number(cell, MOST_CALLS) for cell in entry[Role.CALLS] + entry[Role.COUNT]), 1)
        problem = entry.problem()
        return problem if entry.layout() == "row" else as_row_major(problem), times
    except ValueError as error:
        return _skipped(error), times


def _skipped(error: ValueError) -> _Skipped:
    return _Skipped(error.why, error.example) if isinstance(error, Unsupported) else _Skipped(Skip.UNREADABLE)


def _skipped_in_words(
    counts: Iterable[Counter[Problem | _Skipped]], first_lines: dict[Problem | _Skipped, int]
) -> Iterator[str]:
    skips = [[(call, times) for call, times in its.items() if isinstance(call, _Skipped)] for its in counts]
    for why in Skip:
        by_format = (
            Counter({call.example: times for call, times in its if call.why is why}) for its in skips
        )
        if examples := max(by_format, key=Counter.total):
            names = [name for name, _ in examples.most_common() if name]
            if why is Skip.UNREADABLE:
                names = [f"the first on line {first_lines[_Skipped(why)]}"]
            shown = printable(", ".join(names[:_MOST_EXAMPLES])) + " and more" * (len(names) > _MOST_EXAMPLES)
            yield f"{examples.total():,} {why.value}" + f" ({shown})" * bool(shown)
