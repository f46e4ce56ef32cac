"""`--kernel` in the commands that read results: `explain`, `export`, `status`, `check` and `import`."""

import json
import re
from argparse import ArgumentParser, Namespace
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from rich.text import Text

from tuitune.cli.exits import warn
from tuitune.cli.export_clblast import HEADERS
from tuitune.cli.flags import Once
from tuitune.cli.saving import FileKind, Saver, is_stream
from tuitune.display import formatting, values
from tuitune.display.grid import Standings, marked
from tuitune.engine.errors import TuituneError, UsageError, printable
from tuitune.engine.libraries.own import shelf
from tuitune.engine.libraries.own.cases import details_of, key_of
from tuitune.engine.parameters import Value, parameters_of
from tuitune.engine.store.database import Database
from tuitune.engine.store.folder import database_path
from tuitune.engine.store.records import Winner
from tuitune.kernels.model.device import Device

if TYPE_CHECKING:
    from tuitune.engine.libraries.own.lookup import GivenSize, NamedKernel


def add_kernel(parser: ArgumentParser, text: str) -> None:
    text += "; one that a program has tuned goes by its name"
    parser.add_argument("--kernel", metavar="SPEC", type=values.file, action=Once, help=text)


def named_kernel(arguments: Namespace, to_run: bool = False) -> "NamedKernel | None":
    """A spec that is named `to_run` may then serve the cases of a database from elsewhere."""
    if not arguments.kernel:
        return None
    from tuitune.engine.libraries.own.lookup import NamedKernel  # it brings NumPy

    kernel = NamedKernel.of(arguments.kernel)
    if to_run and kernel.spec:
        shelf.keep(kernel.spec)
    return kernel


def explain(kernel: "NamedKernel", folder: Path, device: Device, size: "GivenSize", as_json: bool) -> None:
    path = database_path(folder, device)
    choice = kernel.choose(Database.read(path) if path.exists() else Database(path), device, size)
    winner, sized = choice.winner, choice.sized
    global_size, local_size = sized.grid(choice.parameters) if sized else (None, None)
    facts = {
        "source": choice.source,
        "reason": choice.reason,
        "parameters": choice.parameters,
        "device": device.name,
        "kernel": kernel.name,
        "size": sized and sized.size,
        "global_size": global_size,
        "local_size": local_size,
        "checked": sized and sized.spec.checked,
        "path": str(path) if winner else None,
        "case": winner and winner.case.key,
        "seconds": winner and winner.seconds,
        "gflops": winner and winner.case.gflops(winner.seconds),
        "unit": winner and winner.case.unit,
        "gain": winner and winner.gain,
        "stale": choice.stale,
    }
    if as_json:
        return print(json.dumps(facts, indent=2))
    lines = {"why": choice.reason, "variant": _settings(choice.parameters)}
    if sized:
        lines |= {"launch": f"global {global_size}, local {local_size}", "checked": sized.spec.checked}
    if winner:
        lines |= {"case": f"{winner.case.key}: {_speed(winner)}", "file": str(path)}
    heading = f"{choice.key} on {device.name}: {choice.source}"
    return print(printable("\n".join([heading, *(f"  {name:8} {text}" for name, text in lines.items())])))


def status_lines(database: Database) -> list[Text]:
    """For a database that has been narrowed to one kernel: how each size stands, and its winner."""
    if not database.device:
        return []
    lines, standings = [], Standings(database.device)
    for state in database.cases.values():
        standing = marked(standings.standing(state))
        detail = f", {_speed(state.winner)}" if state.winner else ""
        lines.append(Text.assemble((state.case.key, "bold"), ": ", standing, detail))
        if state.closed:
            lines.append(Text(f"  {state.closed.reason}"))
        elif state.winner:
            lines.append(Text(f"  {_settings(parameters_of(state.winner.variant))}"))
    checked = dict.fromkeys(details_of(state.case).checked for state in database.cases.values())
    return lines + [Text(f"Checked: {text}") for text in checked]


def export(
    kernel: "NamedKernel", size: "GivenSize", databases: Sequence[Database], target: Path, saver: Saver
) -> str:
    """Returns what to tell the user. A device's own database must come before its shards."""
    from tuitune.engine.libraries.own import exports

    is_header = target.suffix.lower() in HEADERS or is_stream(target)
    if not is_header and target.suffix.lower() != ".json":
        raise UsageError(f"{target} is neither a header nor T4; name FILE.h or FILE.json")
    database, device = _only_one(kernel, size, databases, saver.database_folder)
    choice = kernel.choose(database, device, size)
    if is_header:
        if not choice.winner:
            raise TuituneError(f"{choice.key} has no winner to export: {choice.reason}; tune it first")
        text, what = exports.header(choice), f"the parameters for {choice.key}, {choice.reason}"
        kind = FileKind("a header that tuitune wrote", re.compile(re.escape(exports.HEADER_START).encode()))
    else:
        if not (state := database.cases.get(choice.key)) or not state.trials:
            others = ", ".join(state.case.key for state in kernel.states(database) if state.trials)
            raise TuituneError(f"{choice.key} has no trials; choose with --size from {others or 'none'}")
        if choice.stale:
            warn(f"the results of {choice.key} are stale; tune it again")
        text = exports.t4(state, device.name)
        what = f"{formatting.count(len(state.trials), 'trial')} of {choice.key}"
        kind = FileKind("a T4 file that tuitune wrote", re.compile(re.escape(exports.T4_START).encode()))
    saver.save({target: text.encode()}, kind)
    return f"Wrote {target} for {device.name}: {what}."


def _only_one(
    kernel: "NamedKernel", size: "GivenSize", databases: Sequence[Database], folder: Path
) -> tuple[Database, Device]:
    found = [(one, one.device) for one in databases if one.device and kernel.states(one)]
    if not found:
        raise TuituneError(f"{folder} has no result for {kernel.name}; tune first, or name another --db")
    if len(names := {device.identity: device.name for _, device in found}) > 1:
        raise UsageError(f"a file is for one device; choose with --device from {', '.join(names.values())}")
    key = key_of(kernel.name, kernel.size(found[0][0], size))
    return next((pair for pair in found if key in pair[0].cases), found[0])


def _settings(parameters: Mapping[str, Value]) -> str:
    return " ".join(f"{name}={value}" for name, value in parameters.items())


def _speed(winner: Winner) -> str:
    rate = f"{formatting.rate(winner.case.gflops(winner.seconds))} {winner.case.unit}"
    return f"{formatting.call_time(winner.seconds)}, {rate}, {formatting.against_default(winner.gain)}"
