"""Gathers what a bug report needs."""

import importlib.metadata
import platform
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tuitune import __version__
from tuitune.engine.errors import TuituneError
from tuitune.engine.host.devices import Inventory
from tuitune.engine.libraries.registry import library_of, tunable_for
from tuitune.engine.sharing.anonymity import Anonymiser
from tuitune.engine.store import logfile
from tuitune.engine.store.database import CaseState, Database
from tuitune.engine.store.folder import databases_in
from tuitune.engine.store.records import Disqualified, Note, Resized, Trial
from tuitune.kernels.model.device import Device
from tuitune.kernels.model.variant import family_of

Facts = dict[str, Any]

_PACKAGES = ("pyopencl", "numpy", "msgpack", "psutil", "textual", "rich")
_MOST_KINDS = 20  # for each outcome, the commonest
_MOST_NOTES = 30  # the latest
_WITHHELD = "left out, since the kernel is the user's own"


def gather(folder: Path, found: Inventory) -> Facts:
    """Whatever is broken is part of the report, and no reason to give up."""
    databases, troubles = [], list(found.troubles)
    try:
        paths = databases_in(folder)
    except TuituneError as error:
        paths, troubles = [], [*troubles, str(error)]
    for path in paths:
        try:
            databases.append(Database.read(path))
        except TuituneError as error:
            troubles.append(str(error))
    sources: dict[str, str] = {}
    facts = {
        "versions": dict(_versions()),
        "platforms": sorted({one.device.platform for one in found.listings}),
        "devices": [
            {"id": one.id, **one.device._asdict(), **one.details, "problem": one.problem or None}
            for one in found.listings
        ],
        "troubles": troubles if found.usable else [*troubles, found.why_none_usable],
        "databases": [_database(database, sources) for database in databases],
    }
    hosts = (database.started.host for database in databases if database.started)
    # The sources are our own, and a user called `tile` must not garble them.
    return _anonymous(facts, Anonymiser([folder], hosts)) | {  # type: ignore[no-any-return]
        "sources": {name: source for source, name in sources.items()}
    }


def _versions() -> Iterator[tuple[str, str]]:
    yield "tuitune", __version__
    yield "database format", str(logfile.FORMAT)
    yield "python", platform.python_version()
    yield "system", platform.platform()
    for package in _PACKAGES:
        try:
            yield package, importlib.metadata.version(package)
        except importlib.metadata.PackageNotFoundError:
            yield package, "not installed"


def _database(database: Database, sources: dict[str, str]) -> Facts:
    progress, started, ended = database.progress(), database.started, database.ended
    notes = [(offset, event) for offset, event in database.events if isinstance(event, Note | Resized)]
    return {
        "file": database.path.name,
        "device": database.device and database.device._asdict(),
        "damaged places": len(database.damage),
        "progress": f"{progress.percent:g}%, {progress.done} of {progress.cases} cases settled",
        "outcomes": dict(database.outcomes),
        "last run": started
        and {
            "cases": len(started.cases),
            "variants": started.variants,
            "budget": started.budget,
            "store kernels": started.store_kernels,
            "end": f"{ended.reason} {ended.message}".strip() if ended else "running, or killed",
        },
        "plan": list(map(_case_line, database.cases.values())),
        "failures": list(_failures(database, sources)),
        "notes": [
            {"text": note.text, "log": database.log_at(offset)}
            if isinstance(note, Note)
            else {"text": f"{note.case.key}: {note.reason}"}
            for offset, note in notes[-_MOST_NOTES:]
        ],
    }


def _is_private(state: CaseState) -> bool:
    return bool((kind := library_of(state.case)) and kind.is_private)


def _case_line(state: CaseState) -> str:
    line = f"{state.case.key}: {state.standing}, {len(state.trials)} of {state.variants} variants"
    if state.closed:
        return f"{line}: {_WITHHELD if _is_private(state) else state.closed.reason}"
    return f"{line}, winner {state.winner.variant}" if state.winner else line


def _failures(database: Database, sources: dict[str, str]) -> Iterator[Facts]:
    """One example of each kind: an outcome, a family, and a cause apart from its numbers."""
    kinds: dict[tuple[str, ...], list[tuple[int, Trial | Disqualified]]] = defaultdict(list)
    for offset, event in database.events:
        if isinstance(event, Trial | Disqualified):
            family = family_of(event.variant)
            kinds[event.outcome, family, re.sub(r"\S*/\S*|\d+", "", event.cause)].append((offset, event))
    shown = Counter[str]()
    for examples in sorted(kinds.values(), key=len, reverse=True):
        offset, latest = examples[-1]
        facts: Facts = {"outcome": latest.outcome, "count": len(examples), "cause": latest.cause}
        facts |= {"case": latest.case, "variant": latest.variant}
        shown[latest.outcome] += 1
        state = database.cases[latest.case]
        if _is_private(state):  # a cause or a log may quote the source, or the data
            facts |= {"cause": _WITHHELD, "programs": _WITHHELD}
        elif shown[latest.outcome] <= _MOST_KINDS:
            facts |= {
                "log": database.log_at(offset),
                **_programs(database.device, state, latest.variant, sources),
            }
        yield facts


def _programs(device: Device | None, state: CaseState, variant: str, sources: dict[str, str]) -> Facts:
    """Programs share their sources, so each source gets a name and is given once."""
    case = state.case
    if not device or not (tunable := tunable_for(case, device)) or tunable.why_missing():
        return {}
    if not tunable.accepts(case, variant):
        return {"programs": "unknown, since this release does not accept the variant"}
    programs = [
        {"options": " ".join(options), "source": sources.setdefault(source, f"source {len(sources) + 1}")}
        for options, source in tunable.sources(case, variant)
    ]
    changed = bool(state.stamp and not tunable.has_same_source(case, variant, state.stamp))
    return {"programs": programs, "source changed since": changed}


def _anonymous(value: Any, anonymise: Anonymiser) -> Any:
    if isinstance(value, dict):
        return {key: _anonymous(item, anonymise) for key, item in value.items()}
    if isinstance(value, list):
        return [_anonymous(item, anonymise) for item in value]
    return anonymise(value) if isinstance(value, str) else value
