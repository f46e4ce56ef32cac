"""`tuitune status`. It needs no device, and no OpenCL."""

import json
import os
from argparse import ArgumentParser, Namespace
from collections import defaultdict
from pathlib import Path
from typing import TYPE_CHECKING

from rich.console import Console
from rich.text import Text

from tuitune.cli import own_kernel
from tuitune.cli.exits import Exit, warn
from tuitune.cli.flags import add_json
from tuitune.cli.hosts import Errands, add_host, hosts_of
from tuitune.cli.watching import watches_on
from tuitune.display import formatting
from tuitune.display.drawing import show, wrapped
from tuitune.display.grid import (
    KDB_NOTE,
    Standings,
    grid_lines,
    kdb_cells,
    kdb_progress,
    legends,
    served_by,
)
from tuitune.engine.errors import TuituneError, UsageError, printable
from tuitune.engine.libraries.registry import by_row
from tuitune.engine.service import queueing
from tuitune.engine.service.client import Watch
from tuitune.engine.service.host import Host, advice_for
from tuitune.engine.sharing.clblas_kdb import KdbFile, is_kdb, read_kdb
from tuitune.engine.sharing.viewing import may_be_export, read_export
from tuitune.engine.store.database import Database, Progress
from tuitune.engine.store.folder import databases_in
from tuitune.engine.store.records import OUTCOMES

if TYPE_CHECKING:
    from tuitune.engine.libraries.own.lookup import NamedKernel


def add_flags(parser: ArgumentParser) -> None:
    add_json(parser)
    add_host(parser)
    own_kernel.add_kernel(parser, "show only your own kernel, size by size")
    parser.add_argument(
        "files",
        metavar="FILE",
        nargs="*",
        help="databases, folders of them, exports or old .kdb files (default: the databases in --db)",
    )


def run(arguments: Namespace) -> int:
    if arguments.files and arguments.host:
        raise UsageError("a FILE is read on this machine; name a folder of the host with --db instead")
    files, status = [file for name in arguments.files for file in _files(Path(name).absolute())], Exit.DONE
    summaries: dict[Host, list[dict[str, object]]] = defaultdict(list)
    console, kernel = Console(), own_kernel.named_kernel(arguments)
    with hosts_of(arguments) as hosts:
        errands = Errands(hosts, lambda host: [host.watch(path) for path in files] or watches_on(host))
        for host, watches in errands.finished():
            for watch in watches:
                try:
                    for facts, lines in _read(watch, console.width, kernel):
                        if not arguments.json:
                            show([Text()] * bool(summaries) + lines, console)
                        summaries[host].append(facts)
                except TuituneError as error:  # one bad file hides no other
                    warn(host.naming(error))
                    status = Exit.ERROR
            if not watches and not arguments.json:
                advice = "Start one with `tuitune` or `tuitune tune`."
                print(printable(host.naming(f"There is no database in {host.folder}. {advice}")))
    if arguments.json:
        print(json.dumps({"databases": [facts for host in hosts for facts in summaries[host]]}, indent=2))
    return Exit.ERROR if errands.has_failed else status


def _files(path: Path) -> list[Path]:
    """A folder with no database stands for itself, and is refused as no file."""
    return (os.path.isdir(path) and databases_in(path)) or [path]  # noqa: PTH112 (Path's raises if it may not look)


def summary(watch: Watch) -> dict[str, object]:
    database = watch.database
    progress = database.progress()
    queue = [{"cases": len(one.cases), "variants": one.variants} for one in queueing.waiting(database)]
    return {
        **({"host": watch.host} if watch.host else {}),
        "path": str(database.path),
        "device": database.device.name if database.device else None,
        "state": watch.state,
        "pid": watch.pid,
        "reason": (watch.live and watch.live.reason) or _fault(watch) or None,
        "complete": progress.complete,
        "percent": progress.percent,
        "trials": database.outcomes.total(),
        "outcomes": {outcome: database.outcomes[outcome] for outcome in OUTCOMES},
        **({"queue": queue} if queue else {}),
        "damaged": len(database.damage),
        "routines": {
            routine: _completeness(Progress.of(states), routine)
            for routine, states in by_row(database.cases.values()).items()
        },
    }


def _fault(watch: Watch) -> str:
    """Why the last run ended, if that was not as planned."""
    ended = watch.database.ended
    return ended.message if ended and watch.state == "idle" else ""


def _completeness(progress: Progress, row: str) -> dict[str, object]:
    counts = {name: getattr(progress, name) for name in ("cases", "done", "failed", "unsupported")}
    serves = {} if row in served_by(row) else {"serves": served_by(row)}
    return {**counts, "percent": progress.percent, **serves}


def _kdb_summary(kdb_file: KdbFile) -> dict[str, object]:
    """In the same shape. A .kdb file keeps no trials."""
    progress = kdb_progress(kdb_file)
    routines = dict.fromkeys(routine for routine, _ in kdb_file.cells)
    with Watch(kdb_file.path) as unread:
        empty = summary(unread)
    return empty | {
        "device": kdb_file.device,
        "complete": progress.complete,
        "percent": progress.percent,
        "routines": {
            routine: _completeness(kdb_progress(kdb_file, routine), routine) for routine in routines
        },
        "legacy": True,
        "notes": kdb_file.notes,
    }


def _read(
    watch: Watch, width: int, kernel: "NamedKernel | None"
) -> list[tuple[dict[str, object], list[Text]]]:
    """As JSON and as text. An export may be of several devices."""
    path = watch.database.path
    if not watch.host and is_kdb(path):
        kdb_file = read_kdb(path)
        heading = _heading(kdb_file.device, "idle", kdb_progress(kdb_file), path)
        notes = [Text(note) for note in (KDB_NOTE, *kdb_file.notes)]
        return [(_kdb_summary(kdb_file), heading + grid_lines(kdb_cells(kdb_file), width) + notes)]
    if not watch.host and may_be_export(path):
        return [_exported(database, width) for database in read_export(path)]
    with watch:
        watch.update(must_exist=True)
        if kernel:
            kernel.narrow(watch.database)
        sizes = own_kernel.status_lines(watch.database) if kernel else []
        return [(summary(watch), _lines(watch, width) + sizes)]


def _exported(database: Database, width: int) -> tuple[dict[str, object], list[Text]]:
    note = Text("An export has winners only. `tuitune import` checks them here, and brings them in.")
    with Watch(database.path) as unread:
        unread.database = database
        return summary(unread) | {"export": True}, [*_plan_lines(unread, "an export", width), note]


def _plan_lines(watch: Watch, state: str, width: int) -> list[Text]:
    database, device = watch.database, watch.database.device
    name = f"{watch.host}: " * bool(watch.host) + (device.name if device else "unknown device")
    lines = _heading(name, state, database.progress(), database.path)
    if device:
        cells = Standings(device, is_local=not watch.host).cells(database.cases.values())
        lines += grid_lines(cells, width) + [line for text in legends(cells) for line in wrapped(text, width)]
    return lines


def _lines(watch: Watch, width: int) -> list[Text]:
    database, live = watch.database, watch.live
    lines = _plan_lines(watch, watch.state + (f" ({watch.owner})" if watch.pid else ""), width)
    outcomes = ", ".join(f"{database.outcomes[one]:,} {one}" for one in OUTCOMES if database.outcomes[one])
    lines.append(
        Text(formatting.count(database.outcomes.total(), "trial") + f": {outcomes}" * bool(outcomes))
    )
    if live:
        run = f"This run: {database.run_progress().percent:g}%, {formatting.time_left(live.seconds_left)}"
        lines.append(Text(f"Paused: {live.reason}" if live.reason else run, "yellow"))
    for request in queueing.waiting(database):
        names = ", ".join(dict.fromkeys(case.cell for case in request.cases))
        lines += wrapped(
            Text(f"In the queue: {formatting.count(len(request.cases), 'case')} of {names}"), width
        )
    if notice := watch.other_version or (_fault(watch) and f"the last run had to stop: {_fault(watch)}"):
        lines.append(Text(formatting.capitalised(advice_for(watch.host, notice)), "yellow"))
    if database.damage:
        lines.append(Text(f"{formatting.count(len(database.damage), 'damaged place')} skipped", "yellow"))
    return lines


def _heading(name: str, state: str, progress: Progress, path: Path) -> list[Text]:
    done = f"{progress.percent:g}%, {progress.done:,} of {formatting.count(progress.cases, 'case')}"
    return [Text.assemble((name, "bold"), f": {state}, {done}"), Text(printable(str(path)), "dim")]
