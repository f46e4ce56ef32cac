"""`tuitune health`."""

import json
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence

from rich.console import Console
from rich.text import Text

from tuitune.cli.exits import Exit
from tuitune.cli.flags import add_device, add_json
from tuitune.cli.hosts import Errands, add_host, hosts_of
from tuitune.display import health
from tuitune.display.drawing import show
from tuitune.engine.host.devices import Inventory, Listing
from tuitune.engine.host.sensors.reading import Reading
from tuitune.engine.host.sensors.watch import Examination
from tuitune.engine.service.host import Host
from tuitune.engine.service.questions import Survey

_INDENT = " " * 5


def add_flags(parser: ArgumentParser) -> None:
    add_json(parser)
    add_device(parser, "repeatable; default: all")
    add_host(parser)


def run(arguments: Namespace) -> int:
    def examine(host: Host) -> list[tuple[Listing, Reading]]:
        listings = _named(host.ask_once(Survey()).inventory, arguments.device)
        readings = {one.device: one for one in host.ask_once(Examination(listings)).readings}
        return [(one, readings.get(one.id, Reading(one.id))) for one in listings]

    console, rows = Console(), []
    with hosts_of(arguments) as hosts:
        errands = Errands(hosts, examine)
        for host, found in errands.finished():
            for listing, reading in found:
                rows.append(_facts(host, listing, reading))
                if not arguments.json:
                    show(_lines(host, listing, reading, console.width), console)
    if arguments.json:
        print(json.dumps(rows, indent=2))
    return Exit.ERROR if errands.has_failed or any(row["trouble"] for row in rows) else Exit.DONE


def _named(inventory: Inventory, names: Sequence[str]) -> tuple[Listing, ...]:
    """A run takes one card of a model, but each has a health of its own. Only an id picks one of them."""
    ids = {one.id for one in inventory.listings}
    if not names:
        return inventory.listings or tuple(inventory.choose())  # which says why there is none
    models = {one.device.identity for name in set(names) - ids for one in inventory.choose([name])}
    return tuple(one for one in inventory.listings if one.id in names or one.device.identity in models)


def _lines(host: Host, listing: Listing, reading: Reading, width: int) -> list[Text]:
    history = health.History()
    history.add(reading)
    lines = health.lines(history, width - len(_INDENT)) or [
        Text("It has no sensor that tuitune can read.", "dim")
    ]
    name = f"{host.name}  " * (not host.is_local) + f"{listing.id}  {listing.device.name}"
    return [Text(name, "bold"), *(Text.assemble(_INDENT, line) for line in lines)]


def _facts(host: Host, listing: Listing, reading: Reading) -> dict[str, object]:
    users = [
        {name: getattr(process, name) for name in ("pid", "name", "memory", "load", "is_tuitune")}
        for process in reading.processes
    ]
    return {
        "host": None if host.is_local else host.name,
        "id": listing.id,
        "pci_address": listing.details.get("pci_address"),
        **reading._asdict(),
        "device": listing.device.name,
        "at": reading.at or None,
        "processes": users,
        "trouble": reading.trouble or None,
    }
