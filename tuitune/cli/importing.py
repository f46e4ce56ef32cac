"""`tuitune import`."""

from argparse import ArgumentParser, Namespace
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path

from tuitune.cli.check import check_and_tell, held_database
from tuitune.cli.exits import Exit, warn
from tuitune.cli.flags import add_device
from tuitune.cli.own_kernel import add_kernel, named_kernel
from tuitune.display import formatting, values
from tuitune.engine.errors import TuituneError, printable
from tuitune.engine.host.devices import Listing
from tuitune.engine.host.discovery import discover
from tuitune.engine.libraries.registry import library
from tuitune.engine.sharing.imports import ImportedFile, read_import_file
from tuitune.engine.sharing.merging import merge_records, seed_records, why_unfit
from tuitune.engine.store.folder import database_folder, databases_in
from tuitune.engine.store.records import Offer
from tuitune.engine.store.writer import DatabaseWriter
from tuitune.kernels.model.device import Device


def add_flags(parser: ArgumentParser) -> None:
    text = "exports, databases, shards, or folders of databases"
    parser.add_argument("files", metavar="FILE", type=values.file, nargs="+", help=text)
    add_device(parser, "whose search another model's winners seed; default: the best")
    add_kernel(parser, "the spec of your own kernel, if its results come from another machine")


def run(arguments: Namespace) -> int:
    folder = database_folder(arguments.db)
    named_kernel(arguments, to_run=True)
    # Every file is read before anything is written, so that a bad one changes nothing.
    sources = [source for path in _files(arguments.files) for source in read_import_file(path)]
    if not sources:
        raise TuituneError(f"{arguments.files[0]} holds no winner; ask for a fresh `tuitune export`")
    found = discover()
    chosen = found.choose(arguments.device) if found.usable or arguments.device else []
    present = {one.device.identity: one for one in reversed([*chosen, *found.usable])}

    devices: dict[object, Device] = {identity: one.device for identity, one in present.items()}
    bound_for: dict[Device, list[ImportedFile]] = defaultdict(list)
    for source in sources:
        identity = source.device.identity
        # A cluster's login node lacks the device that its shards are for.
        if identity in present or source.shard or not chosen:
            bound_for[devices.setdefault(identity, source.device)].append(source)
        else:
            for one in chosen:
                bound_for[one.device].append(source)
    return max(
        _import(folder, device, its, present.get(device.identity)) for device, its in bound_for.items()
    )


def _files(paths: Iterable[Path]) -> Iterator[Path]:
    for path in paths:
        if not path.is_dir():
            yield path
        elif databases := databases_in(path):
            yield from databases
        else:
            raise TuituneError(f"the folder {path} has no database; name the files to import")


def _import(folder: Path, device: Device, sources: Sequence[ImportedFile], listing: Listing | None) -> Exit:
    with held_database(folder, device) as writer:
        database = writer.database
        described = device if listing else database.device or device
        for source in sources:
            print(printable(f"{source.path}: {_add(writer, source, described)}"))
        _warn_of_missing_shards(sources)
        if all(source.device.identity != device.identity for source in sources):
            return Exit.DONE
        status = check_and_tell(writer, listing, offers_only=True) if listing else Exit.DONE
        if not listing:
            print(
                f"{device.name} is not on this machine. Run `tuitune check` on it to put the winners to use."
            )
        progress = database.progress()
        cases = formatting.count(progress.cases, "case")
        print(f"{device.name}: {progress.percent:g}%, {progress.done} of {cases} settled.")
        print(f"Database: {printable(str(database.path))}")
        return status


def _add(writer: DatabaseWriter, source: ImportedFile, device: Device) -> str:
    """Returns what it has done, in words."""
    database = writer.database
    if source.path.exists() and source.path.samefile(database.path):
        return "this is the database itself"
    if source.is_damaged:
        warn(f"{source.path} is damaged in places; the rest of it is imported")
    for words, number in Counter(source.left_out).items():
        warn(f"{source.path} has {formatting.count(number, 'case')} {words}")
    parts = [(source.of_library(name), library(name)(device)) for name in source.libraries]
    offers = [entry.offer for entry in source.entries if entry.offer]
    winners = formatting.count(len(offers), "winner")
    if source.device.identity != device.identity:
        writer.write(*(seeds := [seed for part in parts for seed in seed_records(database, *part)]))
        return (
            f"{winners} for another model, {source.device.name}; they only seed the search "
            f"on {device.name} ({len(seeds)} new and able to run on it)"
        )
    for part, tunable in parts:
        for entry in part.entries:
            if cause := why_unfit(entry, tunable):
                warn(f"{entry.case.key} of {source.path} is left out: {cause}")
    writer.write(*(records := [record for part in parts for record in merge_records(database, *part)]))
    new = sum(isinstance(record, Offer) for record in records)
    kept = sum(state.has_own_winner for state in database.select(offer.case.key for offer in offers))
    return f"{winners}, {new} new" + f"; {kept} tuned here already, which stay as they are" * bool(kept)


def _warn_of_missing_shards(sources: Sequence[ImportedFile]) -> None:
    """A plan knows only its own shard's cases, so it would look complete without the others."""
    shards = {source.shard for source in sources if source.shard}
    for count in sorted({count for _, count in shards}):
        missing = (f"{index}/{count}" for index in range(count) if (index, count) not in shards)
        if names := ", ".join(islice(missing, 10)):
            warn(f"these shards are not among the files: {names}; import them too, if they have cases")
