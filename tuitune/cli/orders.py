"""From the flags of `tune` or of the app to what each device is asked to do, and `--dry-run`."""

import json
import os
from argparse import ArgumentParser, Namespace
from typing import NamedTuple

from tuitune.cli.exits import Exit, warn
from tuitune.cli.flags import Once
from tuitune.cli.hosts import Errands, add_host, hosts_of
from tuitune.cli.selection import add_selection, selection_of
from tuitune.display import formatting
from tuitune.engine.errors import printable
from tuitune.engine.libraries.registry import describe
from tuitune.engine.planning.plan import Selection
from tuitune.engine.service.host import Host
from tuitune.engine.service.questions import Begin, Begun, Place, Survey

_WOULD = {
    "started": "would tune",
    "attached": "would attach to the run that is tuning",
    "queued": "would queue",
    "complete": "is already complete for",
}


class Order(NamedTuple):
    place: Place
    begin: Begin


def add_run_flags(parser: ArgumentParser) -> None:
    add_host(parser)
    add_selection(parser)
    add = parser.add_argument_group("the run").add_argument
    add("--queue", action="store_true", help="if the device is busy with another selection, go next")
    add("--dry-run", action="store_true", help="list the cases, and change nothing")
    text = "a shell command that the run's machine runs at the end or on a fault"
    add("--on-end", metavar="COMMAND", type=os.fsencode, action=Once, help=text)


def orders_for(host: Host, selection: Selection, arguments: Namespace) -> list[Order]:
    """All are made before any run starts, so that a bad one changes nothing on the host."""
    devices = host.ask_once(Survey(selection.shard or ()))
    places = [devices.place_of(listing) for listing in devices.inventory.choose(arguments.device)]
    settings = len(places), arguments.queue, arguments.on_end, arguments.dry_run, selection.scope.enclosure
    orders = [
        Order(place, Begin(place.database, place.listing, selection.request(place.listing.device), *settings))
        for place in places
    ]
    notes = (note for place in places for note in selection.notes(place.listing.device))
    file = selection.scope.file
    warnings = [f"{file}: {note}" if file else note for note in dict.fromkeys(notes)]
    warnings += [devices.logout_warning, *(place.near_match for place in places if place.is_new)]
    for warning in filter(None, warnings):
        warn(host.naming(warning))
    return orders


def dry_run(arguments: Namespace, as_json: bool = False) -> int:
    selection = selection_of(arguments)

    def foresee(host: Host) -> list[tuple[Order, Begun]]:
        return [(order, host.ask_once(order.begin)) for order in orders_for(host, selection, arguments)]

    with hosts_of(arguments) as hosts:
        errands = Errands(hosts, foresee)
        for host, outlooks in errands.finished():
            for order, outlook in outlooks:
                print((_as_json if as_json else _as_text)(host, order, outlook))
    return Exit.ERROR if errands.has_failed else Exit.DONE


def _as_text(host: Host, order: Order, outlook: Begun) -> str:
    request, done = order.begin.request, set(outlook.done)
    cases = formatting.count(len(request.cases), "case")
    heading = f"{order.place.listing.device.name}: {_WOULD[outlook.how]} {cases}"
    heading += f" ({len(done):,} of them done)" * (0 < len(done) < len(request.cases))
    heading += f", up to {formatting.count(request.variants, 'variant')} each"
    heading += f", for at most {formatting.duration(request.budget)}." if request.budget else "."
    lines = [f"  {describe(case).title}" + "  done" * (case.key in done) for case in request.cases]
    return printable("\n".join([host.naming(heading), *lines, f"Database: {order.place.path}"]))


def _as_json(host: Host, order: Order, outlook: Begun) -> str:
    request, done = order.begin.request, set(outlook.done)
    return json.dumps(
        {
            "event": "plan",
            "host": None if host.is_local else host.name,
            "device": order.place.listing.device.name,
            "how": outlook.how,
            "path": str(order.place.path),
            "cases": len(request.cases),
            "variants": request.variants,
            "budget": request.budget,
            "plan": [
                {"case": one.key, **describe(one).facts, "done": one.key in done} for one in request.cases
            ],
        }
    )
