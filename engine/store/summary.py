"""The small file beside a log that programs read in its place. It is only ever a summary."""

import contextlib
import shutil
from collections.abc import Iterator
from pathlib import Path

from tuitune.engine.store import logfile
from tuitune.engine.store.database import CaseState, Database, Recover
from tuitune.engine.store.logfile import NotADatabase, UnreadableDatabase
from tuitune.engine.store.records import Checkpoint, Header, Record


def summary_path(log: Path) -> Path:
    return log.with_suffix(".winners")


def write_summary(database: Database) -> None:
    """Replaces the file atomically. If that fails, readers just have more of the log to read."""
    if not database.device:
        return
    draft = database.path.with_suffix(".winners-new")
    try:
        with logfile.open_log(database.path) as log:
            checkpoint = Checkpoint(
                length=database.length,
                tail_checksum=logfile.tail_checksum(log, database.length),
                binaries=database.binaries,
            )
        cases = (record for state in database.cases.values() for record in _summary(state))
        records: list[Record] = [Header(device=database.device), *cases, checkpoint]
        draft.write_bytes(logfile.SIGNATURE + b"".join(map(logfile.frame, records)))
        with contextlib.suppress(OSError):  # for whoever may read the log, whatever our umask
            shutil.copymode(database.path, draft)
        draft.replace(summary_path(database.path))
    except (OSError, UnreadableDatabase):
        with contextlib.suppress(OSError):
            draft.unlink()


def read_summary(log: Path, recover: Recover = lambda key: None) -> tuple[Database, list[str]]:
    """A database of which only the device, the binaries and each case's summary can be relied on, and
    what is wrong with its files. Raises UnreadableDatabase for a log that cannot be read at all."""
    faults = []
    with logfile.open_log(log) as file:
        database, last, is_damaged = _read_to_checkpoint(summary_path(log), recover)
        if not last:
            faults += [f"{database.path} is damaged"] * is_damaged
            database = Database(log, recover)
        elif last.tail_checksum != logfile.tail_checksum(file, last.length):
            database = Database(log, recover)
            # Either another log has taken this one's place, which is fine, or it has been harmed.
            for _ in database.catch_up():
                pass
            if not database.ended and not logfile.is_locked(log):
                faults.append(f"{log} is cut short or damaged")
        else:
            database.path = database.file = log
            database.length, database.binaries = last.length, last.binaries
    for _ in database.catch_up():
        pass
    if database.damage or (not database.device and log.stat().st_size):
        faults.append(f"{log} is damaged")
    return database, faults


def _read_to_checkpoint(path: Path, recover: Recover) -> tuple[Database, Checkpoint | None, bool]:
    """A summary, its checkpoint if it is whole, and whether it is damaged."""
    database = Database(path, recover)
    try:
        *_, last = None, *database.catch_up()
    except UnreadableDatabase as error:  # one that is missing, or not ours to read, only costs time
        return database, None, isinstance(error, NotADatabase)
    if isinstance(last, Checkpoint) and not database.damage:
        return database, last, False
    return database, None, True


def _summary(state: CaseState) -> Iterator[Record]:
    """The winner, and whatever explains why a call gets the default."""
    yield from state.demoted.values()
    if state.winner:
        yield state.winner
    else:
        yield from state.standing_offers()[:1]
        yield from filter(None, [state.closed])
