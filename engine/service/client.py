"""Starting an engine, and watching a database whether or not one is running on it."""

import contextlib
import os
import select
import socket
import subprocess
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, Self

import psutil

from tuitune.engine import codec, framing, version
from tuitune.engine.errors import TuituneError, printable
from tuitune.engine.host import children
from tuitune.engine.host.node import is_alive
from tuitune.engine.host.sockets import socket_path
from tuitune.engine.libraries.registry import case_with_key
from tuitune.engine.service import last_words
from tuitune.engine.service.protocol import Command, Greeting, Job, Live
from tuitune.engine.store import logfile
from tuitune.engine.store.database import Database
from tuitune.engine.store.folder import ensure_writable
from tuitune.engine.store.logfile import Busy
from tuitune.engine.store.records import Ended, Record

State = Literal["idle", "running", "paused"]

_MOST_LIVE_BYTES = 2**16
_PATIENCE = 10.0  # with an engine that is starting or ending


def start_engine(job: Job) -> None:
    """Returns once the engine listens. It has a session of its own, so it outlives the terminal.

    Raises Busy if another engine has the database.
    """
    ensure_writable(Path(os.fsdecode(job.path)).parent)
    engine = subprocess.Popen(
        children.command("tuitune.engine.service.main"),
        env=children.environment(),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        start_new_session=True,
    )
    assert engine.stdin and engine.stdout and engine.stderr
    threading.Thread(target=engine.wait, daemon=True).start()  # leaves no zombie
    with engine.stdout, engine.stderr:
        try:
            with engine.stdin:
                engine.stdin.write(framing.message(job._replace(version=version.RUNNING)))
            greeting = framing.Reader(Greeting).read(engine.stdout)
        except (EOFError, OSError, codec.Malformed):
            version.ensure_not_upgraded()
            cause = printable(engine.stderr.read().decode(errors="replace")).strip().rpartition("\n")[2]
            raise TuituneError(f"the engine did not start: {cause or 'it was killed'}") from None
    if greeting.error:
        raise (Busy if greeting.busy else TuituneError)(greeting.error)


def logout_warning() -> str | None:
    """Where systemd-logind kills a user's processes at logout, a session of our own is no refuge."""
    if "XDG_SESSION_ID" not in os.environ:
        return None
    question = "get-property org.freedesktop.login1 /org/freedesktop/login1 org.freedesktop.login1.Manager"
    with contextlib.suppress(OSError, subprocess.SubprocessError):
        answer = subprocess.run(
            ["busctl", *question.split(), "KillUserProcesses"], capture_output=True, timeout=2
        )
        if answer.stdout.strip() == b"b true":
            return (
                "this system kills your processes at logout; to keep the run going, "
                "run `loginctl enable-linger` and start it under `systemd-run --user --scope`"
            )
    return None


class Watch:
    """A database and the engine on it, if any. Call `update` to see what has changed.

    Results come from the file, and only the passing state from the engine. So a viewer sees a
    live run and a finished one alike, and one that is slow misses nothing.
    """

    def __init__(self, path: Path) -> None:
        self.database = Database(path, case_with_key)
        self.last_words: Ended | None = None  # of a run that could not write its end into the file
        self._heard: Live | None = None
        self._locked = False
        self._socket: socket.socket | None = None
        self._reader = framing.Reader(Live, _MOST_LIVE_BYTES)
        self._inode: int | None = None
        self._read_up_to = 0, 0  # a length, and the checksum of the bytes before it

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    @property
    def live(self) -> Live | None:
        """Of a run. A `check` or an `import` has nothing to tell."""
        return self._heard if self._heard and self._heard.is_run else None

    @property
    def is_answering(self) -> bool:
        return bool(self._heard)

    @property
    def other_version(self) -> str:
        """What the user has to know, if the engine runs other code than this process."""
        if not self.live or self.live.version == version.RUNNING:
            return ""
        return (
            f"the run was started by another version of tuitune ({self.live.version or 'the first release'}, "
            f"not {version.RUNNING}); `tuitune stop` and then `tuitune resume` go on with this one"
        )

    @property
    def state(self) -> State:
        """An engine that is out of reach, on another host or another user's, counts as running."""
        return self.live.state if self.live else "running" if self._locked else "idle"

    @property
    def pid(self) -> int | None:
        if self._heard:
            return self._heard.pid
        started = self.database.started
        if not self._locked or not started or self.database.ended:
            return None
        # A killed run has no end either, and the lock may be a new engine's or a check's.
        is_dead = started.host == socket.gethostname() and not is_alive(started.pid)
        return None if is_dead else started.pid

    @property
    def owner(self) -> str:
        if self._heard and not self._heard.is_run:
            return f"a `tuitune check` or `import` (process {self.pid})"
        started = self.database.started
        return f"process {self.pid} on {started.host}" if started and self.pid else "another tuitune command"

    def update(self, wait: float = 0, must_exist: bool = False) -> None:
        for _ in self.news(wait, must_exist):
            pass

    def news(self, wait: float = 0, must_exist: bool = False) -> Iterator[Record]:
        """Updates, yielding each new record. Waits up to `wait` seconds for the engine to speak."""
        if self._socket:
            self._listen(wait)
        elif not self._connect() and self._locked:
            time.sleep(wait)
        path = self.database.path
        # Asked before reading: once the lock is free, the file holds all that the run will write.
        self._locked = bool(self._heard) or logfile.is_locked(path)
        if self._find_file() or must_exist:
            yield from self.database.catch_up(self.live.length if self.live else None, every_mark=False)
            if self.database.length != self._read_up_to[0]:
                self._read_up_to = self.database.length, self._checksum_at(self.database.length)
        self.last_words = None if self._locked else last_words.of_database(path)
        self.database.ended = self.last_words or self.database.ended

    def reach(self) -> bool:
        """Whether an engine answers. Waits for one that has the lock but no socket, as at its start."""
        deadline = time.monotonic() + _PATIENCE
        self._listen(0)
        while not (self._socket or self._connect()):
            started = self.database.started
            elsewhere = started and not self.database.ended and started.host != socket.gethostname()
            if elsewhere or time.monotonic() > deadline or not logfile.is_locked(self.database.path):
                return False
            time.sleep(0.05)
        return True

    def send(self, command: Command) -> None:
        self._listen(0)  # to notice that the engine last heard from has gone
        if self._socket or self._connect():
            self._ensure_it_can_obey(command)
            with contextlib.suppress(OSError):
                assert self._socket
                return self._socket.sendall(framing.message(command))
        if logfile.is_locked(self.database.path):
            if command.action == "stop" and self._terminate_engine():
                return None
            raise TuituneError(f"the run belongs to {self.owner}; give the command there, as its user")
        raise TuituneError("nothing is running on this database; start a run first")

    def close(self) -> None:
        if self._socket:
            self._socket.close()
        self._socket, self._heard, self._reader = None, None, framing.Reader(Live, _MOST_LIVE_BYTES)

    def _terminate_engine(self) -> bool:
        """For one of the first release, which makes no new socket once it has lost its own."""
        started = self.database.started
        with contextlib.suppress(psutil.Error, OSError):
            if started and started.host == socket.gethostname() and is_alive(started.pid):
                engine = psutil.Process(started.pid)
                # Its id may have gone to another process since.
                is_engine = any(word.startswith("tuitune.engine.service") for word in engine.cmdline())
                if is_engine and str(self.database.path.resolve()) in (f.path for f in engine.open_files()):
                    engine.terminate()
                    return True
        return False

    def _ensure_it_can_obey(self, command: Command) -> None:
        if self._heard and not self._heard.is_run and command.action != "stop":
            raise TuituneError(f"{self.database.path} is held by {self.owner}; wait, or `tuitune stop` it")
        # Later engines see for themselves whether their workers would get other code.
        if self.live and not self.live.version and command.action == "resume":
            raise TuituneError(self.other_version)

    def _find_file(self) -> bool:
        """Whether there is one. If it is not the one read so far, reading starts again."""
        try:
            found = self.database.path.stat()
        except OSError as error:
            if self._inode is not None and isinstance(error, FileNotFoundError | NotADirectoryError):
                self._start_again()
            return False
        length, checksum = self._read_up_to
        is_overwritten = found.st_size < self.database.length or self._checksum_at(length) != checksum
        if is_overwritten or self._inode not in (None, found.st_ino):
            self._start_again()
        self._inode = found.st_ino
        return True

    def _start_again(self) -> None:
        self.database = Database(self.database.path, case_with_key)
        self._inode, self._read_up_to = None, (0, 0)

    def _checksum_at(self, length: int) -> int:
        with logfile.open_log(self.database.path) as log:
            return logfile.tail_checksum(log, length)

    def _connect(self) -> bool:
        self._socket = socket.socket(socket.AF_UNIX)
        self._socket.settimeout(1)
        try:
            self._socket.connect(str(socket_path(self.database.path)))
        except (OSError, TuituneError):  # the file can be read without a socket folder
            self.close()
            return False
        self._listen(1)
        return bool(self._socket)

    def _listen(self, wait: float) -> None:
        try:
            while self._socket and select.select([self._socket], [], [], wait)[0]:
                if live := self._reader.take(self._socket.recv):
                    self._heard, wait = live, 0
        except (EOFError, OSError, codec.Malformed):
            self.close()
