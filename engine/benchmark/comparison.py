"""Two sets of results side by side: before and after an upgrade, or from two machines."""

import math
from collections.abc import Sequence
from statistics import geometric_mean
from typing import NamedTuple, Self

from tuitune.engine.errors import UsageError
from tuitune.engine.store.database import Database
from tuitune.engine.store.records import Winner
from tuitune.kernels.model.device import Device

NOISE = 1.05  # rates that were taken at different times differ by this much anyway
BUSY_HOST = 0.25  # with this share of its cores taken, its BLAS is no fair peer


def ratio_of(before: float | None, after: float | None) -> float | None:
    """Of rates. A file may hold any number."""
    return after / before if before and after and 0 < after / before < math.inf else None


class Side(NamedTuple):
    device: Device
    winners: dict[str, Winner]

    @property
    def drivers(self) -> list[str]:
        """Under which its winners were found. A later check may have timed them under another."""
        return sorted({winner.stamp.driver for winner in self.winners.values()}) or [self.device.driver]


class Change(NamedTuple):
    """One side may lack the case."""

    key: str
    before: Winner | None
    after: Winner | None

    @property
    def rates(self) -> tuple[float | None, float | None]:
        return _rate(self.before), _rate(self.after)

    @property
    def ratio(self) -> float | None:
        before, after = self.before, self.after
        if before and after and not (before.case.flops and after.case.flops):  # it has no count of flops
            return ratio_of(after.seconds, before.seconds)
        return ratio_of(*self.rates)

    @property
    def is_other_size(self) -> bool:
        """One of them had to shrink."""
        return bool(self.before and self.after and self.before.case.flops != self.after.case.flops)

    @property
    def is_other_variant(self) -> bool:
        return bool(self.before and self.after and self.before.variant != self.after.variant)


class Trend(NamedTuple):
    """Of many ratios."""

    cases: int
    mean: float
    faster: int
    slower: int

    @classmethod
    def of(cls, ratios: Sequence[float]) -> Self | None:
        faster, slower = sum(one > NOISE for one in ratios), sum(one < 1 / NOISE for one in ratios)
        return cls(len(ratios), geometric_mean(ratios), faster, slower) if ratios else None

    @property
    def has_all_slowed(self) -> bool:
        """That points to the machine or the driver, and not to any one kernel."""
        return self.slower >= 0.8 * self.cases and self.mean < 0.9


class Comparison(NamedTuple):
    before: Side
    after: Side

    @property
    def changes(self) -> list[Change]:
        before, after = self.before.winners, self.after.winners
        return [Change(key, before.get(key), after.get(key)) for key in before | after]


def comparisons(
    before: Sequence[Database], after: Sequence[Database], names: Sequence[str] = ()
) -> list[Comparison]:
    """Each model with itself or, if they have none in common, the only device of one side with the other's.

    `names` are parts of the names, or the types, of the devices to keep.
    """
    olds, news = _sides(before, names), _sides(after, names)
    pairs = [Comparison(old, new) for old in olds for new in news]
    alike = [pair for pair in pairs if pair.before.device.identity == pair.after.device.identity]
    if not alike and min(len(olds), len(news)) > 1:
        found = ", ".join(side.device.name for side in (*olds, *news))
        raise UsageError(
            f"both sides have several devices, and none in common; pick with --device from {found}"
        )
    return alike or pairs


def _sides(databases: Sequence[Database], names: Sequence[str]) -> list[Side]:
    """A device's shards count as one."""
    sides: dict[object, Side] = {}
    for database in databases:
        if device := database.device:
            side = sides.setdefault(device.identity, Side(device, {}))
            for key, state in database.cases.items():
                if state.winner and (key not in side.winners or state.winner.at > side.winners[key].at):
                    side.winners[key] = state.winner
    named = [side for side in sides.values() if not names or any(_is_named(side.device, n) for n in names)]
    if sides and not named:
        found = ", ".join(side.device.name for side in sides.values())
        raise UsageError(f"--device matches nothing on one side; add a --device for one of {found}")
    return named


def _is_named(device: Device, name: str) -> bool:
    return name.lower() in ("all", device.type) or name.lower() in device.name.lower()


def _rate(winner: Winner | None) -> float | None:
    rate = winner.case.gflops(winner.seconds) if winner else None
    return rate if rate and 0 < rate < math.inf else None
