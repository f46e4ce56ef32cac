"""A database that something else writes to, or that may not be read."""

import contextlib
import errno
import fcntl
import os
import time

import pytest

from tests.engine.made_up import GPU, case, tuned, write, writer_in
from tuitune.engine.errors import StorageError, TuituneError
from tuitune.engine.sharing.clblas_kdb import read_kdb
from tuitune.engine.store import logfile
from tuitune.engine.store.appender import LostDatabase
from tuitune.engine.store.database import Database
from tuitune.engine.store.records import Header, Note
from tuitune.engine.store.summary import read_summary, summary_path


def log_of(*texts):
    return logfile.SIGNATURE + b"".join(map(logfile.frame, [Header(GPU), *(Note(1.0, t) for t in texts)]))


def notes_in(path):
    return [event.text for _, event in Database.read(path).events]


@pytest.fixture
def local_locks(monkeypatch):
    """As another node finds them on Lustre with localflock."""
    monkeypatch.setattr(fcntl, "flock", lambda *_: None)


@pytest.mark.parametrize("copy", [b"", log_of(), log_of("them"), log_of("them", "more"), b"A thesis" * 99])
def test_a_file_copied_over_a_live_database_is_left_as_it_is(db, copy):
    with writer_in(db) as writer:
        writer.write(Note(1.0, "ours"))
        writer.database.path.write_bytes(copy)
        for _ in range(2):
            with pytest.raises(LostDatabase, match="changed by something else"):
                writer.note("next")
    assert writer.database.path.read_bytes() == copy
    assert list(db.iterdir()) == [writer.database.path], "our summary would pass for the copy's"


def test_a_copy_that_differs_only_far_from_its_end_is_noticed_and_an_equal_one_is_not(db):
    with writer_in(db) as writer:
        path, long = writer.database.path, "x" * 2**17
        writer.write(Note(1.0, "ours"))
        path.write_bytes(log_of("ours"))
        os.utime(path, (0, 0))
        writer.write(Note(1.0, long))
        time.sleep(0.02)  # a tick of the file's clock
        path.write_bytes(log_of("them", long))
        with pytest.raises(LostDatabase):
            writer.note("next")
    assert notes_in(path) == ["them", long]


def test_of_two_nodes_that_both_get_the_lock_the_overtaken_one_stops(db, local_locks):
    with writer_in(db) as first:
        first.note("a")
        with writer_in(db) as second:
            second.note("b")
            with pytest.raises(LostDatabase, match="another node"):
                first.note("c")
            second.note("d")
    assert notes_in(first.database.path) == ["a", "b", "d"]


def test_a_record_that_another_node_was_still_writing_is_not_taken_for_torn(db):
    path = write(db).path
    path.write_bytes(log_of("theirs")[:-5])
    with writer_in(db) as writer:
        with path.open("ab") as other:
            other.write(log_of("theirs")[-5:])
        with pytest.raises(LostDatabase):
            writer.note("ours")
    assert notes_in(path) == ["theirs"]


@pytest.mark.parametrize("disk_is_full", [False, True])
def test_what_another_node_appends_in_the_middle_of_a_write_stays(db, monkeypatch, disk_is_full):
    def interrupted_sync(descriptor):
        with writer.database.path.open("ab") as other:
            other.write(logfile.frame(Note(1.0, "theirs")))
        if disk_is_full:
            raise OSError(errno.ENOSPC, "full")

    with writer_in(db) as writer:
        monkeypatch.setattr(os, "fsync", interrupted_sync)
        with pytest.raises(StorageError if disk_is_full else LostDatabase):
            writer.note("ours")
        with pytest.raises(LostDatabase):
            writer.note("next")
    assert notes_in(writer.database.path) == ["ours", "theirs"]


@pytest.mark.parametrize("error", [errno.EACCES, errno.EIO])
def test_a_summary_that_cannot_be_read_is_passed_over_and_not_called_damaged(db, monkeypatch, error):
    path = write(db, *tuned(case())).path
    real_open = type(path).open

    def refusing_open(self, *arguments, **keywords):
        if self == summary_path(path):
            raise OSError(error, os.strerror(error))
        return real_open(self, *arguments, **keywords)

    monkeypatch.setattr(type(path), "open", refusing_open)
    database, faults = read_summary(path)
    assert (faults, bool(database.cases[case().key].winner)) == ([], True)


def test_a_winner_that_is_newer_than_the_summary_is_read_from_the_log(db):
    path, later = write(db, *tuned(case())).path, case("sgemv T 64x64")
    with path.open("ab") as log:
        log.writelines(map(logfile.frame, tuned(later)))
    database, faults = read_summary(path)
    assert not faults and not database.cases[case().key].trials and database.cases[later.key].winner


def test_whoever_may_read_the_log_may_read_its_summary(db):
    path = write(db).path
    path.chmod(0o644)
    with contextlib.ExitStack() as stack:
        stack.callback(os.umask, os.umask(0o077))
        write(db, *tuned(case()))
    assert summary_path(path).stat().st_mode & 0o777 == 0o644


def test_a_folder_that_is_named_like_a_kdb_file_is_not_called_damaged(tmp_path):
    (tmp_path / "Tahiti.kdb").mkdir()
    with pytest.raises(TuituneError, match=r"^cannot read .* not a plain file"):
        read_kdb(tmp_path / "Tahiti.kdb")
