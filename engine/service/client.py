"""Starting an engine, and watching a database whether or not one is running on it."""

import contextlib
import os
import socket
import subprocess
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, Self

from tuitune.engine import codec, framing, version
from tuitune.engine.errors import TuituneError, printable
from tuitune.engine.host import children
from tuitune.engine.host.node import is_alive
from tuitune.engine.libraries.registry import case_with_key
from tuitune.engine.service.line import Line, Presence
from tuitune.engine.service.protocol import Command, Greeting, Job, Live
from tuitune.engine.store import logfile
from tuitune.engine.store.database import Database
from tuitune.engine.store.folder import ensure_writable
from tuitune.engine.store.logfile import Busy
from tuitune.engine.store.records import Ended, Record

State = Literal["idle", "running", "paused"]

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

    host = ""  # the name of the database's machine, unless it is this one

    def __init__(self, path: Path, copy: Path | None = None) -> None:
        self.database = Database(path, case_with_key, copy)
        self._line, self._presence = Line(path), Presence()
        self._inode: int | None = None
        self._read_up_to = 0, 0  # a length, and the checksum of the bytes before it

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    @property
    def is_known(self) -> bool:
        """Another host's is not, until its copy has come."""
        return True

    @property
    def last_words(self) -> Ended | None:
        return self._presence.last_words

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
        return self.live.state if self.live else "running" if self._presence.is_locked else "idle"

    @property
    def pid(self) -> int | None:
        if self._heard:
            return self._heard.pid
        started = self.database.started
        if not self._presence.is_locked or not started or self.database.ended:
            return None
        # A killed run has no end either, and the lock may be a new engine's or a check's.
        is_dead = not self.host and started.host == socket.gethostname() and not is_alive(started.pid)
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
        self._presence = self._look(wait)
        if self._find_file() or must_exist:
            yield from self.database.catch_up(self.live.length if self.live else None, every_mark=False)
            if self.database.length != self._read_up_to[0]:
                self._read_up_to = self.database.length, self._checksum_at(self.database.length)
        self.database.ended = self.last_words or self.database.ended

    def reach(self) -> bool:
        """Whether an engine answers. Waits for one that has the lock but no socket, as at its start."""
        deadline = time.monotonic() + _PATIENCE
        while not self._line.is_open():
            started = self.database.started
            elsewhere = started and not self.database.ended and started.host != socket.gethostname()
            if elsewhere or time.monotonic() > deadline or not logfile.is_locked(self.database.path):
                return False
            time.sleep(0.05)
        return True

    def send(self, command: Command) -> None:
        if self._line.is_open():
            self._ensure_it_can_obey(command)
            with contextlib.suppress(OSError):
                return self._line.send(command)
        if logfile.is_locked(self.database.path):
            if command.action == "stop" and self._terminate_engine():
                return None
            raise TuituneError(f"the run belongs to {self.owner}; give the command there, as its user")
        raise TuituneError("nothing is running on this database; start a run first")

    def insist(self, command: Command) -> None:
        """Sends, also to an engine that is starting or is replacing a socket that was removed."""
        if not self._line.is_open():
            self.update()
            self.reach()
        self.send(command)

    def close(self) -> None:
        self._line.close()

    @property
    def _heard(self) -> Live | None:
        return self._line.heard

    def _look(self, wait: float) -> Presence:
        return self._line.presence(wait)

    def _inode_of(self, found: os.stat_result) -> int:
        return found.st_ino

    def _terminate_engine(self) -> bool:
        """For one of the first release, which makes no new socket once it has lost its own."""
        import psutil  # the app starts sooner without it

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
            found = self.database.file.stat()
        except OSError as error:
            if self._inode is not None and isinstance(error, FileNotFoundError | NotADirectoryError):
                self._start_again()
            return False
        length, checksum = self._read_up_to
        is_overwritten = found.st_size < self.database.length or self._checksum_at(length) != checksum
        if is_overwritten or self._inode not in (None, self._inode_of(found)):
            self._start_again()
        self._inode = self._inode_of(found)
        return True

    def _start_again(self) -> None:
        self.database = Database(self.database.path, case_with_key, self.database.file)
        self._inode, self._read_up_to = None, (0, 0)

    def _checksum_at(self, length: int) -> int:
        with logfile.open_log(self.database.file) as log:
            return logfile.tail_checksum(log, length)
