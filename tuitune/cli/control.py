"""`tuitune pause`, `resume` and `stop`."""

import contextlib
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence

from tuitune.cli.exits import Exit, warn
from tuitune.cli.flags import add_device
from tuitune.engine.errors import TuituneError
from tuitune.engine.host.devices import Inventory
from tuitune.engine.host.discovery import discover
from tuitune.engine.planning.plan import unfinished
from tuitune.engine.service import last_words
from tuitune.engine.service.client import Watch
from tuitune.engine.service.protocol import Command
from tuitune.engine.service.starting import begin
from tuitune.engine.store.folder import database_folder, databases_in
from tuitune.engine.store.logfile import UnreadableDatabase, is_locked

_PATIENCE = 15
_RESULTS = {"pause": ("paused", "paused"), "resume": ("running", "running"), "stop": ("idle", "stopped")}


def add_flags(parser: ArgumentParser) -> None:
    add_device(parser, "only this device's run")


def run(arguments: Namespace) -> int:
    folder = database_folder(arguments.db)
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
        watches = _of_devices(watches, arguments.device)
        if busy := [watch for watch in watches if is_locked(watch.database.path)]:
            _command(busy, Command(arguments.command))
            return Exit.DONE
        # A run that has lost its database has ended by itself, perhaps a moment ago.
        faults = [ended.message for ended in last_words.in_folder(folder) if ended.message]
        for fault in faults:
            warn(f"the run had to stop: {fault}")
        if (arguments.command == "stop" and faults) or (arguments.command == "resume" and _restart(watches)):
            return Exit.DONE
    what = "to resume" if arguments.command == "resume" else "running"
    advice = "; ".join(unread) or "see `tuitune status`, or name another --db"
    raise TuituneError(f"there is nothing {what} in {folder}; {advice}")


def _of_devices(watches: list[Watch], names: Sequence[str]) -> list[Watch]:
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
            identity = discover().choose([name])[0].device.identity
            matches = [w for w in watches if (d := w.database.device) and d.identity == identity]
        chosen += matches
    return list(dict.fromkeys(chosen))


def _command(watches: list[Watch], command: Command) -> None:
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
            print(f"{_name(watch)}: stopped {others[watch]}")
            continue
        percent, ended = watch.database.run_progress().percent, watch.database.ended
        print(f"{_name(watch)}: {word if watch.state == state else 'ended'}, at {percent:g}%")
        if watch.other_version:
            warn(watch.other_version)
        if watch.state == "idle" and ended and ended.reason == "fault":
            faults.append(f"the run had to stop: {ended.message}")
    if faults and command.action != "stop":
        raise TuituneError("; ".join(faults))
    for fault in faults:
        warn(fault)


def _restart(watches: list[Watch]) -> bool:
    for watch in watches:
        watch.update()
    requests = {watch: request for watch in watches if (request := unfinished(watch.database))}
    found = discover() if requests else Inventory()
    restarted = False
    for watch, request in requests.items():
        if (device := (watch.database.started or watch.database).device) and (
            listing := found.listing_for(device)
        ):
            begin(watch, listing, request, engines=len(requests))
            print(f"{_name(watch)}: started again, at {watch.database.run_progress().percent:g}%")
            restarted = True
    return restarted


def _name(watch: Watch) -> str:
    return watch.database.device.name if watch.database.device else watch.database.path.name
