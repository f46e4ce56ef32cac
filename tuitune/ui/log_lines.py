"""The latest entries of a log, for the views that have a corner for them."""

from collections.abc import Sequence

from rich.text import Text

from tuitune.display import formatting
from tuitune.display.drawing import fitted, wrapped
from tuitune.display.logbook import Group

_COLOURS = {"ok": "green", "note": "dim", "skipped": "dim", "run": "cyan", "timeout": "yellow"}


def kind_text(kind: str) -> Text:
    return Text(kind, _COLOURS.get(kind, "red"))


def latest_lines(groups: Sequence[tuple[Group, Text]], width: int, height: int) -> list[Text]:
    """Of groups with where each is from, the oldest first. They are cut to a line each unless all fit."""
    texts = [_text(group, where, is_dated=width >= 60) for group, where in groups]
    lines = [line for text in texts for line in wrapped(text, width)] if len(texts) < height else []
    return lines if 0 < len(lines) <= height else [fitted(text, width) for text in texts]


def _text(group: Group, where: Text, is_dated: bool) -> Text:
    entry = group[-1]
    when = f"{formatting.moment(entry.at)} " * is_dated
    repeats = f"x{len(group):,} " if len(group) > 1 else ""
    kind = "" if entry.kind == "run" else Text.assemble(kind_text(entry.kind), " ")
    case = f"{entry.cell}: " if entry.case else ""
    return Text.assemble((when, "dim"), where, kind, (repeats, "bold"), case, entry.cause)
