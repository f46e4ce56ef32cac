"""Takes out of a text what would tell whose machine it is from."""

import contextlib
import os
import pwd
import re
import socket
from collections.abc import Iterable
from pathlib import Path

_HOMES = re.compile(r"/(?:home|Users|users)/[^/\s'\":]+")
_PATHS = re.compile(r"(?<![\w.)\]/])(?:~|(?=/)(?!/(?:usr|lib|lib64|etc|opt)/))(?:/[^/\s'\":,;()]+)+")


class Anonymiser:
    """Outside the system's own folders, a path keeps only its last part."""

    def __init__(self, folders: Iterable[Path] = (), hosts: Iterable[str] = ()) -> None:
        users = [os.environ.get(name, "") for name in ("USER", "LOGNAME", "SUDO_USER")]
        homes = [os.environ.get("HOME", "")]
        with contextlib.suppress(KeyError):  # a container may have no entry for its user
            account = pwd.getpwuid(os.getuid())
            users, homes = [*users, account.pw_name], [*homes, account.pw_dir]
        # Known folders are matched whole, as their names may hold spaces.
        self._folders = _any_of(name.rstrip("/") for name in [*homes, *map(str, folders)])
        names = [*hosts, socket.gethostname()]
        self._hosts = _any_of([*names, *(name.partition(".")[0] for name in names)])
        self._users = _any_of(users)

    def __call__(self, text: str) -> str:
        text = _HOMES.sub("~", self._folders.sub("~", text))
        text = _PATHS.sub(lambda path: f".../{path[0].rpartition('/')[2]}", text)
        return self._users.sub("<user>", self._hosts.sub("<host>", text))


def _any_of(words: Iterable[str]) -> re.Pattern[str]:
    longest_first = sorted(set(filter(None, words)), key=len, reverse=True)
    choices = "|".join(map(re.escape, longest_first)) or "(?!)"
    return re.compile(rf"(?<![A-Za-z0-9])(?:{choices})(?![A-Za-z0-9])")
