"""`tuitune status`. It needs no device, and no OpenCL."""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path

from rich.console import Console
from rich.text import Text

from tuitune.cli.exits import Exit, warn
from tuitune.cli.flags import add_json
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
from tuitune.engine.errors import TuituneError, printable
from tuitune.engine.libraries.registry import by_row
from tuitune.engine.service.client import Watch
from tuitune.engine.sharing.clblas_kdb import KdbFile, is_kdb, read_kdb
from tuitune.engine.store.database import Progress
from tuitune.engine.store.folder import database_folder, databases_in
from tuitune.engine.store.records import OUTCOMES


def add_flags(parser: ArgumentParser) -> None:
    add_json(parser)
    parser.add_argument(
        "files",
        metavar="FILE",
        nargs="*",
        help="databases, or old .kdb files (default: those in the folder)",
    )


def run(arguments: Namespace) -> int:
    folder, status = database_folder(arguments.db), Exit.DONE
    paths = [Path(name).absolute() for name in arguments.files] or databases_in(folder)
    summaries, console = [], Console()
    for path in paths:
        try:
            facts, lines = _read(path, console.width)
            summaries.append(facts)
            if not arguments.json:
                show([Text()] * (len(summaries) > 1) + lines, console)
        except TuituneError as error:  # one bad file hides no other
            warn(error)
            status = Exit.ERROR
    if arguments.json:
        print(json.dumps({"databases": summaries}, indent=2))
    elif not paths:
        print(
            f"There is no database in {printable(str(folder))}. Start one with `tuitune` or `tuitune tune`."
        )
    return status


def summary(watch: Watch) -> dict[str, object]:
    database = watch.database
    progress = database.progress()
    return {
        "path": str(database.path),
        "device": database.device.name if database.device else None,
        "state": watch.state,
        "pid": watch.pid,
        "reason": (watch.live and watch.live.reason) or _fault(watch) or None,
        "complete": progress.complete,
        "percent": progress.percent,
        "trials": database.outcomes.total(),
        "outcomes": {outcome: database.outcomes[outcome] for outcome in OUTCOMES},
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


def _read(path: Path, width: int) -> tuple[dict[str, object], list[Text]]:
    if is_kdb(path):
        kdb_file = read_kdb(path)
        heading = _heading(kdb_file.device, "idle", kdb_progress(kdb_file), path)
        notes = [Text(note) for note in (KDB_NOTE, *kdb_file.notes)]
        return _kdb_summary(kdb_file), heading + grid_lines(kdb_cells(kdb_file), width) + notes
    with Watch(path) as watch:
        watch.update(must_exist=True)
        return summary(watch), _lines(watch, width)


def _lines(watch: Watch, width: int) -> list[Text]:
    database, live, device = watch.database, watch.live, watch.database.device
    state = watch.state + (f" ({watch.owner})" if watch.pid else "")
    lines = _heading(device.name if device else "unknown device", state, database.progress(), database.path)
    if device:
        cells = Standings(device).cells(database.cases.values())
        lines += grid_lines(cells, width) + [line for text in legends(cells) for line in wrapped(text, width)]
    outcomes = ", ".join(f"{database.outcomes[one]:,} {one}" for one in OUTCOMES if database.outcomes[one])
    lines.append(
        Text(formatting.count(database.outcomes.total(), "trial") + f": {outcomes}" * bool(outcomes))
    )
    if live:
        run = f"This run: {database.run_progress().percent:g}%, {formatting.time_left(live.seconds_left)}"
        lines.append(Text(f"Paused: {live.reason}" if live.reason else run, "yellow"))
    if notice := watch.other_version or (_fault(watch) and f"the last run had to stop: {_fault(watch)}"):
        lines.append(Text(notice[0].upper() + notice[1:], "yellow"))
    if database.damage:
        lines.append(Text(f"{formatting.count(len(database.damage), 'damaged place')} skipped", "yellow"))
    return lines


def _heading(name: str, state: str, progress: Progress, path: Path) -> list[Text]:
    done = f"{progress.percent:g}%, {progress.done:,} of {formatting.count(progress.cases, 'case')}"
    return [Text.assemble((name, "bold"), f": {state}, {done}"), Text(printable(str(path)), "dim")]
