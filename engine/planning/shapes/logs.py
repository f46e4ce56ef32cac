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
from tuitune.engine.planning.shapes.entry import Cell, Entry, Skip, Unsupported
from tuitune.engine.planning.shapes.layouts import as_row_major
from tuitune.engine.planning.shapes.log_formats import (
    FORMATS,
    ROCBLAS_BENCH,
    Arguments,
    LogFormat,
    routine_named,
)
from tuitune.engine.planning.shapes.rocblas_csv import ResultRows
from tuitune.engine.planning.shapes.tally import MOST_CALLS, MOST_ROWS, costliest_first
from tuitune.kernels.model.problem import Problem

MOST_DISTINCT = 100_000

_MOST_LINE, _MOST_EXAMPLES, _CACHED = 4096, 4, 2**15


class _Skipped(NamedTuple):
    why: Skip
    example: str = ""


_Outcome = tuple[Problem | _Skipped, int]  # and how many calls the line stands for


def read_log(path: Path, lines: Iterable[str], rows: ResultRows) -> Workload | None:
    """None if no line is a call."""
    counts: dict[str, Counter[Problem | _Skipped]] = defaultdict(Counter)  # by format
    first_lines: dict[Problem | _Skipped, int] = {}
    for number, name, (call, times) in _calls(lines, rows):
        counts[name][call] += times
        if first_lines.setdefault(call, number) == number and len(first_lines) > MOST_DISTINCT:
            raise TuituneError(
                f"{path}, line {number}: the limit is {MOST_DISTINCT:,} different calls; give a part of it"
            )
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
    notes = [f"read as {' and '.join(counts)}; column-major calls are shown row-major", *rows.notes]
    if skipped:
        notes.append(f"skipped calls: {skipped}")
    if len(calls) > MOST_ROWS:
        notes.append(f"skipped all but the {MOST_ROWS:,} most costly of its {len(calls):,} different calls")
    return Workload(path, calls[:MOST_ROWS], tuple(notes), is_log=True)


def _calls(lines: Iterable[str], rows: ResultRows) -> Iterator[tuple[int, str, _Outcome]]:
    """With its line and its format's name. A log repeats itself, so little is parsed twice."""
    outcome = lru_cache(_CACHED)(_outcome)

    @lru_cache(_CACHED)
    def parsed(index: int, groups: tuple[str, ...]) -> tuple[LogFormat, Arguments, _Outcome]:
        arguments = FORMATS[index].arguments(*groups)
        return FORMATS[index], arguments, outcome(arguments)

    searches = [(index, re.compile(one.pattern).search) for index, one in enumerate(FORMATS)]
    for number, line in _whole_lines(lines):
        for index, search in searches:
            if match := search(line):
                log_format, arguments, (call, times) = parsed(index, match.groups())
                if repeats := _repeats(line[: match.start()]) if match.start() else 1:
                    yield number, log_format.name, (call, times * repeats)
                if log_format is ROCBLAS_BENCH:
                    rows.command = arguments
                break
        else:
            try:
                if row := rows.arguments(line):
                    yield number, rows.name, outcome(row, rows.delimiter)
            except ValueError as error:
                yield number, rows.name, (_skipped(error), 1)


def _whole_lines(lines: Iterable[str]) -> Iterator[tuple[int, str]]:
    """A command may go on after a backslash, and a call may follow a long line of the program's own."""
    start = ""
    for number, line in enumerate(lines, 1):
        line = (start + line)[-_MOST_LINE:]
        if not (start := line[:-1] if line[-1:] == "\\" and ("-bench" in line) else ""):
            yield number, line


@lru_cache(2**10)
def _repeats(before: str) -> int:
    """From what stands before a call: the count of `uniq -c`, or 0 in a comment."""
    if counted := re.fullmatch(r"\s*([1-9][0-9]{0,14})\s+\S*", before):
        return int(counted[1])
    return 0 if re.match(r"\s*#", before) else 1


def _outcome(arguments: Arguments, delimiter: str = ",") -> _Outcome:
    routine = routine_named(dict(arguments).get(Role.ROUTINE, ""))
    idle = set("mnk") - set(routine.dimensions if routine else "")  # as a script may give them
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
