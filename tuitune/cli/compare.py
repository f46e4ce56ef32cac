"""`tuitune compare`. It needs no device, and no OpenCL."""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path

from rich.console import Console
from rich.text import Text

from tuitune.cli.exits import Exit, warn
from tuitune.cli.flags import add_json
from tuitune.display import values
from tuitune.display.columns import line_of, widths_of
from tuitune.display.comparison import HEADINGS, cells, summary, worst_first
from tuitune.display.drawing import labelled, show
from tuitune.engine.benchmark.comparison import Change, Comparison, comparisons
from tuitune.engine.errors import TuituneError
from tuitune.engine.sharing.viewing import read_results
from tuitune.engine.store.database import Database


def add_flags(parser: ArgumentParser) -> None:
    add_json(parser)
    for name in ("before", "after"):
        text = "a database, an export, or a folder of databases"
        parser.add_argument(name, metavar=name.upper(), type=values.file, help=text)
    text = "part of a name, gpu or cpu (repeatable; default: the models that both sides have)"
    parser.add_argument("--device", metavar="D", action="append", default=[], help=text)


def run(arguments: Namespace) -> int:
    found, console = comparisons(_read(arguments.before), _read(arguments.after), arguments.device), Console()
    for index, comparison in enumerate(found):
        changes = worst_first(comparison.changes)
        if arguments.json:
            for change in changes:
                print(json.dumps(_facts(change, comparison)))
            continue
        rows = list(map(cells, changes))
        widths = widths_of([HEADINGS, *rows])
        table = [line_of(HEADINGS, widths, "dim"), *(line_of(row, widths) for row in rows), Text()]
        ending = labelled(summary(comparison), console.width)
        show([Text()] * bool(index) + table * bool(rows) + ending, console)
    return Exit.DONE


def _read(path: Path) -> list[Database]:
    databases = read_results(path.absolute())
    for database in databases:
        if database.damage:
            warn(f"{database.path} is damaged, so some of its winners may be missing")
    if not any(database.device for database in databases):
        raise TuituneError(f"{path} holds no results; name another database or export")
    return databases


def _facts(change: Change, comparison: Comparison) -> dict[str, object]:
    before, after = change.rates
    winners = {"before": change.before, "after": change.after}
    return {
        "case": change.key,
        "before": before,
        "after": after,
        "ratio": change.ratio,
        "unit": next(winner.case.unit for winner in winners.values() if winner),
        "same_size": not change.is_other_size,
        "devices": {name: side.device.name for name, side in comparison._asdict().items()},
        "drivers": {name: winner and winner.stamp.driver for name, winner in winners.items()},
        "variants": {name: winner and winner.variant for name, winner in winners.items()},
        "seconds": {name: winner and winner.seconds for name, winner in winners.items()},
    }
