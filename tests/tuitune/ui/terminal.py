"""The real command on a real pseudo-terminal."""

import contextlib
import fcntl
import os
import re
import select
import struct
import subprocess
import sys
import termios
import time

from tuitune.engine.host import children

_ESCAPES = re.compile(r"\x1b\[[0-9;?<>=]*[ -/]*[@-~]|\x1b\].*?\x1b\\")


class Terminal:
    def __init__(self, *words, size=(80, 24), **variables):
        self._ours, theirs = os.openpty()
        self.resize(*size)
        inherited = children.environment().items()
        environment = {k: v for k, v in inherited if k not in ("NO_COLOR", "COLORTERM", "COLUMNS", "LINES")}
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", "tuitune", *map(os.fspath, words)],
            env=environment | {"TERM": "xterm-256color", "LC_ALL": "C.UTF-8"} | variables,
            stdin=theirs,
            stdout=theirs,
            stderr=theirs,
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )
        os.close(theirs)
        self.received, self._since = b"", 0

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.hang_up()
        self.process.kill()
        self.process.wait(180)

    @property
    def text(self):
        """What has come since the last key, without escape sequences."""
        return _ESCAPES.sub("", self.received[self._since :].decode(errors="replace"))

    def resize(self, width, height):
        fcntl.ioctl(self._ours, termios.TIOCSWINSZ, struct.pack("HHHH", height, width, 0, 0))

    def press(self, keys):
        self._since = len(self.received)
        os.write(self._ours, keys if isinstance(keys, bytes) else keys.encode())

    def read(self, wait):
        """Returns False once the command has let go of the terminal."""
        try:
            if select.select([self._ours], [], [], wait)[0]:
                self.received += (data := os.read(self._ours, 2**16))
                return bool(data)
        except OSError:
            return False
        return True

    def sees(self, pattern, patience=120):
        deadline = time.monotonic() + patience
        while not re.search(pattern, self.text):
            assert self.read(0.05) and time.monotonic() < deadline, f"no {pattern!r} in {self.text[-3000:]}"

    def status(self, patience=180):
        deadline = time.monotonic() + patience
        while self.read(0.05):
            assert time.monotonic() < deadline, self.text[-3000:]
        return self.process.wait(patience)

    def hang_up(self):
        with contextlib.suppress(OSError):
            os.close(self._ours)
        self._ours = -1
