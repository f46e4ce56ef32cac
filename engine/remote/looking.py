"""The question that a viewer asks a host again and again: what is there, and what have its files gained?"""

import os
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

from tuitune.engine.errors import TuituneError
from tuitune.engine.service.line import Line, Presence
from tuitune.engine.store import logfile
from tuitune.engine.store.folder import databases_in

LEAST_ROOM, MOST_ROOM = 2**14, 2**21  # for the databases' bytes in one reply
_LONGEST_LOOK = 1.0  # seconds; a command may have to wait behind it


class Position(NamedTuple):
    """How much of a database the viewer has."""

    path: bytes
    length: int = 0
    tail_checksum: int = 0


class Change(NamedTuple):
    presence: Presence
    starts_anew: bool = False  # the file does not begin with what the viewer has
    data: bytes = b""
    has_more: bool = False
    error: str = ""


class Sight(NamedTuple):
    databases: tuple[bytes, ...] = ()
    changes: tuple[Change, ...] = ()  # one for each position
    error: str = ""  # why the folder cannot be read


class Look(NamedTuple):
    positions: tuple[Position, ...] = ()
    room: int = LEAST_ROOM

    def answer(self, folder: Path) -> Iterator[Sight]:
        changes, room = {}, self.room
        # Those with least to catch up first, so that a large file does not keep a live run waiting.
        for position in sorted(self.positions, key=_backlog):
            changes[position] = _change(position, room)
            room -= len(changes[position].data)
        sight = Sight(changes=tuple(changes[position] for position in self.positions))
        try:
            sight = sight._replace(databases=tuple(map(os.fsencode, databases_in(folder))))
        except TuituneError as error:
            sight = sight._replace(error=str(error))
        yield sight


def next_room(room: int, seconds: float) -> int:
    """After a full reply that took so long. A fast link gets large ones, and a slow one stays responsive."""
    return min(2 * room, MOST_ROOM) if seconds < _LONGEST_LOOK else max(room // 2, LEAST_ROOM)


_line_to = cache(Line)  # a process serves one viewer


def _backlog(position: Position) -> int:
    try:
        return Path(os.fsdecode(position.path)).stat().st_size - position.length
    except OSError:
        return 0


def _change(position: Position, room: int) -> Change:
    path = Path(os.fsdecode(position.path))
    presence = _line_to(path).presence()
    if not os.path.lexists(path):
        return Change(presence, starts_anew=bool(position.length))
    try:
        with logfile.open_log(path) as file:
            size, live = os.fstat(file.fileno()).st_size, presence.heard
            goes_on = size >= position.length
            goes_on &= logfile.tail_checksum(file, position.length) == position.tail_checksum
            start = file.seek(position.length if goes_on else 0)
            left = max(0, (min(size, live.length) if live and live.is_run else size) - start)
            return Change(presence, not goes_on, file.read(min(left, room)), has_more=left > room)
    except TuituneError as error:
        return Change(presence, error=str(error))
