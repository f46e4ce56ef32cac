"""Devices as people name and choose them."""

from collections.abc import Sequence
from typing import NamedTuple

from tuitune.engine.errors import TuituneError, UsageError
from tuitune.kernels.model.device import Device

INSTALL_ADVICE = (
    "install your GPU's OpenCL driver or, for the CPU, PoCL "
    "(apt install pocl-opencl-icd, or pip install 'pyopencl[pocl]')"
)


class Listing(NamedTuple):
    id: str
    device: Device
    details: dict[str, str | int | bool]
    problem: str = ""  # why it cannot be used
    driver_file: str = ""  # the .icd file to load alone, where loading all of them fails

    @property
    def usable(self) -> bool:
        return not self.problem

    @property
    def is_bundled_pocl(self) -> bool:
        """The PoCL that comes with pyopencl has an old LLVM, which does not know recent CPUs."""
        return "/pyopencl/.libs/" in str(self.details.get("driver_library"))

    @property
    def merit(self) -> tuple[int, ...]:
        device = self.device
        discrete = not device.is_cpu and not device.shares_host_memory
        power = device.compute_units * (int(self.details.get("clock_mhz", 0)) or 800)
        return device.type == "gpu", not device.is_cpu, discrete, not self.is_bundled_pocl, power


class Inventory(NamedTuple):
    listings: tuple[Listing, ...] = ()
    troubles: tuple[str, ...] = ()  # of platforms and drivers that gave no device
    has_remedy: bool = False  # whether one of those says what to do, so that there is nothing to install

    @property
    def usable(self) -> list[Listing]:
        """The best first."""
        return sorted((one for one in self.listings if one.usable), key=lambda one: one.merit, reverse=True)

    @property
    def why_none_usable(self) -> str:
        found = [f"{one.device.name}: {one.problem}" for one in self.listings] + list(self.troubles)
        advice = "" if self.has_remedy else f"; {INSTALL_ADVICE}"
        return f"no usable OpenCL device ({'; '.join(found) or 'no driver is installed'}){advice}"

    def choose(self, names: Sequence[str] = ()) -> list[Listing]:
        """The devices that `--device` names, one of each model; with no name, the best."""
        if not self.usable:
            raise TuituneError(self.why_none_usable)
        chosen: dict[object, Listing] = {}
        for one in [one for name in names for one in self._named(name)] or self.usable[:1]:
            chosen.setdefault(one.device.identity, one)
        return list(chosen.values())

    def listing_for(self, device: Device) -> Listing | None:
        """One of that model: with that very driver, if it is still there beside another."""
        alike = (one for one in self.usable if one.device.identity == device.identity)
        return max(alike, key=lambda one: one.device.driver == device.driver, default=None)

    def _named(self, name: str) -> list[Listing]:
        usable, word = self.usable, name.strip().lower()
        if word == "all":
            # Two drivers for the same CPU would only get in each other's way.
            cpu_platform = next((_platform(one) for one in usable if one.device.is_cpu), None)
            return [one for one in usable if not one.device.is_cpu or _platform(one) == cpu_platform]
        is_type = word in ("gpu", "cpu", "accelerator")
        matches = [one for one in self.listings if word in (one.id, one.device.type)]
        if not matches and word and not is_type:
            matches = [one for one in self.listings if word == one.device.name.lower()]
            matches = matches or [one for one in self.listings if word in _names(one)]
        if not matches:
            raise UsageError(f"no device matches {name!r}; choose one of {_menu(usable)}")
        working = [one for one in usable if one in matches]
        if not working:
            raise TuituneError(f"{matches[0].device.name} cannot be used: {matches[0].problem}")
        if not is_type and len({one.device.name for one in working if not one.device.is_cpu}) > 1:
            raise UsageError(f"{name!r} matches several devices; choose one of {_menu(working)}")
        return working[:1]


def _platform(listing: Listing) -> str:
    return listing.id.partition(":")[0]


def _names(listing: Listing) -> str:
    return f"{listing.device.name}\n{listing.details.get('board', '')}".lower()


def _menu(listings: Sequence[Listing]) -> str:
    return ", ".join(f"{one.id} ({one.device.name})" for one in listings)
