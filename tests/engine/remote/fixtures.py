"""Other hosts that are really this machine, each with a folder of its own and a link that can be cut."""

import contextlib
import getpass
import json
import os
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from tuitune.engine.errors import TuituneError
from tuitune.engine.host import children
from tuitune.engine.host.config import HostSettings, config_path
from tuitune.engine.remote.host import RemoteHost
from tuitune.engine.service.control import Control

_STAND_IN = """
echo $$ >"$0.pid"
if [ -e "$0.down" ]; then echo "ssh: connect to host: Connection refused" >&2; exit 255; fi
for last; do :; done
exec sh -c "$last"
"""


class StandIn:
    """In the place of ssh, a script that runs the far end here."""

    def __init__(self, place):
        self._script = place / "ssh"
        self._script.write_text(_STAND_IN)
        self.client = shlex.join(["sh", str(self._script)])

    def cut(self):
        self._script.with_suffix(".down").touch()
        self._signal(signal.SIGKILL)

    def stall(self):
        self._script.with_suffix(".down").touch()
        self._signal(signal.SIGSTOP)

    def mend(self):
        self._script.with_suffix(".down").unlink()

    def close(self):
        pass

    def _signal(self, number):
        os.killpg(int(self._script.with_suffix(".pid").read_text()), number)


class Cable:
    """Carries ssh's connections to the test's own sshd."""

    def __init__(self, sshd):
        self._server = socket.create_server(("127.0.0.1", 0))
        self._sockets, self._is_whole = [], True
        self.client = shlex.join(sshd.client(self._server.getsockname()[1]))
        threading.Thread(target=self._accept, args=(sshd.port,), daemon=True).start()

    def cut(self):
        self._is_whole = False
        for one in self._sockets:
            with contextlib.suppress(OSError):
                one.shutdown(socket.SHUT_RDWR)

    def stall(self):
        """Neither end is told."""
        self._is_whole = False

    def mend(self):
        self.cut()
        self._is_whole = True

    def close(self):
        self._sockets.append(self._server)
        self.cut()
        for one in self._sockets:
            one.close()

    def _accept(self, port):
        with contextlib.suppress(OSError):
            while near := self._server.accept()[0]:
                if not self._is_whole:
                    near.close()
                    continue
                far = socket.create_connection(("127.0.0.1", port))
                self._sockets += near, far
                for ends in ((near, far), (far, near)):
                    threading.Thread(target=self._carry, args=ends, daemon=True).start()

    def _carry(self, source, sink):
        with contextlib.suppress(OSError):
            while data := source.recv(2**16):
                if self._is_whole:
                    sink.sendall(data)
            if self._is_whole:
                sink.shutdown(socket.SHUT_WR)


class Box:
    def __init__(self, name, home, link, command):
        self.name, self.home, self.folder, self.link = name, home, home / "db", link
        command = command or tuitune_there(XDG_STATE_HOME=home, XDG_CONFIG_HOME=home)
        self.settings = HostSettings(ssh=link.client, command=command, db=str(self.folder))


class Boxes:
    """`add` puts a host into the config file, for commands and the app. `connect` is for other tests."""

    def __init__(self, place, new_link):
        self._place, self._new_link, self.stack = place, new_link, contextlib.ExitStack()

    def add(self, name, command=""):
        (place := self._place / f"host {name}").mkdir()
        link = self.stack.enter_context(contextlib.closing(self._new_link(place)))
        box = Box(name, place, link, command)
        self.stack.callback(_stop_runs, box.folder)
        config_path().parent.mkdir(parents=True, exist_ok=True)
        with config_path().open("a") as config:
            settings = (f"{key} = {json.dumps(value)}" for key, value in box.settings._asdict().items())
            print(f"[hosts.{name}]", *settings, sep="\n", file=config)
        return box

    def connect(self, box):
        return self.stack.enter_context(RemoteHost(box.name, box.settings))


def tuitune_there(**more):
    """A login has none of the test's variables."""
    endings = "PATH", "VENDORS", "_HOME", "POCL_CACHE", "PREFIX", "TMPDIR"
    kept = {name: value for name, value in children.environment().items() if name.endswith(endings)}
    words = (f"{name}={value}" for name, value in (kept | more).items())
    return shlex.join(["env", *words, sys.executable, "-m", "tuitune"])


def _stop_runs(folder):
    with contextlib.suppress(TuituneError):
        list(Control("stop").answer(folder))


class Sshd:
    def __init__(self, place, port):
        self._place, self.port = place, port

    def client(self, port=None):
        options = {
            "HostName": "127.0.0.1",
            "Port": port or self.port,
            "User": getpass.getuser(),
            "HostKeyAlias": "test",
            "UserKnownHostsFile": self._place / "known",
            "IdentityFile": self._place / "user",
            "IdentityAgent": "none",
            "BatchMode": "yes",
        }
        return ["ssh", "-F", "none", *(f"-o{name}={value}" for name, value in options.items())]


@pytest.fixture
def sshd(tmp_path):
    """A server of the test's own, on loopback, with throwaway keys."""
    program = shutil.which("sshd", path=f"{os.environ['PATH']}:/usr/sbin")
    if not program:
        pytest.skip("openssh-server is not installed")
    if os.getuid() == 0:
        Path("/run/sshd").mkdir(exist_ok=True)  # a server run by root insists on it
    for key in ("host", "user"):
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", tmp_path / key], check=True)
    with socket.create_server(("127.0.0.1", 0)) as placeholder:
        port = placeholder.getsockname()[1]
    (tmp_path / "known").write_text(f"test {(tmp_path / 'host.pub').read_text()}")
    settings = {
        "ListenAddress": f"127.0.0.1:{port}",
        "HostKey": tmp_path / "host",
        "AuthorizedKeysFile": tmp_path / "user.pub",
        "AuthenticationMethods": "publickey",
        "PidFile": "none",
        "StrictModes": "no",
    }
    (tmp_path / "config").write_text("".join(f"{name} {value}\n" for name, value in settings.items()))
    with subprocess.Popen([program, "-D", "-e", "-f", tmp_path / "config"], stderr=subprocess.PIPE) as server:
        try:
            assert b"listening" in server.stderr.readline()
            yield Sshd(tmp_path, port)
        finally:
            server.kill()


@pytest.fixture
def boxes(tmp_path):
    with (boxes := Boxes(tmp_path, StandIn)).stack:
        yield boxes


@pytest.fixture
def ssh_boxes(tmp_path, sshd):
    with (boxes := Boxes(tmp_path, lambda _: Cable(sshd))).stack:
        yield boxes
