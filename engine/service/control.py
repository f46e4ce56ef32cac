"""Pausing, resuming and stopping the runs in a folder."""

import contextlib
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from tuitune.engine.errors import TuituneError
from tuitune.engine.host.devices import Inventory
from tuitune.engine.host.discovery import discover
from tuitune.engine.planning.plan import Request, unfinished
from tuitune.engine.service import last_words, queueing
from tuitune.engine.service.client import Watch
from tuitune.engine.service.hook import Hook
from tuitune.engine.service.protocol import Command
from tuitune.engine.service.starting import begin, withdraw
from tuitune.engine.store.folder import databases_in
from tuitune.engine.store.logfile import UnreadableDatabase, is_locked

_PATIENCE = 15
_RESULTS = {"pause": ("paused", "paused"), "resume": ("running", "running"), "stop": ("idle", "stopped")}


class Report(NamedTuple):
    text: str
    kind: Literal["done", "warning", "nothing to do"] = "done"


class Control(NamedTuple):
    action: Literal["pause", "resume", "stop"]
    devices: tuple[str, ...] = ()
    drops_queue: bool = False

    def answer(self, folder: Path) -> Iterator[Report]:
        with contextlib.ExitStack() as stack:
            watches, unread = [], []
            for path in databases_in(folder):
                try:
                    watch = stack.enter_context(Watch(path))
                    # The first record names the device. The rest may take seconds, and a pause must not.
                    next(watch.database.catch_up(), None)
                    watches.append(watch)
                except UnreadableDatabase as error:
                    unread.append(str(error))
            watches = of_devices(watches, self.devices, discover)
            if busy := [watch for watch in watches if is_locked(watch.database.path)]:
                yield from _command(busy, Command(self.action))
            # A run that has lost its database has ended by itself, perhaps a moment ago.
            faults = (
                [] if busy else [ended.message for ended in last_words.in_folder(folder) if ended.message]
            )
            yield from (Report(f"the run had to stop: {fault}", "warning") for fault in faults)
            has_acted = bool(busy or (self.action == "stop" and faults))
            for report in self._afterwards(watches, busy):
                has_acted = True
                yield report
        if not has_acted:
            what = "to resume" if self.action == "resume" else "running"
            advice = "; ".join(unread) or "see `tuitune status`, or name another --db"
            yield Report(f"there is nothing {what} in {folder}; {advice}", "nothing to do")

    def _afterwards(self, watches: list[Watch], busy: list[Watch]) -> Iterator[Report]:
        if self.action == "resume" and not busy:
            yield from _restart(watches)
        for watch in watches if self.drops_queue else busy if self.action == "stop" else []:
            if self.drops_queue and (count := withdraw(watch)):
                yield Report(f"{_name(watch)}: dropped {count} from the queue")
            elif count := len(watch.database.queue):
                advice = "`tuitune resume` goes on with all, and `tuitune stop --drop-queue` empties it"
                yield Report(f"{_name(watch)}: {count} still in the queue; {advice}")


def of_devices(watches: list[Watch], names: Sequence[str], inventory: Callable[[], Inventory]) -> list[Watch]:
    """Asks the drivers only if it must: they may be the very reason for stopping."""
    if not names or "all" in names:
        return watches
    chosen = []
    for name in names:
        word = name.lower()
        matches = [
            w
            for w in watches
            if (d := w.database.device) and word and (word == d.type or word in d.name.lower())
        ]
        if not matches:
            identity = inventory().choose([name])[0].device.identity
            matches = [w for w in watches if (d := w.database.device) and d.identity == identity]
        chosen += matches
    return list(dict.fromkeys(chosen))


def _command(watches: list[Watch], command: Command) -> Iterator[Report]:
    state, word = _RESULTS[command.action]
    # Those in reach first, so that one on another host does not keep them from hearing.
    unheard = []
    for watch in watches:
        try:
            watch.send(command)
        except TuituneError:
            unheard.append(watch)
    for watch in unheard:
        watch.update()
        if watch.reach() or is_locked(watch.database.path):
            watch.send(command)
    deadline, faults = time.monotonic() + _PATIENCE, []
    others = {watch: watch.owner for watch in watches if watch.is_answering and not watch.live}
    for watch in watches:
        watch.update(wait=0.1)
        while watch.state not in (state, "idle"):
            if time.monotonic() > deadline:
                reason = watch.live.reason if watch.live else ""
                raise TuituneError(reason or f"{watch.owner} does not answer; it is safe to kill it")
            watch.update(wait=0.1)
        if watch in others:
            yield Report(f"{_name(watch)}: stopped {others[watch]}")
            continue
        percent, ended = watch.database.run_progress().percent, watch.database.ended
        yield Report(f"{_name(watch)}: {word if watch.state == state else 'ended'}, at {percent:g}%")
        if watch.other_version:
            yield Report(watch.other_version, "warning")
        if watch.state == "idle" and ended and ended.reason == "fault":
            faults.append(f"the run had to stop: {ended.message}")
    if faults and command.action != "stop":
        raise TuituneError("; ".join(faults))
    yield from (Report(fault, "warning") for fault in faults)


def _restart(watches: list[Watch]) -> list[Report]:
    """All at once, so that a link that is lost meanwhile starts no fewer."""
    for watch in watches:
        watch.update()
    requests = {watch: request for watch in watches if (request := _next_request(watch))}
    found, reports = discover() if requests else Inventory(), []
    for watch, request in requests.items():
        if (device := (watch.database.started or watch.database).device) and (
            listing := found.listing_for(device)
        ):
            begin(watch, listing, request, engines=len(requests), hook=Hook.wanted())
            reports.append(
                Report(f"{_name(watch)}: started again, at {watch.database.run_progress().percent:g}%")
            )
    return reports


def _next_request(watch: Watch) -> Request | None:
    return unfinished(watch.database) or next(
        filter(queueing.is_known, queueing.waiting(watch.database)), None
    )


def _name(watch: Watch) -> str:
    return watch.database.device.name if watch.database.device else watch.database.path.name
