"""Entries of the log in a line each, for the views that show the latest."""

from rich.text import Text

from tuitune.display import formatting
from tuitune.display.drawing import fitted
from tuitune.display.logbook import Group

_COLOURS = {"ok": "green", "note": "dim", "skipped": "dim", "run": "cyan", "timeout": "yellow"}


def kind_text(kind: str) -> Text:
    return Text(kind, _COLOURS.get(kind, "red"))


def log_line(group: Group, width: int, where: Text | None = None) -> Text:
    entry = group[-1]
    when = f"{formatting.moment(entry.at)} " if width >= 60 else ""
    repeats = f"x{len(group):,} " if len(group) > 1 else ""
    case = f"{entry.cell}: " if entry.case else ""
    place = Text.assemble(where, " ") if where else ""
    kind = "" if entry.kind == "run" else Text.assemble(kind_text(entry.kind), " ")
    return fitted(Text.assemble((when, "dim"), place, kind, (repeats, "bold"), case, entry.cause), width)
