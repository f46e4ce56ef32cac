"""`--host`: which machines a command is for."""

import contextlib
import queue
import threading
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator, Sequence
from typing import Generic, TypeVar

from tuitune.cli.exits import warn
from tuitune.engine.errors import TuituneError, UsageError
from tuitune.engine.host.config import Config, HostSettings, config_path, read_config
from tuitune.engine.service.host import Host, LocalHost
from tuitune.engine.store.folder import database_folder

T = TypeVar("T")

LOCAL, ALL = "local", "all"


def add_host(parser: ArgumentParser) -> None:
    text = f"whatever `ssh H` reaches; `{ALL}` in the config file; `{LOCAL}` for this machine (repeatable)"
    parser.add_argument("--host", metavar="H", action="append", default=[], help=text)


def hosts_of(arguments: Namespace) -> contextlib.AbstractContextManager[list[Host]]:
    """Those that `--host` names, or this machine. Links are made meanwhile, all at once."""
    config, names = read_config() if arguments.host else Config({}), arguments.host or [LOCAL]
    if ALL in names and not config.hosts:
        raise UsageError(f"--host {ALL} is for the hosts in {config_path()}, which has none; name a host")
    names = [one for name in names for one in (config.hosts if name == ALL else [name])]
    return _opened(names, config, arguments.db)


def other_hosts(arguments: Namespace) -> contextlib.AbstractContextManager[list[Host]]:
    """Those of the config file, which the app shows beside this machine unless `--host` names any."""
    config = Config({}) if arguments.host else read_config()
    return _opened([name for name in config.hosts if name != LOCAL], config, None)


@contextlib.contextmanager
def _opened(names: Sequence[str], config: Config, db: str | None) -> Iterator[list[Host]]:
    with contextlib.ExitStack() as stack:
        yield [stack.enter_context(_host(name, config, db)) for name in dict.fromkeys(names)]


def _host(name: str, config: Config, db: str | None) -> Host:
    if name == LOCAL:
        return LocalHost(database_folder(db))
    from tuitune.engine.remote.host import RemoteHost  # only now, since most commands need none

    settings = config.hosts.get(name, HostSettings())
    return RemoteHost(name, settings._replace(db=db or settings.db))


class Errands(Generic[T]):
    """One piece of work on each host, all at once, so that a slow host holds up no other."""

    def __init__(self, hosts: Sequence[Host], work: Callable[[Host], T]) -> None:
        self.hosts, self.pending, self.has_failed = hosts, list(hosts), False
        self._work = work
        self._results = queue.SimpleQueue[tuple[Host, T | Exception]]()
        for host in hosts:
            if len(hosts) == 1:  # its error is the command's
                self._results.put((host, work(host)))
            else:
                threading.Thread(target=self._attempt, args=(host,), daemon=True).start()

    def finished(self, wait: bool = True) -> Iterator[tuple[Host, T]]:
        """Yields results as they come, and warns of the hosts that have failed."""
        while self.pending and (wait or not self._results.empty()):
            host, result = self._results.get()
            self.pending.remove(host)
            if isinstance(result, TuituneError):
                warn(host.naming(result))
                host.close()  # or it would go on trying to log in
                self.has_failed = True
            elif isinstance(result, Exception):
                raise result
            else:
                yield host, result

    def _attempt(self, host: Host) -> None:
        try:
            self._results.put((host, self._work(host)))
        except Exception as error:
            self._results.put((host, error))
