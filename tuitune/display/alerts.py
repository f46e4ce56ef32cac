"""Escape sequences that get the user's attention. A terminal ignores those that it does not know."""

from tuitune.engine.errors import printable

SAVE_TITLE, RESTORE_TITLE = "\x1b[22;0t", "\x1b[23;0t"


def title(text: str) -> str:
    return f"\x1b]2;{_plain(text)}\x1b\\"


def alarm(text: str) -> str:
    """The bell, and a desktop notification. Its text starts with a word, since `9;4` is a progress bar."""
    return f"\a\x1b]9;tuitune: {_plain(text)}\x1b\\"


def _plain(text: str) -> str:
    return " ".join(printable(text).split())[:200]
