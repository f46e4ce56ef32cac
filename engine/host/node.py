"""Telling this machine and its processes from others. psutil is imported late: the app starts without it."""

import contextlib
import hashlib
import os
import socket
from pathlib import Path


def boot_id() -> str:
    with contextlib.suppress(OSError):
        return Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    import psutil

    return str(round(psutil.boot_time()))


def node_id() -> str:
    """The same for all processes that know each other by their ids."""
    namespace = 0
    with contextlib.suppress(OSError):
        namespace = Path("/proc/self/ns/pid").stat().st_ino
    return hashlib.sha256(os.fsencode(f"{socket.gethostname()} {boot_id()} {namespace}")).hexdigest()[:8]


def is_alive(pid: int) -> bool:
    import psutil

    try:
        return 0 < pid < 2**31 and psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.Error as error:
        return isinstance(error, psutil.AccessDenied)
