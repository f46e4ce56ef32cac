"""`tuitune wait`: returns once the runs have ended, and exits as their own `tune` would."""

import time
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator

from tuitune.cli.exits import Exit, warn, worst
from tuitune.cli.flags import add_device, add_json
from tuitune.cli.hosts import Errands, add_host, hosts_of
from tuitune.cli.reporter import Reporter, exit_status
from tuitune.cli.reporting import reporter_for
from tuitune.cli.watching import LOOK_EVERY, Links, device_name, read_watches, warn_if_paused
from tuitune.display.results import latest_request
from tuitune.engine.errors import TuituneError
from tuitune.engine.service import queueing
from tuitune.engine.service.client import Watch
from tuitune.engine.store.records import Ended, Unqueued


def add_flags(parser: ArgumentParser) -> None:
    add_json(parser)
    add_device(parser, "only this device's run")
    add_host(parser)


def run(arguments: Namespace) -> int:
    statuses: list[Exit] = []
    awaited: list[Watch] = []
    links = Links()
    with hosts_of(arguments) as hosts, reporter_for(arguments.json, detach=False) as reporter:
        reporter.is_of_several = True
        errands = Errands(hosts, lambda host: _latest(read_watches(host, arguments.device)))
        while errands.pending or awaited:
            for _, watches in errands.finished(wait=False):
                awaited += watches
                for watch in watches:
                    warn_if_paused(watch)
            links.mind(hosts, awaited)
            for watch in list(awaited):
                try:
                    statuses += _endings(watch, reporter)
                    if watch.state == "idle":
                        awaited.remove(watch)
                except TuituneError as error:  # its file cannot be read, and the other runs go on
                    warn(f"{device_name(watch)}: {error}")
                    statuses.append(Exit.ERROR)
                    awaited.remove(watch)
            if errands.pending or awaited:
                time.sleep(LOOK_EVERY)
    if not statuses and not errands.has_failed:
        folders = ", ".join(host.naming(host.folder) for host in hosts)
        raise TuituneError(
            f"there is no run to wait for in {folders}; start one with `tuitune tune --detach`"
        )
    return worst(statuses + [Exit.ERROR] * errands.has_failed)


def _latest(watches: list[Watch]) -> list[Watch]:
    """Those that are busy or else the last to start, with any that ran at the same time."""
    begun = {watch: watch.database.started.at for watch in watches if watch.database.started}
    busy = [at for watch, at in begun.items() if watch.state != "idle"]
    since = min(busy) if busy else max(begun.values(), default=0)
    return [
        watch for watch, at in begun.items() if watch.state != "idle" or max(at, _last_sign(watch)) >= since
    ]


def _last_sign(watch: Watch) -> float:
    """A killed run has no end but its last trial."""
    if ended := watch.database.ended:
        return ended.at
    return max((t.at for state in watch.database.cases.values() for t in state.trials.values()), default=0)


def _endings(watch: Watch, reporter: Reporter) -> Iterator[Exit]:
    """Those since the last look."""
    for record in watch.news():
        if type(record) is Ended and queueing.is_next_due(watch.database):
            yield _report(watch, reporter)
        elif type(record) is Unqueued and record.reason:
            reporter.never_ran(watch, f"it has left the queue: {record.reason}", Exit.ERROR)
            yield Exit.ERROR
    reporter.tick(watch)
    if watch.state == "idle":
        yield _report(watch, reporter)


def _report(watch: Watch, reporter: Reporter) -> Exit:
    request = latest_request(watch.database)
    reporter.ended(watch, request, status := exit_status(watch, request))
    return status
