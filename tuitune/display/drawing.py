"""Small pieces of styled text that the app and the commands share.

Colours are named from the terminal's sixteen, and never carry a meaning alone.
"""

import locale
import os
import sys
from collections.abc import Iterable, Sequence

from rich.console import Console
from rich.text import Text

Row = tuple[str, Text | str]  # a label, and what goes beside it

_ASCII = {
    "+": "╭╮╰╯┌┐└┘├┤┬┴┼✓",
    "-": "─\N{EN DASH}▃▄▅",
    "|": "│▌▐▎▏▊",
    "=": "━╸‖",
    "#": "█■",
    "_": "▁▂",
    '"': "▆▇",
    ":": "░▒",
    ".": "·╌",
    "*": "•●★",
    "o": "○",
    "~": "◐…±",
    "x": "✗",
    ">": "▸▶→",
    "<": "←",
    "^": "↑▲",
    "v": "↓▼",
}
_TO_ASCII = {ord(glyph): plain for plain, glyphs in _ASCII.items() for glyph in glyphs}
_MEASURER = Console(color_system=None)


def terminal_has_unicode() -> bool:
    # Python turns LANG=C into UTF-8 for itself, which says nothing of the terminal.
    coerced = sys.flags.utf8_mode and (os.environ.get("LC_ALL") or os.environ.get("LANG")) in ("C", "POSIX")
    return not coerced and locale.getencoding().lower().replace("-", "") == "utf8"


def to_ascii(text: str) -> str:
    """Keeps the width of every character."""
    if text.isascii():
        return text
    return "".join(c if c.isascii() else "?" * Text(c).cell_len for c in text.translate(_TO_ASCII))


def show(lines: Iterable[Text], console: Console) -> None:
    """Prints lines as they are: with colour on a terminal, and in ASCII where it must."""
    for line in lines:
        line.rstrip()
        with console.capture() as styled:  # a closed pipe is then the caller's to handle
            console.print(for_terminal(line), soft_wrap=True)
        print(styled.get(), end="")


def for_terminal(line: Text) -> Text:
    if not terminal_has_unicode():
        line.plain = line.plain.translate(_TO_ASCII)
    return line


def bar(fraction: float, width: int, colour: str = "cyan") -> Text:
    """Full only at 1."""
    filled = int(max(0, min(1, fraction)) * max(0, width))
    return Text.assemble(("━" * filled, colour), ("·" * (width - filled), "dim"))


def fitted(text: Text | str, width: int, right: bool = False) -> Text:
    """Exactly `width` cells: padded, or cut with an ellipsis."""
    line = Text.assemble(text)
    if line.cell_len > width:
        line.truncate(max(0, width), overflow="ellipsis" if width > 0 else "crop")
    padding = " " * (width - line.cell_len)
    return Text.assemble(padding, line) if right else line.append(padding)


def spread(left: Text, right: Text, width: int) -> Text:
    """One at each end of a line. The left gives way."""
    return Text.assemble(fitted(left, width - right.cell_len - 1), " ", right)


def wrapped(text: Text | str, width: int) -> list[Text]:
    line = Text.assemble(text)
    if line.cell_len <= width and line.plain.isprintable():  # most lines, and wrapping is slow
        return [line]
    return list(line.wrap(_MEASURER, max(1, width), overflow="fold", tab_size=4))


def labelled(rows: Sequence[Row], width: int) -> list[Text]:
    """Labels in a column, each with its text wrapped beside it."""
    indent = max((len(label) for label, _ in rows), default=0) + 2
    return [
        Text.assemble((f"{'' if index else label:{indent}}", "cyan"), line)
        for label, text in rows
        for index, line in enumerate(wrapped(text, max(10, width - indent)))
    ]
