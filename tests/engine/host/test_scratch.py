import fcntl
import os
import socket
import tempfile

import pytest

from tuitune.engine.errors import TuituneError
from tuitune.engine.host.scratch import ensure_room, generation, restore, scratch_folder

DEAD = 2**22 + 1  # above any process id


@pytest.fixture(autouse=True)
def shared_tmpdir(tmp_path, monkeypatch):
    """As on NFS, where another node's lock on a folder does not show."""
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "tmp"))
    monkeypatch.setattr(fcntl, "flock", lambda *_: None)


@pytest.mark.parametrize(
    ("host", "pid", "days", "stays"),
    [
        (socket.gethostname(), os.getpid(), 99, True),
        (socket.gethostname(), DEAD, 0, False),
        ("node17", DEAD, 6, True),
        ("node17", DEAD, 8, False),
    ],
    ids=["live here", "killed here", "another node's", "another node's, long forgotten"],
)
def test_a_start_clears_only_the_folders_that_nobody_uses(monkeypatch, host, pid, days, stays):
    with monkeypatch.context() as other:
        other.setattr(socket, "gethostname", lambda: host)
        other.setattr(os, "getpid", lambda: pid)
        with scratch_folder() as theirs:
            other.undo()
            then = theirs.stat().st_mtime - days * 24 * 3600
            os.utime(theirs, (then, then))
            with scratch_folder():
                assert theirs.exists() == stays


@pytest.mark.parametrize("levels_up", [0, 1, 2], ids=["itself", "its parent", "TMPDIR"])
def test_a_folder_that_has_gone_is_made_again_and_the_loss_shows(tmp_path, levels_up):
    with scratch_folder() as scratch:
        before = generation(scratch)
        restore(scratch)
        assert generation(scratch) == before
        [scratch, *scratch.parents][levels_up].rename(tmp_path / "moved")
        ensure_room(scratch)
        assert generation(scratch) not in (None, before)
        assert scratch.parent.stat().st_mode & 0o777 == 0o700


def test_a_file_in_the_folders_place_is_named_and_left_alone(tmp_path):
    with scratch_folder() as scratch:
        scratch.rename(tmp_path / "moved")
        scratch.write_text("mine")
        with pytest.raises(TuituneError, match=f"{scratch.name} is not a folder"):
            restore(scratch)
    assert scratch.read_text() == "mine"
