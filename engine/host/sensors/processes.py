"""Puts names to the processes that use a device, and tells tuitune's own from the others."""

import contextlib
import os
from collections.abc import Iterable

import psutil

from tuitune.engine.host.sensors.reading import Process

_MOST_PROCESSES = 8  # of each kind in a reading
_OPEN_DEVICES = ("tuitune.engine.workers.main", "tuitune.engine.opencl.probe", "tuitune.bench.main")


class Namer:
    """For one device. It has a memory, since a driver lists a process for a while after its end."""

    def __init__(self) -> None:
        self._known: dict[int, Process] = {}

    def identified(self, found: Iterable[Process]) -> tuple[Process, ...]:
        """The heaviest first. Each session of tuitune's counts as one process."""
        processes = [self._recalled(_identified(one)) for one in found]
        self._known = {one.pid: one for one in processes if one.name}
        return _summed_up(processes)

    def _recalled(self, process: Process) -> Process:
        known = self._known.get(process.pid)
        if known is None or process.is_tuitune or process.name not in ("", known.name):
            return process
        return known._replace(memory=process.memory, load=process.load)


def _summed_up(processes: list[Process]) -> tuple[Process, ...]:
    if unseen := [one for one in processes if not one.name]:
        # In a container, a driver gives the ids that processes have outside it. Ours are among those.
        listed = {one.pid for one in processes}
        ours = sum(pid not in listed and _module_of(pid) in _OPEN_DEVICES for pid in psutil.pids())
        claimed = sorted(unseen)[max(0, len(unseen) - ours) :]
        processes = [one._replace(is_tuitune=True) if one in claimed else one for one in processes]
    others = sorted((one for one in processes if not one.is_tuitune), key=_weight, reverse=True)
    sessions = sorted({one.session for one in processes if one.is_tuitune})
    own = (_together([one for one in processes if one.is_tuitune and one.session == s]) for s in sessions)
    return (*others[:_MOST_PROCESSES], *list(own)[:_MOST_PROCESSES])


def _weight(process: Process) -> float:
    return process.load or process.memory or 0


def _together(processes: list[Process]) -> Process:
    return processes[0]._replace(
        pid=processes[0].session or processes[0].pid,
        name="tuitune",
        memory=sum(one.memory or 0 for one in processes) or None,
        load=sum(one.load or 0 for one in processes) or None,
    )


def _identified(process: Process) -> Process:
    try:
        name, session = psutil.Process(process.pid).name(), os.getsid(process.pid)
    except (psutil.Error, OSError, ValueError):
        return process
    is_tuitune = "tuitune" in (name, *(_module_of(pid).partition(".")[0] for pid in (process.pid, session)))
    return process._replace(name=name, session=session, is_tuitune=is_tuitune)


def _module_of(pid: int) -> str:
    """As in `python -m module`."""
    with contextlib.suppress(psutil.Error, ValueError, IndexError):
        words = psutil.Process(pid).cmdline()
        return words[words.index("-m") + 1]
    return ""
