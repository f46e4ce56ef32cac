"""`tuitune devices`."""

import json
from argparse import ArgumentParser, Namespace

from rich.console import Console
from rich.text import Text

from tuitune.cli.exits import Exit, warn
from tuitune.cli.flags import add_json
from tuitune.cli.hosts import Errands, add_host, hosts_of
from tuitune.display import formatting
from tuitune.display.device_facts import facts
from tuitune.display.drawing import labelled, show
from tuitune.engine.errors import TuituneError, printable
from tuitune.engine.host.devices import Inventory, Listing
from tuitune.engine.service.client import Watch
from tuitune.engine.service.host import Host
from tuitune.engine.service.questions import Devices, Place, Survey

_WIDEST = 110


def add_flags(parser: ArgumentParser) -> None:
    add_json(parser)
    add_host(parser)


def run(arguments: Namespace) -> int:
    console, found = Console(), {}

    def survey(host: Host) -> tuple[Devices, list[Watch]]:
        devices = host.ask_once(Survey())
        watches = [] if arguments.json else [host.watch(place.path) for place in devices.places]
        host.catch_up()
        return devices, watches

    with hosts_of(arguments) as hosts:
        errands = Errands(hosts, survey)
        for host, (devices, watches) in errands.finished():
            found[host] = inventory = devices.inventory
            for place, watch in zip(devices.places, watches, strict=False):
                show(_described(place, watch, _is_default(place.listing, inventory), console.width), console)
            troubles = inventory.troubles if inventory.usable else [inventory.why_none_usable]
            for trouble in filter(None, [*troubles, host.trouble]):
                warn(host.naming(" ".join(trouble.splitlines())))
    if arguments.json:
        print(
            json.dumps([row for host in hosts if host in found for row in _rows(host, found[host])], indent=2)
        )
    return Exit.ERROR if errands.has_failed or not all(one.usable for one in found.values()) else Exit.DONE


def _is_default(listing: Listing, inventory: Inventory) -> bool:
    return listing is next(iter(inventory.usable), None)


def _rows(host: Host, inventory: Inventory) -> list[dict[str, object]]:
    return [
        {
            "id": one.id,
            "usable": one.usable,
            "problem": one.problem or None,
            "default": _is_default(one, inventory),
        }
        | one.device._asdict()
        | {"details": one.details, "host": None if host.is_local else host.name}
        for one in inventory.listings
    ]


def _described(place: Place, watch: Watch, is_default: bool, width: int) -> list[Text]:
    device = place.listing.device
    name = f"{watch.host}  " * bool(watch.host) + f"{place.listing.id}  {device.name}"
    heading = Text.assemble((name, "bold"), f"  {device.type.upper()}", ("  (default)" * is_default, "green"))
    rows = [*facts(place.listing), ("Database", "none yet" if place.is_new else _completeness(watch))]
    if place.near_match:
        rows.append(("Near match", printable(place.near_match)))
    return [
        heading,
        *(Text.assemble("     ", line) for line in labelled(rows, min(width, _WIDEST) - 5)),
        Text(),
    ]


def _completeness(watch: Watch) -> str:
    try:
        with watch:
            watch.update(must_exist=True)
    except TuituneError as error:
        return printable(str(error))
    progress = watch.database.progress()
    return f"{progress.percent:g}% tuned, {progress.done:,} of {formatting.count(progress.cases, 'case')}"
