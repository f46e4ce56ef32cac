"""`tuitune export --library clblast`: a C header, or a folder of its tuners' JSON."""

from collections.abc import Sequence
from pathlib import Path

from tuitune.cli.exits import warn
from tuitune.cli.saving import save
from tuitune.display import formatting
from tuitune.engine.errors import TuituneError, UsageError
from tuitune.engine.host.discovery import discover
from tuitune.engine.libraries.clblast.header import header
from tuitune.engine.libraries.clblast.mixes import LIBRARY
from tuitune.engine.libraries.clblast.results import caveats, results_of
from tuitune.engine.libraries.clblast.tuner_files import ABOUT_THE_TIMES, tuner_files
from tuitune.engine.store.database import Database

_HEADERS, _OTHER_FILES = (".h", ".hpp"), (".json", ".csv", ".c", ".cpp")


def export(databases: Sequence[Database], target: Path, folder: Path) -> str:
    """Returns what to tell the user."""
    is_pipe = target.exists() and not (target.is_file() or target.is_dir())
    is_header = is_pipe or (target.suffix.lower() in _HEADERS and not target.is_dir())
    if not is_header and not target.is_dir() and (target.exists() or target.suffix.lower() in _OTHER_FILES):
        raise UsageError(f"{target} is neither a header nor a folder; name FILE.h, or a folder for JSON")
    found = {database: its for database in databases if (its := results_of(database))}
    if not found:
        states = (state for database in databases for state in database.cases.values())
        if any(state.winner and state.case.library == LIBRARY for state in states):
            raise TuituneError("nothing has beaten CLBlast's stock parameters, so there is nothing to export")
        raise TuituneError(f"{folder} has no result for CLBlast; run `tuitune tune --library clblast`")
    results = {database.device: its for database, its in found.items() if database.device}
    what = "; ".join(f"{formatting.count(len(its), 'kernel')} for {d.name}" for d, its in results.items())
    for database, its in found.items():
        for caveat in caveats(database, its):
            warn(caveat)
    if is_header:
        save(target, header(results).encode(), folder)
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
    for name, text in texts.items():
        save(target / name, text.encode(errors="replace"), folder)
    if others := sorted({path.name for path in target.glob("clblast_*.json")} - texts.keys()):
        warn(f"{target} also holds {', '.join(others)}; remove those that an earlier export left")
    return f"Wrote {target}: {what}. {ABOUT_THE_TIMES}"
