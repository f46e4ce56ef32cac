"""TUITUNE_LOG says which variant each call gets, and TUITUNE_RECORD counts the calls in a shapes file."""

import os
import sys
import threading
from collections.abc import Callable
from functools import partial
from pathlib import Path

from tuitune.display import formatting
from tuitune.engine.errors import printable
from tuitune.engine.libraries.lookup import Choice, Lookup
from tuitune.engine.planning.shapes.columns import row_start
from tuitune.kernels.model.problem import Problem
from tuitune.library.recording import Recording

_lock = threading.Lock()
_logged: set[tuple[Path, Problem]] = set()
_recordings: dict[str, Recording] = {}


def is_logging() -> bool:
    return os.environ.get("TUITUNE_LOG", "").lower() not in ("", "0", "false", "no", "off")


def log(text: str) -> None:
    sys.stderr.write(f"tuitune: {printable(text)}\n")


def log_choice(problem: Problem, choice: Choice, lookup: Lookup) -> None:
    if not is_logging() or (lookup.path, problem) in _logged:
        return
    _logged.add((lookup.path, problem))
    why = choice.reason if choice.winner else f"default: {choice.reason}"
    facts = [f"{problem}: {why}", f"variant {choice.variant}"]
    if winner := choice.winner:
        facts += [
            f"case {winner.case.key}, {formatting.against_default(winner.gain)}",
            f"file {lookup.path}",
        ]
    log("; ".join(facts))


def recorder(problem: Problem, calls: int = 1) -> Callable[[], None] | None:
    """What counts so many calls of the problem; None unless calls are being recorded."""
    if not (name := os.environ.get("TUITUNE_RECORD")):
        return None
    with _lock:
        if name not in _recordings:
            _recordings[name] = Recording(name)
        return partial(_recordings[name].count, row_start(problem).encode(), calls, problem.batch)


def forget() -> None:
    with _lock:
        _logged.clear()
        for recording in _recordings.values():
            recording.close()
        _recordings.clear()
