"""Completing the name of a file as it is typed."""

import os
from itertools import islice

from textual.widgets import Input

_MOST_FILES = 10_000  # that are looked at in one folder


def complete_path(line: Input, endings: tuple[str, ...]) -> str:
    """As far as the files with those endings have their names in common. Returns what is left to choose."""
    folder, slash, start = line.value.rpartition("/")
    names = _file_names(folder + slash, start, endings)
    line.value += os.path.commonprefix(names)[len(start) :]  # noqa: RUF071
    line.action_end()
    return "  ".join(names) if len(names) > 1 else "" if names else "No such file is there."


def _file_names(folder: str, start: str, endings: tuple[str, ...]) -> list[str]:
    try:
        with os.scandir(os.path.expanduser(folder) or ".") as entries:  # noqa: PTH111
            names = [entry.name + "/" * entry.is_dir() for entry in islice(entries, _MOST_FILES)]
    except (OSError, ValueError):
        return []
    fitting = (name for name in names if name.startswith(start) and name.endswith(("/", *endings)))
    return sorted(name for name in fitting if start or not name.startswith("."))
