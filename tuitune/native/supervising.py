"""Runs a program as a child that gets the streams and signals that it would have had alone."""

import contextlib
import ctypes
import os
import resource
import select
import signal
import socket
from collections.abc import Mapping, Sequence
from typing import NoReturn

import psutil

_SET_PARENT_DEATH_SIGNAL = 1
_FORWARDED = signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP, signal.SIGCHLD}
_STOPS = {signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU}
_CANCELLED_BY: dict[int, set[signal.Signals]] = {
    signal.SIGCONT: _STOPS,
    **{one: {signal.SIGCONT} for one in _STOPS},
}
_GROUPS_LAG = 0.02  # seconds in which a sender that goes through a job's processes reaches the next
_WATCHING_PAUSE = 0.2  # seconds between looks at a stopped program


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
    with contextlib.closing(_Witness(child)) as witness:
        while True:
            has_changed, status = os.waitpid(child, os.WNOHANG | os.WUNTRACED)
            if not has_changed:
                _forward_a_signal(child, witness)
            elif os.WIFSTOPPED(status):
                witness.stop_with_program(os.WSTOPSIG(status))
            else:
                return os.waitstatus_to_exitcode(status)


def end_as(status: int) -> int:
    """Dies of the program's signal, if it had one, so that a shell stops its loop at Ctrl-C."""
    if status < 0:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # or ours would replace the program's
        _take(-status)
    return status if status >= 0 else 128 - status


def _take(number: int) -> None:
    """Has the signal's default effect on this process, once, even if it was pending already."""
    with contextlib.suppress(OSError):  # SIGKILL and SIGSTOP
        signal.signal(number, signal.SIG_DFL)
    os.kill(os.getpid(), number)
    signal.pthread_sigmask(signal.SIG_SETMASK, signal.pthread_sigmask(signal.SIG_UNBLOCK, {number}))


def _forward_a_signal(child: int, witness: "_Witness") -> None:
    got = signal.sigwaitinfo({*_FORWARDED, signal.SIGCHLD})
    if got.si_signo == signal.SIGCHLD or got.si_pid == witness.pid:
        return
    if witness.has_had(got.si_signo) and os.getpgid(child) == os.getpgrp():
        return
    # A stop and a wake cancel each other, so the witness may have had this one and lost it.
    if not signal.sigpending() & _CANCELLED_BY.get(got.si_signo, set()):
        with contextlib.suppress(PermissionError):
            os.kill(child, got.si_signo)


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

    def __init__(self, program: int) -> None:
        self._line, theirs = socket.socketpair()
        supervisor, self.pid = os.getpid(), os.fork()
        if not self.pid:
            try:
                self._line.close()
                _testify(theirs, supervisor, program)
            finally:
                os._exit(0)
        theirs.close()

    def has_had(self, number: int) -> bool:
        return self._ask(number) == b"y"

    def stop_with_program(self, number: int) -> None:
        """A shell takes the terminal back only when its own child stops."""
        if self._ask(signal.SIGSTOP):
            _take(number)
            self._ask(0)

    def close(self) -> None:
        self._line.close()
        os.waitpid(self.pid, 0)

    def _ask(self, number: int) -> bytes:
        try:
            self._line.send(bytes([number]), socket.MSG_NOSIGNAL)
            return self._line.recv(1)
        except OSError:
            return b""


def _testify(line: socket.socket, supervisor: int, program: int) -> None:
    """From SIGSTOP to the next question, it wakes the supervisor if the program alone has been woken."""
    while question := line.recv(1):
        (number,) = question
        line.send(b"y" if number in _FORWARDED and signal.sigtimedwait({number}, _GROUPS_LAG) else b"n")
        while number == signal.SIGSTOP and not select.select([line], [], [], _WATCHING_PAUSE)[0]:
            if psutil.Process(program).status() != psutil.STATUS_STOPPED:
                os.kill(supervisor, signal.SIGCONT)
