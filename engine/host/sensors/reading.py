"""What sensors report. It may come from another release, so it only ever gains fields with defaults."""

from typing import Annotated, NamedTuple

from tuitune.engine.codec import Then
from tuitune.engine.host.devices import Listing

# What may hold a clock down.
HEAT, POWER_LIMIT, POWER_SUPPLY, HARDWARE = "heat", "the power limit", "the power supply", "the hardware"
CLOCK_SETTING = "a clock setting"

# Another host's readings are drawn every second, however much it sends.
_Words = Annotated[str, Then(lambda text: text[:300])]
_FEW = Then(lambda items: items[:16])


class Process(NamedTuple):
    """One that uses the device."""

    pid: int
    name: _Words = ""  # empty if it is out of sight, as from inside a container
    memory: int | None = None  # bytes on the device
    load: float | None = None  # on a CPU, in percent of one core
    session: int = 0  # an engine shares it with its workers
    is_tuitune: bool = False

    def __str__(self) -> str:
        return f"{self.name} (process {self.pid})" if self.name else f"process {self.pid}"


class Reading(NamedTuple):
    """One device at one moment. What has no sensor is None."""

    device: str = ""  # the id of its listing
    at: float = 0.0
    temperature: float | None = None  # degrees Celsius
    temperature_limit: float | None = None
    clock: float | None = None  # MHz
    clock_limit: float | None = None
    power: float | None = None  # watts
    power_limit: float | None = None
    memory: float | None = None  # bytes in use
    memory_limit: float | None = None
    load: float | None = None  # percent of the time
    throttled_by: Annotated[tuple[_Words, ...], _FEW] = ()
    processes: Annotated[tuple[Process, ...], _FEW] = ()
    trouble: _Words = ""  # why there are no figures, though there are sensors

    @property
    def is_empty(self) -> bool:
        """Such a reading is the device's last: it has no sensor."""
        return self == Reading(self.device, self.at)

    @property
    def others(self) -> list[Process]:
        return [process for process in self.processes if not process.is_tuitune]


class SensorJob(NamedTuple):
    """To the process that reads them."""

    listings: tuple[Listing, ...]
    interval: float
