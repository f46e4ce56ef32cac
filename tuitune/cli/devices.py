"""`tuitune devices`."""

import json
import sys
from argparse import Namespace

from tuitune.cli.exits import Exit
from tuitune.engine.errors import TuituneError
from tuitune.engine.survey import survey
from tuitune.kernels.problem import format_bytes


def run(arguments: Namespace) -> int:
    found = survey()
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
        for one in found.listings:
            device = one.device
            print(f"{one.id}  {device.name}{'  (default)' * (one is best)}")
            print(f"     {device.type.upper()}, {format_bytes(device.global_memory)}, {device.platform}")
            if one.problem:
                print(f"     cannot be used: {one.problem}")
    if not best:
        raise TuituneError(found.why_none_usable)
    for trouble in found.troubles:
        print(f"tuitune: {trouble}", file=sys.stderr)
    return Exit.DONE
