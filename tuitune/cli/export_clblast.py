"""`tuitune export --library clblast`: a C header, or a folder of its tuners' JSON."""

import re
from collections.abc import Sequence
from pathlib import Path

from tuitune.cli.exits import warn
from tuitune.cli.saving import FileKind, Saver, is_stream
from tuitune.display import formatting
from tuitune.engine.errors import TuituneError, UsageError
from tuitune.engine.host.discovery import discover
from tuitune.engine.libraries.clblast.header import header
from tuitune.engine.libraries.clblast.mixes import LIBRARY
from tuitune.engine.libraries.clblast.results import caveats, results_of
from tuitune.engine.libraries.clblast.tuner_files import ABOUT_THE_TIMES, tuner_files
from tuitune.engine.store.database import Database

HEADERS = (".h", ".hh", ".hpp", ".hxx")

_OTHER_FILES = (".json", ".csv", ".c", ".cpp")
_HEADER = FileKind(
    "a header that tuitune wrote", re.compile(rb"/\* CLBlast parameters, from `tuitune export ")
)
# CLBlast's own tuners write files of the same names, but with each result's parameters on one line.
_TUNER_FILE = FileKind(
    "a file that tuitune wrote",
    re.compile(rb'\{\n  "kernel_family": (?s:.*)\n      "parameters": \{\n|Written by tuitune for '),
)


def export(databases: Sequence[Database], target: Path, saver: Saver) -> str:
    """Returns what to tell the user."""
    is_header = is_stream(target) or (target.suffix.lower() in HEADERS and not target.is_dir())
    if not is_header and not target.is_dir() and (target.exists() or target.suffix.lower() in _OTHER_FILES):
        raise UsageError(f"{target} is neither a header nor a folder; name FILE.h, or a folder for JSON")
    # One database for each model, since a switch is right only beside the kernels that it was timed with.
    models = {one.device.identity: one for one in reversed(databases) if one.device and results_of(one)}
    found = {database: results_of(database) for database in databases if database in models.values()}
    if not found:
        states = (state for database in databases for state in database.cases.values())
        if any(state.winner and state.case.library == LIBRARY for state in states):
            raise TuituneError("nothing has beaten CLBlast's stock parameters, so there is nothing to export")
        raise TuituneError(
            f"{saver.database_folder} has no result for CLBlast; run `tuitune tune --library clblast`"
        )
    results = {database.device: its for database, its in found.items() if database.device}
    what = "; ".join(f"{formatting.count(len(its), 'kernel')} for {d.name}" for d, its in results.items())
    for database, its in found.items():
        for caveat in caveats(database, its):
            warn(caveat)
    if is_header:
        saver.save({target: header(results).encode()}, _HEADER)
        return f"Wrote {target}: {what}. Call tuitune_clblast_apply(device) before CLBlast's routines."
    if len(found) > 1:
        raise UsageError(f"a folder holds one device's files, and there are {what}; choose with --device")
    [(device, its)], [database] = results.items(), found
    details = next((one.details for one in discover().listings if one.device.identity == device.identity), {})
    try:
        target.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise TuituneError(f"cannot make the folder {target}: {error.strerror}; name another") from None
    texts = tuner_files(database, its, details)
    saver.save({target / name: text.encode(errors="replace") for name, text in texts.items()}, _TUNER_FILE)
    if others := sorted({path.name for path in target.glob("clblast_*.json")} - texts.keys()):
        warn(f"{target} also holds {', '.join(others)}; remove those that an earlier export left")
    return f"Wrote {target}: {what}. {ABOUT_THE_TIMES}"
