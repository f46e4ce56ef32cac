"""How a run ended, where it could not say so in its database: the file was lost, or its disk is full.

They lie beside the socket until the database's next owner on this host takes over.
"""

import contextlib
import os
import time
from pathlib import Path
from typing import NamedTuple

from tuitune.engine import codec, framing
from tuitune.engine.errors import TuituneError
from tuitune.engine.host.sockets import socket_folder, socket_path
from tuitune.engine.host.temporary import FORGOTTEN_SECONDS
from tuitune.engine.store.records import Ended

_SUFFIX = ".ended"


class _LastWords(NamedTuple):
    folder: bytes
    ended: Ended


def leave(database: Path, ended: Ended) -> None:
    with contextlib.suppress(OSError, TuituneError):
        _path(database).write_bytes(framing.message(_LastWords(os.fsencode(database.parent), ended)))


def clear(database: Path) -> None:
    """Those of this database, and any that are long forgotten."""
    with contextlib.suppress(OSError, TuituneError):
        _path(database).unlink(missing_ok=True)
        for path in socket_folder().glob(f"*{_SUFFIX}"):
            if path.stat().st_mtime < time.time() - FORGOTTEN_SECONDS:
                path.unlink()


def of_database(database: Path) -> Ended | None:
    with contextlib.suppress(TuituneError):
        if words := _read(_path(database)):
            return words.ended
    return None


def in_folder(folder: Path) -> list[Ended]:
    """Also of databases that are no longer there."""
    with contextlib.suppress(TuituneError):
        found = filter(None, map(_read, sorted(socket_folder().glob(f"*{_SUFFIX}"))))
        wanted = os.path.realpath(folder)
        return [one.ended for one in found if os.path.realpath(os.fsdecode(one.folder)) == wanted]
    return []


def _path(database: Path) -> Path:
    return socket_path(database).with_suffix(_SUFFIX)


def _read(path: Path) -> _LastWords | None:
    with contextlib.suppress(OSError, EOFError, codec.Malformed), path.open("rb") as file:
        return framing.Reader(_LastWords).read(file)
    return None
