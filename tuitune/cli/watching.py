"""The databases of hosts, as commands read and follow them."""

from collections.abc import Iterable, Sequence

from tuitune.cli.exits import warn
from tuitune.engine.errors import TuituneError, printable
from tuitune.engine.service.client import Watch
from tuitune.engine.service.control import of_devices
from tuitune.engine.service.host import Host, host_flag
from tuitune.engine.service.questions import Survey

LOOK_EVERY = 0.2  # seconds, for a command that follows runs


class Links:
    """Tells the user what becomes of the links of a command that lasts."""

    def __init__(self) -> None:
        self._lost: set[Host] = set()

    def mind(self, hosts: Iterable[Host], awaited: Iterable[Watch]) -> None:
        names = {watch.host for watch in awaited}
        for host in (host for host in hosts if host.name in names):
            if (host.link == "lost") != (host in self._lost):
                self._lost ^= {host}
                lost = f"{host.trouble}; runs there go on, and this waits for the link"
                warn(host.naming(lost if host in self._lost else "the link is back"))


def watches_on(host: Host) -> list[Watch]:
    """Of all its databases. They can be read at once."""
    host.catch_up()
    watches = [host.watch(path) for path in host.databases()]
    host.catch_up()
    if host.trouble:
        warn(host.naming(host.trouble))
    return watches


def read_watches(host: Host, devices: Sequence[str]) -> list[Watch]:
    """Of its databases for those devices, up to date. One bad file hides no other."""
    watches = []
    for watch in watches_on(host):
        try:
            watch.update()
            watches.append(watch)
        except TuituneError as error:
            warn(host.naming(error))
    return of_devices(watches, devices, lambda: host.ask_once(Survey()).inventory)


def warn_if_paused(watch: Watch) -> None:
    if watch.state == "paused":
        warn(f"{device_name(watch)}: the run is paused; `tuitune resume{host_flag(watch.host)}` continues it")


def device_name(watch: Watch) -> str:
    """With its host, unless that is this machine."""
    database = watch.database
    name = database.device.name if database.device else printable(database.path.name)
    return f"{watch.host}: {name}" if watch.host else name
