"""Reads what is to be imported. A file is taken whole or refused whole, before any of it is used."""

import os
import re
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path
from typing import BinaryIO, NamedTuple

from tuitune.engine.errors import TuituneError, cannot_read
from tuitune.engine.libraries.registry import case_with_key, library, why_not_imported
from tuitune.engine.libraries.tunable import Tunable
from tuitune.engine.parameters import parameters_of, variant_of
from tuitune.engine.sharing import exports
from tuitune.engine.sharing.clblas_kdb import is_kdb
from tuitune.engine.store import logfile
from tuitune.engine.store.database import Database
from tuitune.engine.store.records import Case, Closed, Offer, Stamp, Trial
from tuitune.kernels.model.device import Device
from tuitune.kernels.model.variant import family_of

_MOST_VARIANTS = 1_000_000
_SHARD = re.compile(r"\.shard-(\d{1,6})-of-(\d{1,6})\.tunedb$")


class ImportedCase(NamedTuple):
    """One case of a source. Only a whole database has the last three."""

    case: Case
    variants: int
    offer: Offer | None
    stamp: Stamp | None = None  # of the trials
    trials: tuple[Trial, ...] = ()
    closed: Closed | None = None


class ImportedFile(NamedTuple):
    """What one file holds for one device."""

    path: Path
    device: Device
    entries: tuple[ImportedCase, ...]
    is_damaged: bool = False
    left_out: tuple[str, ...] = ()  # the cause, for each case that is not imported

    @property
    def libraries(self) -> list[str]:
        return list(dict.fromkeys(entry.case.library for entry in self.entries))

    def of_library(self, name: str) -> "ImportedFile":
        return self._replace(entries=tuple(entry for entry in self.entries if entry.case.library == name))

    @property
    def shard(self) -> tuple[int, int] | None:
        match = _SHARD.search(self.path.name)
        return (int(match[1]), int(match[2])) if match else None


def read_import_file(path: Path) -> list[ImportedFile]:
    if is_kdb(path):
        raise TuituneError(
            f"{path} is for clBLAS's kernels, so it cannot be imported; `tuitune status` shows what it holds"
        )
    try:
        with path.open("rb") as file:
            start = file.read(len(logfile.SIGNATURE))
            is_database = start[:8] == logfile.SIGNATURE[:8]
            data = start if is_database else _whole_export(start, file)
        return list(map(_validated, [_from_database(path)] if is_database else _from_export(path, data)))
    except OSError as error:
        raise TuituneError(cannot_read(path, error)) from None
    except exports.TooLarge as error:
        raise TuituneError(
            f"{path} is over the limit for an export: {error}; import the databases themselves"
        ) from None
    except ValueError as error:
        raise TuituneError(f"{path} is refused: {error}; ask for a fresh `tuitune export`") from None


def _whole_export(start: bytes, file: BinaryIO) -> bytes:
    pieces, size = [start], len(start)
    stated = os.fstat(file.fileno()).st_size  # 0 for a pipe
    for piece in iter(partial(file.read, 2**20), b""):
        pieces.append(piece)
        if max(stated, size := size + len(piece)) > exports.MOST_BYTES:
            raise exports.TooLarge(f"it has over {exports.MOST_BYTES >> 20} MiB")
    return b"".join(pieces)


def _from_export(path: Path, data: bytes) -> Iterator[ImportedFile]:
    for device, offers in exports.decode(data):
        yield ImportedFile(
            path, device, tuple(ImportedCase(offer.case, offer.trials, offer) for offer in offers)
        )


def _from_database(path: Path) -> ImportedFile:
    database, entries, left_out = Database.read(path, case_with_key), [], []
    if not database.device:
        raise ValueError("it is damaged, and names no device")
    failures = {event: offset for offset, event in database.events if isinstance(event, Trial)}
    for state in database.cases.values():
        if cause := why_not_imported(state.case):
            left_out.append(cause)
            continue
        offer = None
        if winner := state.winner:
            offer = Offer(
                case=winner.case,
                variant=winner.variant,
                seconds=winner.seconds,
                stamp=winner.stamp,
                trials=state.confirmed,
                exhausted=state.exhausted,
                settles=state.settles,
            )
        trials = tuple(
            trial._replace(log=database.log_at(failures[trial])) if trial in failures else trial
            for trial in state.trials.values()
            if trial.outcome != "ok" or trial.variant not in state.banned
        )
        entries.append(ImportedCase(state.case, state.variants, offer, state.stamp, trials, state.closed))
    return ImportedFile(path, database.device, tuple(entries), bool(database.damage), tuple(left_out))


def _validated(source: ImportedFile) -> ImportedFile:
    limits = (value for value in source.device if type(value) is int)
    if not all(0 <= limit < 2**63 for limit in limits):
        raise ValueError("the device's limits are absurd")
    entries, tunable_of = [], cache(lambda name: library(name)(source.device))
    for entry in source.entries:
        try:
            entries.append(_validated_entry(entry, tunable_of(entry.case.library)))
        except ValueError as error:
            raise ValueError(f"{entry.case.key[:60]}: {error}") from None
    return source._replace(entries=tuple(entries))


def _validated_entry(entry: ImportedCase, tunable: Tunable) -> ImportedCase:
    if offer := entry.offer:
        case = tunable.validated(offer.case)._replace(named=False, calls=0)
        if cause := tunable.why_too_large(case):
            raise ValueError(
                f"the size {tunable.describe(case).size} is too large for its own device: {cause}"
            )
        tunable.validate(case, offer.variant)
        if offer.seconds <= 0:
            raise ValueError(f"a call cannot take {offer.seconds:g} seconds")
        variant = variant_of(family_of(offer.variant), parameters_of(offer.variant))
        offer = offer._replace(case=case, variant=variant)
    for count in (entry.variants, *((offer.trials, offer.settles) if offer else ())):
        if not 0 <= count <= _MOST_VARIANTS:
            raise ValueError(f"{count} is no count of variants")
    return entry._replace(case=tunable.validated(entry.case), offer=offer)
