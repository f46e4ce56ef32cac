"""TUITUNE_LOG says which variant each call gets, and TUITUNE_RECORD counts the calls in a shapes file."""

import fcntl
import os
import re
import sys
import threading
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

from tuitune.display import formatting
from tuitune.engine.errors import printable
from tuitune.engine.libraries.lookup import Choice, Lookup
from tuitune.engine.planning.shapes import COLUMNS, row_start
from tuitune.kernels.model.problem import Problem

_HEADER = ",".join(COLUMNS).encode()
_COUNT = re.compile(rb"[0-9]{1,18}(?=\n)")

_lock = threading.Lock()
_logged: set[tuple[Path, Problem]] = set()
_recordings: dict[str, "_Recording"] = {}


def log_choice(problem: Problem, choice: Choice, lookup: Lookup) -> None:
    is_off = os.environ.get("TUITUNE_LOG", "").lower() in ("", "0", "false", "no", "off")
    if is_off or (lookup.path, problem) in _logged:
        return
    _logged.add((lookup.path, problem))
    why = choice.reason if choice.winner else f"default: {choice.reason}"
    facts = [f"{problem}: {why}", f"variant {choice.variant}"]
    if winner := choice.winner:
        facts += [
            f"case {winner.case.key}, {formatting.gain(winner.gain)} the default",
            f"file {lookup.path}",
        ]
    sys.stderr.write(f"tuitune: {printable('; '.join(facts))}\n")


def recorder(problem: Problem) -> Callable[[], None] | None:
    """What counts one call of the problem; None unless calls are being recorded."""
    if not (name := os.environ.get("TUITUNE_RECORD")):
        return None
    with _lock:
        if name not in _recordings:
            _recordings[name] = _Recording(name)
        return partial(_recordings[name].count, f"\n{row_start(problem)}".encode())


def forget() -> None:
    with _lock:
        _logged.clear()
        for recording in _recordings.values():
            recording.close()
        _recordings.clear()


class _Recording:
    """Each call raises its count in the file itself, under a lock that all processes share.

    Nothing waits for the exit, since the workers of a pool and killed jobs run no exit handlers.
    """

    def __init__(self, name: str) -> None:
        self._name = name
        self._descriptor: int | None = None
        self._offsets: dict[bytes, int] = {}  # where each row was last seen; other processes move rows
        try:
            self._descriptor = os.open(os.path.expanduser(name), os.O_RDWR | os.O_CREAT, 0o666)  # noqa: PTH111
        except OSError as error:
            self._give_up(error.strerror)

    def count(self, row: bytes) -> None:
        with _lock:
            if (descriptor := self._descriptor) is None:
                return
            try:
                fcntl.lockf(descriptor, fcntl.LOCK_EX)
                try:
                    if not self._raise_in_place(descriptor, row):
                        self._rewrite(descriptor, row)
                finally:
                    fcntl.lockf(descriptor, fcntl.LOCK_UN)
            except OSError as error:
                self._give_up(error.strerror or str(error))

    def close(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
        self._descriptor = None

    def _raise_in_place(self, descriptor: int, row: bytes) -> bool:
        """False if the row has moved, or if its count needs another digit."""
        offset = self._offsets.get(row, 0)
        found = os.pread(descriptor, len(row) + 20, offset)
        if not found.startswith(row) or not (count := _COUNT.match(found, len(row))):
            return False
        raised = b"%d" % (int(count[0]) + 1)
        return len(raised) == len(count[0]) and bool(os.pwrite(descriptor, raised, offset + len(row)))

    def _rewrite(self, descriptor: int, row: bytes) -> None:
        start = os.pread(descriptor, len(_HEADER) + 1, 0)
        if start not in (b"", _HEADER + b"\n"):
            raise OSError("it holds something other than a recording")
        text = os.pread(descriptor, os.fstat(descriptor).st_size, 0)
        offset = text.rfind(row)
        if offset >= 0 and (count := _COUNT.match(text, offset + len(row))):
            position, tail = count.start(), b"%d" % (int(count[0]) + 1) + text[count.end() :]
        else:
            before = (text or _HEADER).removesuffix(b"\n")
            offset, position, tail = len(before), len(text), (before + row + b"1\n")[len(text) :]
        # The file grows first, so that a full disk leaves it as it was.
        os.pwrite(descriptor, b"\n", position + len(tail) - 1)
        os.pwrite(descriptor, tail, position)
        self._offsets[row] = offset

    def _give_up(self, cause: str | None) -> None:
        self.close()
        advice = "name another file in TUITUNE_RECORD"
        warnings.warn(f"tuitune: calls are not recorded in {self._name}: {cause}; {advice}", stacklevel=2)
