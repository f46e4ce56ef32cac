"""`tuitune tune`: starts the engines, and follows them until they end."""

import contextlib
import os
import sys
import time
from argparse import ArgumentParser, Namespace

from tuitune.cli.exits import Exit, warn, worst
from tuitune.cli.flags import add_json
from tuitune.cli.following import Followed, Stopper
from tuitune.cli.hosts import Errands, hosts_of
from tuitune.cli.orders import add_run_flags, dry_run, orders_for
from tuitune.cli.reporter import Reporter
from tuitune.cli.reporting import reporter_for
from tuitune.cli.selection import selection_of
from tuitune.cli.watching import LOOK_EVERY, Links
from tuitune.engine.errors import TuituneError
from tuitune.engine.service.host import Host


def add_flags(parser: ArgumentParser) -> None:
    add_json(parser)
    parser.add_argument("--detach", action="store_true", help="start the run, and return at once")
    add_run_flags(parser)


def run(arguments: Namespace) -> int:
    if arguments.dry_run:
        return dry_run(arguments, arguments.json)
    selection, stopper, statuses = selection_of(arguments), Stopper(), []

    def begin_on(host: Host) -> list[Followed]:
        """Nothing is printed until all have started, so that a closed output starts no fewer."""
        orders, runs = orders_for(host, selection, arguments), []
        stopper.begun_on.add(host)
        for order in orders:
            if stopper.signals:
                statuses.append(Exit.STOPPED)
                break
            try:
                runs.append(Followed(host, order))
                stopper.add(runs[-1])
            except TuituneError as error:
                if len(orders) == 1:
                    raise
                warn(error)
                statuses.append(Exit.ERROR)
        return runs

    with stopper, hosts_of(arguments) as hosts:
        detach = arguments.detach
        if detach and "SLURM_JOB_ID" in os.environ and any(host.is_local for host in hosts):
            warn("Slurm ends a job's processes when its script ends, so this stays in the foreground")
            detach = False
        errands = Errands(hosts, begin_on)
        try:
            with reporter_for(arguments.json, detach) as reporter:
                reporter.is_of_several = len(hosts) > 1
                statuses += _follow(errands, reporter, stopper, detach)
        except OSError as error:  # a closed pipe or terminal, or a full disk
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            for _ in errands.finished():
                pass
            if stopper.signals:
                stopper.finish()
                return Exit.STOPPED
            warn(f"cannot print: {error.strerror}; the run goes on, and `tuitune` attaches to it")
            return Exit.ERROR
    return worst(statuses + [Exit.ERROR] * errands.has_failed)


def _follow(
    errands: Errands[list[Followed]], reporter: Reporter, stopper: Stopper, detach: bool
) -> list[Exit]:
    runs: list[Followed] = []
    links = Links()
    with contextlib.ExitStack() as stack:
        while True:
            for _, begun in errands.finished(wait=False):
                runs += begun
                reporter.is_of_several |= len(runs) > 1
                for one in begun:
                    stack.enter_context(one.watch)
                    one.announce(reporter)
            unfinished = [one for one in runs if one.status is None and (stopper.signals or not detach)]
            links.mind(errands.hosts, (one.watch for one in unfinished))
            for one in unfinished:
                one.advance(reporter)
            # After a signal, a host that has not begun is not waited for.
            awaited = [host for host in errands.pending if not stopper.signals or host in stopper.begun_on]
            if not awaited and all(one.status is not None for one in unfinished):
                return [one.status or Exit.DONE for one in runs] + [Exit.STOPPED] * len(errands.pending)
            time.sleep(LOOK_EVERY)
