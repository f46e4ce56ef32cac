"""A host as the app follows it: its link, its devices, its load and their health."""

import asyncio
import contextlib
from collections import deque
from typing import TYPE_CHECKING

from tuitune.engine.errors import TuituneError, printable
from tuitune.engine.host.devices import Inventory
from tuitune.engine.service.host import Host, LinkState
from tuitune.ui.background import each_in_background, in_background

if TYPE_CHECKING:  # the first screen does without them
    from tuitune.display.health import History
    from tuitune.engine.service.questions import Devices, Sample

_MOST_SAMPLES = 1200
_FIRST_SAMPLES = 4  # are shown in any case: the sensors take a moment to start
_RETRY_SECONDS = 2.0


class Machine:
    def __init__(self, host: Host) -> None:
        self.host, self.name = host, printable(host.name)
        self.devices: Devices | None = None  # None while the drivers are being asked
        self.inventory: Inventory | None = None
        self.load: Sample | None = None
        self.health: dict[str, History] = {}  # by the listings' ids, for those that have sensors
        self.is_sampled = False  # it costs a process, so it begins only once it is of use
        self._survey_error, self._count = "", 0
        self._samples: deque[Sample] = deque(maxlen=_MOST_SAMPLES)

    @property
    def link(self) -> LinkState:
        return self.host.link

    @property
    def trouble(self) -> str:
        """With the remedy."""
        return printable(self.host.trouble or self._survey_error)

    @property
    def logout_warning(self) -> str:
        warning = self.devices and self.devices.logout_warning
        return self.host.naming(warning) if warning else ""

    @property
    def is_awaited(self) -> bool:
        """Whether its devices should be known soon."""
        return not (self.inventory or self._survey_error or self.link == "lost")

    async def survey(self, shard: tuple[int, ...]) -> "Devices":
        """Goes on asking until there is an answer."""

        def ask() -> "Devices":
            from tuitune.engine.service.questions import Survey

            return self.host.ask_once(Survey(shard))

        while not self.devices:
            try:
                self.devices = await in_background(ask)
            except TuituneError as error:
                self._survey_error = "" if self.link == "lost" else str(error)
                await asyncio.sleep(_RETRY_SECONDS if self.link == "lost" else 10 * _RETRY_SECONDS)
        self.inventory, self._survey_error = self.devices.inventory, ""
        return self.devices

    async def sample(self) -> None:
        """Has no end. It needs the survey."""
        from tuitune.engine.service.questions import Sampling

        question = Sampling(tuple(self.inventory.usable if self.inventory else ()))
        while True:
            with contextlib.suppress(TuituneError):  # a lost link shows as such
                await each_in_background(lambda: self.host.ask(question), self._receive)
            await asyncio.sleep(_RETRY_SECONDS)

    def take_samples(self) -> None:
        """Until this is called, the figures stand still, and a screen that shows them sends nothing."""
        while self._samples:
            from tuitune.display.health import History

            self.load = self._samples.popleft()
            known = {listing.id for listing in self.inventory.listings} if self.inventory else set()
            for reading in self.load.health:
                if reading.device in known and not reading.is_empty:
                    self.health.setdefault(reading.device, History()).add(reading)

    def _receive(self, sample: "Sample") -> None:
        self._samples.append(sample)
        self._count += 1
        if self._count <= _FIRST_SAMPLES:
            self.take_samples()
