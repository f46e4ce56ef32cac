"""Follows the sensors from a safe distance: a query to a card in trouble can hang or crash."""

import contextlib
import time
from collections.abc import Iterator, Sequence, Set
from pathlib import Path
from typing import NamedTuple

from tuitune.engine.host import children
from tuitune.engine.host.devices import Listing
from tuitune.engine.host.feed import Feed
from tuitune.engine.host.sensors.reading import Reading, SensorJob

_PATIENCE = 10.0
_RETRY_AFTER = 60.0


class Sensors:
    def __init__(
        self, listings: Sequence[Listing], interval: float = 2.0, patience: float = _PATIENCE
    ) -> None:
        readable = (one for one in listings if one.device.is_cpu or one.details.get("pci_address"))
        self._job, self._silence = SensorJob(tuple(readable), interval), interval + patience
        self._feed: Feed[Reading] | None = None
        self._started_at = -_RETRY_AFTER
        self._due: dict[str, float] = {}  # when each device has been silent for too long
        self._latest: dict[str, Reading] = {}

    @property
    def expected(self) -> Set[str]:
        """The devices that may yet give a reading."""
        return self._due.keys()

    def latest(self, wait: float = 0) -> dict[str, Reading]:
        """By the listings' ids, for those that have sensors."""
        self._latest = self._latest | {reading.device: reading for reading in self.take(wait)}
        return self._latest

    def take(self, wait: float = 0) -> list[Reading]:
        """The readings since the last call; the first call starts them.

        Sensors that fall silent give one reading that names the trouble.
        """
        if not self._feed or self._feed.ending:
            self._start()
        if not self._feed:
            return []
        readings, now = self._feed.take(wait), time.monotonic()
        for reading in readings:
            self._due[reading.device] = now + self._silence
            if reading.is_empty:
                del self._due[reading.device]
        ending = self._feed.ending
        for device in [device for device, due in self._due.items() if ending or due < now]:
            del self._due[device]
            trouble = f"the sensors' reader {ending}" if ending else "the sensors do not answer"
            readings.append(Reading(device, time.time(), trouble=trouble))
        return [reading for reading in readings if not reading.is_empty]

    def close(self) -> None:
        """A later `take` starts them again."""
        if self._feed:
            self._feed.close()
        self._feed, self._started_at, self._due = None, -_RETRY_AFTER, {}

    def _start(self) -> None:
        if not self._job.listings or (now := time.monotonic()) < self._started_at + _RETRY_AFTER:
            return
        self._started_at = now
        try:
            self._feed = Feed("tuitune.engine.host.sensors.main", self._job, Reading, children.environment())
        except OSError:  # no process can be started now, and nothing depends on this one
            return
        self._due = {listing.id: now + self._silence for listing in self._job.listings}


class Readings(NamedTuple):
    readings: tuple[Reading, ...] = ()


class Examination(NamedTuple):
    """A question for a host: one reading of each device that has sensors."""

    listings: tuple[Listing, ...]

    def answer(self, folder: Path) -> Iterator[Readings]:
        with contextlib.closing(Sensors(self.listings)) as sensors:
            found = sensors.latest()
            while sensors.expected - found.keys():
                found = sensors.latest(wait=0.1)
        yield Readings(tuple(found.values()))
