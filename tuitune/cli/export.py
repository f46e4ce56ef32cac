"""`tuitune export`. It needs no device, and no OpenCL."""

import sys
from argparse import Namespace
from collections.abc import Sequence

from tuitune import formatting
from tuitune.cli.exits import Exit
from tuitune.cli.saving import save
from tuitune.engine import exports
from tuitune.engine.database import Database
from tuitune.engine.errors import TuituneError, printable
from tuitune.engine.folder import database_folder, databases_in
from tuitune.engine.logfile import UnreadableDatabase
from tuitune.engine.survey import survey
from tuitune.kernels.problem import format_bytes


def run(arguments: Namespace) -> int:
    folder, databases, status = database_folder(arguments.db), [], Exit.DONE
    # A device's own database goes before its shards, which only fill its gaps.
    for path in sorted(databases_in(folder), key=lambda path: ".shard-" in path.name):
        try:
            databases.append(Database.read(path))
        except UnreadableDatabase as error:  # one bad file hides no other
            print(f"tuitune: {printable(str(error))}", file=sys.stderr)
            status = Exit.ERROR
    winners = _of_devices(exports.exportable(databases), arguments.device)
    if not winners:
        raise TuituneError(f"there is no winner to export in {folder}; tune first, or name another --db")
    data = exports.encode(winners, arguments.file.suffix.lower())
    save(arguments.file, data, folder)
    if arguments.file.is_file():
        what = "; ".join(f"{formatting.count(len(its), 'winner')} for {d.name}" for d, its in winners.items())
        print(printable(f"Wrote {arguments.file} ({format_bytes(len(data))}): {what}."))
    return status


def _of_devices(winners: exports.Winners, names: Sequence[str]) -> exports.Winners:
    """Asks the drivers only for a name that no database answers to."""
    if not names or "all" in names:
        return winners
    identities = set()
    for name in map(str.lower, names):
        matches = [d for d in winners if name and (name == d.type or name in d.name.lower())]
        identities |= {device.identity for device in matches or [survey().choose([name])[0].device]}
    return {device: its for device, its in winners.items() if device.identity in identities}
