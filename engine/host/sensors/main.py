"""The process that reads the sensors. Each device has a thread, so one that hangs holds up no other."""

import queue
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator

from tuitune.engine.host import feed
from tuitune.engine.host.devices import Listing
from tuitune.engine.host.sensors import sysfs
from tuitune.engine.host.sensors.processor import Processor
from tuitune.engine.host.sensors.reading import Reading, SensorJob

_NVIDIA = 0x10DE
_FIRST_WINDOW = 0.25  # some figures are differences between two looks


def readings(job: SensorJob) -> Iterator[Reading]:
    taken: queue.SimpleQueue[Reading] = queue.SimpleQueue()
    chips = defaultdict(list)  # several drivers may list the same one
    for listing in job.listings:
        chips[listing.device.is_cpu or listing.details["pci_address"]].append(listing)
    for listings in chips.values():
        threading.Thread(target=_follow, args=(listings, job.interval, taken.put), daemon=True).start()
    while True:
        yield taken.get()


def _follow(listings: list[Listing], interval: float, tell: Callable[[Reading], None]) -> None:
    read = _reader_for(listings[0])
    read()
    time.sleep(_FIRST_WINDOW)
    while True:
        reading = read()
        for listing in listings:
            tell(reading._replace(device=listing.id, at=time.time()))
        if reading.is_empty:
            return
        time.sleep(interval)


def _reader_for(listing: Listing) -> Callable[[], Reading]:
    if listing.device.is_cpu:
        return Processor().read
    address = str(listing.details["pci_address"])
    if listing.details.get("vendor_id") == _NVIDIA:
        from tuitune.engine.host.sensors import nvml  # slow to import

        if card := nvml.card_at(address):
            return card.read
    return sysfs.Card(address).read


if __name__ == "__main__":
    feed.serve(SensorJob, readings)
