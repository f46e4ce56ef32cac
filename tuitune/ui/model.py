"""All that the screens show: the devices, their databases, and the plan being drafted."""

import contextlib
import time
from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path

from tuitune.engine.errors import TuituneError
from tuitune.engine.host.devices import Inventory, Listing
from tuitune.engine.planning.plan import Selection
from tuitune.engine.sharing.clblas_kdb import is_kdb, read_kdb
from tuitune.engine.store import logfile
from tuitune.engine.store.folder import database_path, databases_in, near_match
from tuitune.ui.draft import Draft
from tuitune.ui.machine import Machine
from tuitune.ui.tracker import Tracker

_READING_SLICE = 0.02


class Model:
    def __init__(
        self,
        folder: Path,
        selection: Selection,
        device_names: Sequence[str] = (),
        inspecting: bool = False,
        file: Path | None = None,
    ) -> None:
        """Raises TuituneError if the folder or the file cannot be read."""
        self.folder, self.inspecting, self._device_names = folder, inspecting, device_names
        self.draft = Draft(selection)
        self.machine = Machine()
        self.inventory: Inventory | None = None  # None while the drivers are being asked
        self.picked: list[Listing] = []
        self.warning = ""
        self.near_match = cache(partial(near_match, folder))  # it reads every database's header
        self.trackers: dict[Path, Tracker] = {}
        self._only_file = bool(file)
        if file and is_kdb(file):
            self.trackers[file] = Tracker(file, read_kdb(file))
        elif file:
            with logfile.open_log(file):
                self._track(file)
        else:
            for path in databases_in(folder):
                self._track(path)
        running = (tracker for path, tracker in self.trackers.items() if logfile.is_locked(path))
        self.running_at_start = next(running, None)
        self.current = self.running_at_start or next(iter(self.trackers.values()), None)

    @property
    def databases(self) -> list[Tracker]:
        return [tracker for tracker in self.trackers.values() if tracker.exists]

    @property
    def busy(self) -> list[Tracker]:
        return [tracker for tracker in self.trackers.values() if tracker.is_busy]

    def tracker_of(self, listing: Listing) -> Tracker:
        tracker = self._track(database_path(self.folder, listing.device, self.draft.selection.shard))
        if listing.usable and not tracker.listing:
            tracker.listing = listing
        return tracker

    def take_inventory(self, inventory: Inventory) -> None:
        """Raises TuituneError if `--device` names none of the devices."""
        self.inventory = inventory
        if inventory.usable or self._device_names:
            self.picked = inventory.choose(self._device_names)
        for listing in [] if self.inspecting else [*self.picked, *inventory.usable]:
            self.tracker_of(listing)
        if self.picked and not self.inspecting and (self._device_names or not self.running_at_start):
            self.current = self.tracker_of(self.picked[0])

    def pick(self, listing: Listing) -> None:
        """Adds a device. Two of one model share a database, so one replaces the other."""
        self.picked = [one for one in self.picked if one.device.identity != listing.device.identity]
        self.picked.append(listing)
        self.tracker_of(listing).listing = listing

    def next_database(self) -> None:
        if databases := self.databases:
            index = databases.index(self.current) + 1 if self.current in databases else 0
            self.current = databases[index % len(databases)]

    def look_for_databases(self) -> None:
        """Another terminal may start a run at any time."""
        with contextlib.suppress(TuituneError):
            for path in [] if self._only_file else databases_in(self.folder):
                self._track(path)
        self.current = self.current or next(iter(self.trackers.values()), None)

    def read(self) -> bool:
        """Reads for a moment, the database on show first. Returns whether all is read."""
        deadline = time.monotonic() + _READING_SLICE
        for tracker in sorted(self.trackers.values(), key=lambda tracker: tracker is not self.current):
            if not tracker.read(deadline):
                return False
            if self.inventory and not tracker.listing and (device := tracker.database.device):
                last_run = tracker.database.started
                tracker.listing = self.inventory.listing_for(last_run.device if last_run else device)
        return True

    def close(self) -> None:
        for tracker in self.trackers.values():
            tracker.close()

    def _track(self, path: Path) -> Tracker:
        if path not in self.trackers:
            self.trackers[path] = Tracker(path)
        return self.trackers[path]
