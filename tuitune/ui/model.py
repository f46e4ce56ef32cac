"""All that the screens show: the hosts, their devices and databases, and the plan being drafted."""

import contextlib
import time
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from tuitune.engine.errors import TuituneError
from tuitune.engine.planning.plan import Selection
from tuitune.engine.service.host import Host
from tuitune.engine.sharing.clblas_kdb import is_kdb, read_kdb
from tuitune.engine.store import logfile
from tuitune.ui.machine import Machine
from tuitune.ui.tracker import Card, Tracker

if TYPE_CHECKING:
    from tuitune.ui.draft import Draft

_READING_SLICE = 0.04


class Wishes(NamedTuple):
    """What the command line asks for."""

    selection: Selection = Selection()
    devices: Sequence[str] = ()
    inspecting: bool = False
    file: Path | None = None  # to inspect, in place of the folder's databases
    queue: bool = False
    on_end: bytes | None = None


class Model:
    def __init__(self, wishes: Wishes, hosts: Sequence[Host], others: Sequence[Host] = ()) -> None:
        """The plan is for `hosts`; `others` are only shown. Raises TuituneError for what cannot be read."""
        self.wishes = wishes
        self.machines = [Machine(host) for host in (*hosts, *others)]
        self.cards: list[Card] = []
        self.picked: list[Card] = []  # for the plan
        self.named = self.machines[: len(hosts)]
        self._to_pick_on = self.named  # until the user has picked
        self._trackers: dict[tuple[Machine, Path], Tracker] = {}
        first, file = self.machines[0], wishes.file
        if file and is_kdb(file):
            self._trackers[first, file] = Tracker(first, file, read_kdb(file))
        elif file:
            with logfile.open_log(file):
                self._track(first, file)
        else:
            for machine in (one for one in self.machines if one.host.is_local):
                for path in machine.host.databases():
                    self._track(machine, path)
        self.running_at_start = [tracker for tracker in self.trackers if logfile.is_locked(tracker.path)]
        self.current = next(iter(self.running_at_start or self.trackers), None)  # the database on show

    @cached_property
    def draft(self) -> "Draft":
        from tuitune.ui.draft import Draft  # it loads every library, which the first screen does without

        return Draft(self.wishes.selection)

    @property
    def trackers(self) -> list[Tracker]:
        return list(self._trackers.values())

    @property
    def databases(self) -> list[Tracker]:
        """Host by host."""
        existing = (tracker for tracker in self._trackers.values() if tracker.exists)
        return sorted(existing, key=lambda tracker: self.machines.index(tracker.machine))

    @property
    def busy(self) -> list[Tracker]:
        return [tracker for tracker in self._trackers.values() if tracker.is_busy]

    @property
    def awaited(self) -> list[Machine]:
        """Those whose devices will join the picked ones."""
        return [machine for machine in self._to_pick_on if machine.is_awaited]

    @property
    def is_at_rest(self) -> bool:
        """Whether all runs are paused, and there is one."""
        return {tracker.state for tracker in self.busy} == {"paused"}

    def cards_of(self, machine: Machine) -> list[Card]:
        return [card for card in self.cards if card.machine is machine]

    async def survey(self, machine: Machine) -> None:
        """Raises TuituneError if `--device` names none of its devices."""
        devices = await machine.survey(self.wishes.selection.shard or ())
        inventory, names = devices.inventory, self.wishes.devices
        cards = {
            place.listing.id: Card(
                machine,
                place.listing,
                self._track(machine, place.path) if place.listing.usable else None,
                place.near_match,
            )
            for place in devices.places
        }
        self.cards += cards.values()
        for card in (cards[listing.id] for listing in inventory.usable):
            assert card.tracker
            card.tracker.card = card.tracker.card or card
        if machine not in self._to_pick_on or not (inventory.usable or names):
            return
        is_first = not self.picked
        for listing in inventory.choose(names):
            self._add_pick(cards[listing.id])
        if is_first and not self.wishes.inspecting and (names or not self.busy):
            self.current = self.picked[0].tracker

    def pick(self, cards: Sequence[Card]) -> None:
        """As the user's own choice, in place of those picked so far."""
        self.picked, self._to_pick_on = [], []
        for card in cards:
            self._add_pick(card)

    def next_database(self) -> None:
        if databases := self.databases:
            index = databases.index(self.current) + 1 if self.current in databases else 0
            self.current = databases[index % len(databases)]

    def look_for_databases(self) -> None:
        """Another terminal may start a run at any time."""
        for machine in [] if self.wishes.file else self.machines:
            with contextlib.suppress(TuituneError):
                for path in machine.host.databases():
                    self._track(machine, path)
        self.current = self.current or next(iter(self.databases), None)

    def read(self) -> bool:
        """Reads for a moment, the database on show first. Returns whether all that has come is read."""
        deadline = time.monotonic() + _READING_SLICE
        for tracker in sorted(self._trackers.values(), key=lambda tracker: tracker is not self.current):
            if not tracker.read(deadline):
                return False
            tracker.card = self._card_of(tracker)
        return True

    def close(self) -> None:
        for tracker in self._trackers.values():
            tracker.close()

    def _add_pick(self, card: Card) -> None:
        """Two of one model in one host share a database, so one replaces the other."""
        assert card.tracker
        self.picked = [*(one for one in self.picked if one.tracker is not card.tracker), card]
        card.tracker.card = card

    def _card_of(self, tracker: Tracker) -> Card | None:
        live, database, inventory = tracker.watch.live, tracker.database, tracker.machine.inventory
        cards = {card.listing.id: card for card in self.cards_of(tracker.machine) if card.tracker}
        if live and (card := cards.get(live.device)) and database.device:
            return card if card.listing.device.identity == database.device.identity else tracker.card
        if tracker.card or not inventory or not (device := (database.started or database).device):
            return tracker.card
        listing = inventory.listing_for(device)
        return cards.get(listing.id) if listing else None

    def _track(self, machine: Machine, path: Path) -> Tracker:
        if (machine, path) not in self._trackers:
            self._trackers[machine, path] = Tracker(machine, path)
        return self._trackers[machine, path]
