"""What the app and the commands ask of any host."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, NamedTuple

from tuitune.engine.codec import Then
from tuitune.engine.host.devices import Inventory, Listing
from tuitune.engine.host.discovery import discover
from tuitune.engine.host.sensors.reading import Reading
from tuitune.engine.libraries.registry import library
from tuitune.engine.planning.plan import Request, keys_with_work
from tuitune.engine.service.client import Watch, logout_warning
from tuitune.engine.service.hook import Hook
from tuitune.engine.service.protocol import Command
from tuitune.engine.service.starting import Beginning, begin, foresee, withdraw
from tuitune.engine.store.folder import database_path, near_match

SAMPLE_EVERY = 1.0  # seconds
MOST_DEVICES = 128  # of another host


def _with_sound_details(listing: Listing) -> Listing:
    """Without text where readers of the details count on a number."""
    unsound = [name for name in ("clock_mhz", "cache") if isinstance(listing.details.get(name), str)]
    return listing._replace(
        details={name: one for name, one in listing.details.items() if name not in unsound}
    )


class Place(NamedTuple):
    """Where a device's results go."""

    listing: Annotated[Listing, Then(_with_sound_details)]
    database: bytes
    is_new: bool = False  # the device has no database yet, apart from shards
    near_match: str = ""

    @property
    def path(self) -> Path:
        return Path(os.fsdecode(self.database))


def _few_and_distinct(places: tuple[Place, ...]) -> tuple[Place, ...]:
    """Viewers know a device by its id."""
    return tuple({place.listing.id: place for place in places[:MOST_DEVICES]}.values())


class Devices(NamedTuple):
    places: Annotated[tuple[Place, ...], Then(_few_and_distinct)] = ()
    troubles: tuple[str, ...] = ()
    has_remedy: bool = False
    logout_warning: str = ""

    @property
    def inventory(self) -> Inventory:
        return Inventory(tuple(place.listing for place in self.places), self.troubles, self.has_remedy)

    def place_of(self, listing: Listing) -> Place:
        return next(place for place in self.places if place.listing is listing)


class Survey(NamedTuple):
    shard: tuple[int, ...] = ()

    def answer(self, folder: Path) -> Iterator[Devices]:
        found, shard = discover(), (self.shard[0], self.shard[1]) if self.shard else None
        places = tuple(
            Place(
                one,
                os.fsencode(database_path(folder, one.device, shard)),
                is_new=not os.path.lexists(database_path(folder, one.device)),
                near_match=near_match(folder, one.device) or "",
            )
            for one in found.listings
        )
        yield Devices(places, found.troubles, found.has_remedy, logout_warning() or "")


class Begun(NamedTuple):
    how: Beginning
    done: tuple[str, ...] = ()  # after a dry run: the keys of the cases that need no work


class Begin(NamedTuple):
    database: bytes
    listing: Listing
    request: Request
    engines: int = 1  # started together on this host
    queue: bool = False
    on_end: bytes | None = None  # None: as the host's config file says
    dry_run: bool = False
    enclosure: bytes = b""  # of the scope

    def answer(self, folder: Path) -> Iterator[Begun]:
        listing, request, hook = self.listing, self.request, Hook.wanted(self.on_end)
        tunable = library(request.library)(listing.device)
        with _watch(self.database) as watch:
            if self.dry_run:
                how = foresee(watch, listing, request, self.queue)
                to_do = keys_with_work(watch.database, request, tunable)
                begun = Begun(how, tuple(case.key for case in request.cases if case.key not in to_do))
            else:
                if self.enclosure:
                    tunable.receive(self.enclosure)
                begun = Begun(begin(watch, listing, request, self.engines, self.queue, hook))
        yield begun


class Done(NamedTuple):
    withdrawn: int = 0


class Steer(NamedTuple):
    database: bytes
    command: Command

    def answer(self, folder: Path) -> Iterator[Done]:
        with _watch(self.database) as watch:
            watch.insist(self.command)
        yield Done()


class Withdraw(NamedTuple):
    """Takes a request out of the queue, or without a ticket all of them."""

    database: bytes
    ticket: str = ""

    def answer(self, folder: Path) -> Iterator[Done]:
        with _watch(self.database) as watch:
            count = withdraw(watch, self.ticket)
        yield Done(count)


_Share = Annotated[float, Then(lambda share: min(max(share, 0.0), 1.0))]


class Sample(NamedTuple):
    """A host's load."""

    cores: int
    cpu: _Share  # of all cores
    memory: _Share
    memory_total: Annotated[int, Then(lambda size: max(size, 1))]
    health: tuple[Reading, ...] = ()  # the latest of each device that has sensors


class Sampling(NamedTuple):
    """Has no end."""

    listings: tuple[Listing, ...] = ()

    def answer(self, folder: Path) -> Iterator[Sample]:
        import psutil  # the app starts sooner without these

        from tuitune.engine.host.sensors.watch import Sensors

        with contextlib.closing(Sensors(self.listings)) as sensors:
            sensors.latest()  # starts them
            while True:
                cpu, memory = psutil.cpu_percent(SAMPLE_EVERY) / 100, psutil.virtual_memory()
                used, health = 1 - memory.available / memory.total, tuple(sensors.latest().values())
                yield Sample(psutil.cpu_count() or 1, cpu, used, memory.total, health)


def _watch(database: bytes) -> Watch:
    return Watch(Path(os.fsdecode(database)))
