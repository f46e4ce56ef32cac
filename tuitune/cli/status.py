"""`tuitune status`. It needs no device, and no OpenCL."""

import json
import sys
from argparse import Namespace
from pathlib import Path

from tuitune.cli.exits import Exit
from tuitune.engine.client import Watch
from tuitune.engine.database import Progress
from tuitune.engine.errors import TuituneError, printable
from tuitune.engine.folder import database_folder, databases_in
from tuitune.engine.records import OUTCOMES


def run(arguments: Namespace) -> int:
    folder, status = database_folder(arguments.db), Exit.DONE
    paths = [Path(name).absolute() for name in arguments.files] or databases_in(folder)
    summaries = []
    for path in paths:
        try:
            with Watch(path) as watch:
                watch.update(must_exist=True)
                summaries.append(summary(watch))
                if not arguments.json:
                    _print(watch)
        except TuituneError as error:  # one bad file hides no other
            print(f"tuitune: {printable(str(error))}", file=sys.stderr)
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
        "reason": (watch.live and watch.live.reason) or None,
        "complete": progress.complete,
        "percent": progress.percent,
        "trials": database.outcomes.total(),
        "outcomes": {outcome: database.outcomes[outcome] for outcome in OUTCOMES},
        "damaged": len(database.damage),
        "routines": {
            routine: _completeness(Progress.of(states)) for routine, states in database.by_routine().items()
        },
    }


def _completeness(progress: Progress) -> dict[str, float]:
    counts = {name: getattr(progress, name) for name in ("cases", "done", "failed", "unsupported")}
    return counts | {"percent": progress.percent}


def _print(watch: Watch) -> None:
    database = watch.database
    print(f"{database.device.name if database.device else 'unknown device'}: {watch.state}")
    print(f"  {printable(str(database.path))}")
    for routine, states in database.by_routine().items():
        progress = Progress.of(states)
        print(f"  {routine:6} {progress.percent:5g}%  {progress.done} of {progress.cases} cases")
