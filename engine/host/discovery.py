"""Lists the devices from a child process, since a driver may crash or hang merely on being loaded."""

import io
import subprocess
import time

from tuitune.engine import codec, framing
from tuitune.engine.host import children
from tuitune.engine.host.devices import Inventory, Listing
from tuitune.engine.host.drivers import driver_files

TIME_LIMIT = 20.0
PATIENCE = 4.0  # after this long, the drivers are asked one by one as well


def discover(time_limit: float = TIME_LIMIT) -> Inventory:
    deadline = time.monotonic() + time_limit
    probes = [_Probe()]
    try:
        if not isinstance(probes[0].result(min(deadline, time.monotonic() + PATIENCE)), Inventory):
            probes += map(_Probe, driver_files())
        together = probes[0].result(deadline)
        if isinstance(together, Inventory):
            return together
        return _merge(probes[1:], max(deadline, time.monotonic() + min(time_limit, PATIENCE)), together)
    finally:
        for probe in probes:
            probe.end()


class _Probe:
    def __init__(self, driver_file: str = "") -> None:
        self.driver_file = driver_file
        self._process = subprocess.Popen(
            children.command("tuitune.engine.opencl.probe"),
            env=children.environment(driver_file),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )
        self._output: tuple[bytes, bytes] | None = None

    def result(self, deadline: float) -> Inventory | str:
        """What it found, or what went wrong."""
        try:
            self._output = self._output or self._process.communicate(
                timeout=max(0.05, deadline - time.monotonic())
            )
            return framing.Reader(Inventory).read(io.BytesIO(self._output[0]))
        except subprocess.TimeoutExpired:
            return "hangs"
        except (EOFError, codec.Malformed):
            last_words = (
                self._output[1].decode(errors="replace").strip().rpartition("\n")[2] if self._output else ""
            )
            return children.describe_exit(self._process.returncode) + (
                f": {last_words[:200]}" if last_words else ""
            )

    def end(self) -> None:
        children.kill_group(self._process.pid)
        for pipe in filter(None, (self._process.stdout, self._process.stderr)):
            pipe.close()
        try:
            self._process.wait(1)
        except subprocess.TimeoutExpired:  # stuck in the kernel; there is nothing more to be done
            return


def _merge(probes: list[_Probe], deadline: float, fault: str) -> Inventory:
    listings: list[Listing] = []
    troubles: list[str] = []
    platforms: dict[object, int] = {}
    has_remedy = False
    for probe in probes:
        found = probe.result(deadline)
        if not isinstance(found, Inventory):
            troubles.append(f"the driver in {probe.driver_file} {found}")
            continue
        troubles += [one for one in found.troubles if one not in troubles]
        has_remedy |= found.has_remedy
        for one in found.listings:
            platform = one.device.platform, one.details.get("driver_library")
            identifier = f"{platforms.setdefault(platform, len(platforms))}:{one.id.partition(':')[2]}"
            listings.append(one._replace(id=identifier, driver_file=probe.driver_file))
    unique = {one.id: one for one in reversed(listings)}
    return Inventory(
        tuple(sorted(unique.values(), key=lambda one: one.id)),
        tuple(troubles or [f"loading the drivers {fault}"]),
        has_remedy,
    )
