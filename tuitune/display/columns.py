"""Tables that a command prints, where a line may be printed before the next is known."""

from collections.abc import Sequence

from rich.text import Text


def widths_of(rows: Sequence[Sequence[Text | str]]) -> list[int]:
    return [max(Text.assemble(cell).cell_len for cell in column) for column in zip(*rows, strict=True)]


def line_of(cells: Sequence[Text | str], widths: Sequence[int], style: str = "") -> Text:
    """The first and the last cell are words, and those between are numbers. Nothing is cut off."""
    line = Text(style=style)
    for index, (cell, width) in enumerate(zip(map(Text.assemble, cells), widths, strict=True)):
        padding = " " * (width - cell.cell_len)
        line.append_text(
            Text.assemble(*((padding, cell) if 0 < index < len(cells) - 1 else (cell, padding)), "  ")
        )
    return line
