"""`tuitune export`. It needs no device, and no OpenCL."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from tuitune.cli import export_clblast, own_kernel
from tuitune.cli.exits import Exit, warn
from tuitune.cli.flags import Once, add_device, add_force
from tuitune.cli.saving import FileKind, Saver, is_stream
from tuitune.cli.selection import NAMED_LIBRARIES
from tuitune.display import formatting, values
from tuitune.engine.errors import TuituneError, UsageError, printable
from tuitune.engine.host.discovery import discover
from tuitune.engine.libraries.clblast import mixes
from tuitune.engine.libraries.own import cases as own
from tuitune.engine.libraries.registry import DEFAULT_LIBRARY, library
from tuitune.engine.sharing import exports
from tuitune.engine.store.database import Database
from tuitune.engine.store.folder import database_folder, databases_in, latest_first
from tuitune.engine.store.logfile import UnreadableDatabase
from tuitune.kernels.model.problem import format_bytes

# For libraries whose programs cannot read our exports.
_OWN_FORMATS = {mixes.LIBRARY: export_clblast.export}
_EXPORT = FileKind("an export of winners", exports.START)


def add_flags(parser: ArgumentParser) -> None:
    add_force(parser)
    text = "JSON for .json, CSV for .csv, else compact msgpack; all three can be imported"
    parser.add_argument("file", metavar="FILE", type=values.file, help=text)
    text = "whose winners; for clblast, FILE is a C header (.h), or a folder for its tuners' JSON"
    parser.add_argument("--library", choices=NAMED_LIBRARIES, default=DEFAULT_LIBRARY, help=text)
    own_kernel.add_kernel(
        parser, "your own kernel's parameters as a C header (.h), or its trials as T4 (.json)"
    )
    text = "with --kernel, the size to export (default: the first)"
    parser.add_argument("--size", metavar="SHAPE", type=values.size, action=Once, help=text)
    add_device(parser, "repeatable; default: each that has a database")


def run(arguments: Namespace) -> int:
    export = _exporter(arguments)
    folder, databases, status = database_folder(arguments.db), [], Exit.DONE
    # A device's own database goes before its older ones and its shards, which only fill its gaps.
    for path in sorted(latest_first(databases_in(folder)), key=lambda path: ".shard-" in path.name):
        try:
            databases.append(Database.read(path))
        except UnreadableDatabase as error:  # one bad file hides no other
            warn(error)
            status = Exit.ERROR
    chosen = _of_devices(databases, arguments.device)
    report = export(chosen, arguments.file, Saver(folder, arguments.force))
    if not is_stream(arguments.file):
        print(printable(report))
    return status


def _exporter(arguments: Namespace) -> Callable[[Sequence[Database], Path, Saver], str]:
    if not (kernel := own_kernel.named_kernel(arguments)):
        if arguments.size:
            raise UsageError("--size goes only with --kernel; leave it out")
        return _OWN_FORMATS.get(arguments.library, _export_winners)
    if arguments.library != DEFAULT_LIBRARY:
        raise UsageError("--library does not go with --kernel; leave it out")
    return partial(own_kernel.export, kernel, arguments.size)


def _export_winners(databases: Sequence[Database], target: Path, saver: Saver) -> str:
    if target.suffix.lower() in export_clblast.HEADERS:
        hint = f"{target} is named as a C header, which this export is not; for one, add --library clblast"
        if not (saver.force or _EXPORT.is_at(target)):
            raise UsageError(hint)
        warn(hint)
    if not (winners := exports.exportable(databases)):
        others = {state.case.library for one in databases for state in one.cases.values() if state.winner}
        flags = {name: f"--library {name}" for name in _OWN_FORMATS} | {own.LIBRARY: "--kernel SPEC"}
        advice = next(
            (f"for those of {library(one).title}, add {flags[one]}" for one in others & flags.keys()), None
        )
        raise TuituneError(
            f"there is no winner to export in {saver.database_folder}; "
            f"{advice or 'tune first, or name another --db'}"
        )
    data = exports.encode(winners, target.suffix.lower())
    saver.save({target: data}, _EXPORT)
    if sum(map(len, winners.values())) > exports.MOST_WINNERS or len(data) > exports.MOST_BYTES:
        warn(f"{target} is over the limit of `tuitune import`; export each --device, or share the databases")
    what = "; ".join(f"{formatting.count(len(its), 'winner')} for {d.name}" for d, its in winners.items())
    return f"Wrote {target} ({format_bytes(len(data))}): {what}."


def _of_devices(databases: Sequence[Database], names: Sequence[str]) -> Sequence[Database]:
    """Asks the drivers only for a name that no database answers to."""
    if not names or "all" in names:
        return databases
    identities, devices = set(), [database.device for database in databases if database.device]
    for name in map(str.lower, names):
        matches = [d for d in devices if name and (name == d.type or name in d.name.lower())]
        identities |= {device.identity for device in matches or [discover().choose([name])[0].device]}
    return [database for database in databases if database.device and database.device.identity in identities]
