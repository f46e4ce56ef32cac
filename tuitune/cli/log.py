"""`tuitune log`: the app's log, for a pipe. It needs no device."""

import json
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator

from tuitune.cli.exits import Exit
from tuitune.cli.flags import add_device, add_json
from tuitune.cli.hosts import Errands, add_host, hosts_of
from tuitune.cli.watching import LOOK_EVERY, Links, device_name, read_watches
from tuitune.display import formatting
from tuitune.display.logbook import Entry, entry_of
from tuitune.engine.errors import TuituneError
from tuitune.engine.parameters import readable
from tuitune.engine.service.client import Watch
from tuitune.engine.store.database import Database


def add_flags(parser: ArgumentParser) -> None:
    add_json(parser)
    parser.add_argument("--follow", "-f", action="store_true", help="go on until the runs have ended")
    add_device(parser, "only this device's log")
    add_host(parser)


def run(arguments: Namespace) -> int:
    watches: list[Watch] = []
    printed: dict[Database, int] = {}  # counts of events; a file that takes another's place begins anew
    links = Links()
    with hosts_of(arguments) as hosts:
        errands = Errands(hosts, lambda host: read_watches(host, arguments.device))
        while True:
            # What is not followed is printed in the order of time, and so has to be all there.
            watches += (watch for _, found in errands.finished(wait=not arguments.follow) for watch in found)
            news = [(entry, watch) for watch in watches for entry in _unprinted(watch, printed)]
            if len(watches) > 1:
                news.sort(key=lambda pair: pair[0].at)
            for entry, watch in news:
                is_named = len(hosts) > 1 or len(watches) > 1
                print(_as_json(entry, watch) if arguments.json else _as_text(entry, watch, is_named))
            if not arguments.follow or not (errands.pending or any(one.state != "idle" for one in watches)):
                break
            time.sleep(LOOK_EVERY)
            links.mind(hosts, watches)
            for watch in watches:
                watch.update()
    if not watches and not errands.has_failed:
        folders = ", ".join(host.naming(host.folder) for host in hosts)
        raise TuituneError(f"there is no log in {folders}; see `tuitune status`, or name another --db")
    return Exit.ERROR if errands.has_failed else Exit.DONE


def _unprinted(watch: Watch, printed: dict[Database, int]) -> Iterator[Entry]:
    database = watch.database
    start, printed[database] = printed.get(database, 0), len(database.events)
    return (entry_of(database, *event) for event in database.events[start:])


def _as_text(entry: Entry, watch: Watch, is_named: bool) -> str:
    words = ": ".join(filter(None, [device_name(watch) * is_named, entry.case, entry.cause]))
    variant = f"  ({readable(entry.variant)})" * bool(entry.variant)
    line = f"{formatting.moment(entry.at, '%Y-%m-%d %H:%M:%S')}  {entry.kind:7}  {words}{variant}"
    return line.replace("\n", " ")


def _as_json(entry: Entry, watch: Watch) -> str:
    database = watch.database
    return json.dumps(
        {
            "at": entry.at,
            "time": formatting.moment(entry.at, "%Y-%m-%dT%H:%M:%S%z"),
            "host": watch.host or None,
            "device": database.device and database.device.name,
            "path": str(database.path),
            "kind": entry.kind,
            "text": entry.cause,
            "case": entry.case or None,
            "variant": entry.variant or None,
            "log": database.log_at(entry.offset) or None,
        }
    )
