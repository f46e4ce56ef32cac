"""Errors that are the user's to mend."""

import re
from pathlib import Path

_CONTROL = re.compile(r"\x1b\[[0-9;?]*[ -/]*[@-~]|[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


class TuituneError(Exception):
    """Its message is one line that names the cause and the remedy. It is shown without a traceback."""


class UsageError(TuituneError):
    """The request itself makes no sense."""


class StorageError(TuituneError):
    """A write failed, and was taken back."""


def cannot_read(path: Path, error: OSError) -> str:
    return f"cannot read {path}: {error.strerror}; check the path and its permissions"


def printable(text: str) -> str:
    """Outside text without the control characters that a terminal would obey."""
    return text if text.isprintable() else _CONTROL.sub("", text.encode(errors="replace").decode())
