"""`tuitune report`."""

import json
import re
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator

from tuitune.cli.exits import Exit
from tuitune.cli.flags import add_force
from tuitune.cli.saving import FileKind, Saver, is_stream
from tuitune.display import values
from tuitune.engine.errors import printable
from tuitune.engine.host.discovery import discover
from tuitune.engine.sharing.report import gather
from tuitune.engine.store.folder import database_folder
from tuitune.kernels.model.problem import format_bytes

_REPORT = FileKind(
    "a report of tuitune's",
    re.compile(rb'(\{\s*")?versions"?:[\s{"]*tuitune"?: \S+\s+"?database format"?: '),
)


def add_flags(parser: ArgumentParser) -> None:
    add_force(parser)
    parser.add_argument("file", metavar="FILE", type=values.file, help="JSON for .json, else text")


def run(arguments: Namespace) -> int:
    folder, path = database_folder(arguments.db), arguments.file
    facts = gather(folder, discover())
    text = json.dumps(facts, indent=2) if path.suffix.lower() == ".json" else "\n".join(_outline(facts))
    data = f"{text}\n".encode(errors="replace")
    Saver(folder, arguments.force).save({path: data}, _REPORT)
    if not is_stream(path):
        print(f"Wrote {printable(str(path))} ({format_bytes(len(data))}). Read it before you send it.")
    return Exit.DONE


def _outline(value: object) -> Iterator[str]:
    """Nested facts as indented lines, with logs and sources left as they are."""
    if isinstance(value, dict) and value:
        for name, item in value.items():
            lines = list(_outline(item))
            if len(lines) > 1 or (item and isinstance(item, dict | list)):
                yield f"{name}:"
                yield from (f"  {line}".rstrip() for line in lines)
            else:
                yield f"{name}: {lines[0]}"
    elif isinstance(value, list) and value:
        for item in value:
            first, *rest = _outline(item)
            yield f"- {first}"
            yield from (f"  {line}".rstrip() for line in rest)
    else:
        yield from (str(value).splitlines() if value or value == 0 else ["none"])
