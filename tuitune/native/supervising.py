"""Runs a program as a child that gets the streams and signals that it would have had alone."""

import contextlib
import ctypes
import os
import resource
import signal
import socket
from collections.abc import Mapping, Sequence
from typing import NoReturn

_SET_PARENT_DEATH_SIGNAL = 1
_FORWARDED = signal.valid_signals() - {
    *(signal.SIGKILL, signal.SIGSTOP, signal.SIGCHLD),
    *(signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU, signal.SIGCONT),  # these stop and wake a whole job
}
_GROUPS_LAG = 0.02  # seconds in which a sender that goes through a job's processes reaches the next


class CannotRun(OSError):
    """The program itself is missing, or is not one that can be run."""


def supervise(command: Sequence[str], environment: Mapping[str, str]) -> int:
    """The program's status, negative for a signal. The forwarded signals stay blocked."""
    on_child = signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # if it is ignored, no status is kept
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, {*_FORWARDED, signal.SIGCHLD})
    parent, (failure, failure_inlet) = os.getpid(), os.pipe()
    if not (child := os.fork()):
        _die_with(parent)
        signal.signal(signal.SIGCHLD, on_child)
        for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(ignored_by_python, signal.SIG_DFL)
        if callable(signal.getsignal(signal.SIGINT)):
            signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        _become(command, environment, failure_inlet)
    os.close(failure_inlet)
    with os.fdopen(failure, "rb") as pipe:
        if code := pipe.read():
            os.waitpid(child, 0)
            raise CannotRun(code[0], os.strerror(code[0]))
    _let_go_of_streams()
    with contextlib.closing(_Witness()) as witness:
        while not (ended := os.waitpid(child, os.WNOHANG))[0]:
            number = signal.sigwaitinfo({*_FORWARDED, signal.SIGCHLD}).si_signo
            if number != signal.SIGCHLD and not (
                witness.has_had(number) and os.getpgid(child) == os.getpgrp()
            ):
                with contextlib.suppress(PermissionError):
                    os.kill(child, number)
    return os.waitstatus_to_exitcode(ended[1])


def end_as(status: int) -> int:
    """Dies of the program's signal, if it had one, so that a shell stops its loop at Ctrl-C."""
    if status < 0:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # or ours would replace the program's
        with contextlib.suppress(OSError):  # SIGKILL
            signal.signal(-status, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, {-status})
        os.kill(os.getpid(), -status)
    return status if status >= 0 else 128 - status


def _become(command: Sequence[str], environment: Mapping[str, str], failure_inlet: int) -> NoReturn:
    """Through the C library, which finds a program and runs a script without a first line as a shell does."""
    words = [*map(os.fsencode, command), None]
    variables = [*(os.fsencode(f"{name}={value}") for name, value in environment.items()), None]
    library = ctypes.CDLL(None, use_errno=True)
    library.execvpe(words[0], *((ctypes.c_char_p * len(one))(*one) for one in (words, variables)))
    os.write(failure_inlet, bytes([ctypes.get_errno()]))
    os._exit(1)


def _die_with(parent: int) -> None:
    ctypes.CDLL(None).prctl(_SET_PARENT_DEATH_SIGNAL, signal.SIGKILL)
    if os.getppid() != parent:
        os._exit(1)


def _let_go_of_streams() -> None:
    """When the program closes a pipe, the other end must see it. Our own files are not inheritable."""
    nothing = os.open(os.devnull, os.O_RDWR)
    for descriptor in map(int, os.listdir("/proc/self/fd")):  # noqa: PTH208
        with contextlib.suppress(OSError):
            if descriptor != 2 and os.get_inheritable(descriptor):
                os.dup2(nothing, descriptor)


class _Witness:
    """An idle process in the job. A signal that it has had too, as from a terminal, needs no forwarding."""

    def __init__(self) -> None:
        self._line, theirs = socket.socketpair()
        self._pid = os.fork()
        if not self._pid:
            try:
                self._line.close()
                while number := theirs.recv(1):
                    theirs.send(b"y" if signal.sigtimedwait(set(number), _GROUPS_LAG) else b"n")
            finally:
                os._exit(0)
        theirs.close()

    def has_had(self, number: int) -> bool:
        try:
            self._line.send(bytes([number]), socket.MSG_NOSIGNAL)
            return self._line.recv(1) == b"y"
        except OSError:
            return False

    def close(self) -> None:
        self._line.close()
        os.waitpid(self._pid, 0)
