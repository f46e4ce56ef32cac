"""`tuitune devices`."""

import json
import os
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from rich.console import Console
from rich.text import Text

from tuitune.cli.exits import Exit
from tuitune.cli.flags import add_json
from tuitune.display import formatting
from tuitune.display.device_facts import facts
from tuitune.display.drawing import labelled, show
from tuitune.engine.errors import TuituneError, printable
from tuitune.engine.host.devices import Listing
from tuitune.engine.host.discovery import discover
from tuitune.engine.store.database import Database
from tuitune.engine.store.folder import database_folder, database_path, near_match

_WIDEST = 110


def add_flags(parser: ArgumentParser) -> None:
    add_json(parser)


def run(arguments: Namespace) -> int:
    found = discover()
    best = next(iter(found.usable), None)
    if arguments.json:
        rows = [
            {"id": one.id, "usable": one.usable, "problem": one.problem or None, "default": one is best}
            | one.device._asdict()
            | {"details": one.details}
            for one in found.listings
        ]
        print(json.dumps(rows, indent=2))
    else:
        console = Console()
        for one in found.listings:
            show(
                _described(one, one is best, database_folder(arguments.db), min(console.width, _WIDEST)),
                console,
            )
    if not best:
        raise TuituneError(found.why_none_usable)
    for trouble in found.troubles:
        print(f"tuitune: {trouble}", file=sys.stderr)
    return Exit.DONE


def _described(listing: Listing, is_default: bool, folder: Path, width: int) -> list[Text]:
    device = listing.device
    name = f"{listing.id}  {device.name}"
    heading = Text.assemble((name, "bold"), f"  {device.type.upper()}", ("  (default)" * is_default, "green"))
    rows = [*facts(listing), ("Database", _completeness(database_path(folder, device)))]
    if unused := near_match(folder, device):
        rows.append(("Near match", printable(unused)))
    return [heading, *(Text.assemble("     ", line) for line in labelled(rows, width - 5)), Text()]


def _completeness(path: Path) -> str:
    if not os.path.lexists(path):
        return "none yet"
    try:
        progress = Database.read(path).progress()
    except TuituneError as error:
        return printable(str(error))
    return f"{progress.percent:g}% tuned, {progress.done:,} of {formatting.count(progress.cases, 'case')}"
