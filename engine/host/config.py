"""The user's config file: other hosts, and a command for the end of a run. See docs/hosts.md."""

import os
from pathlib import Path
from typing import Any, NamedTuple

import platformdirs

from tuitune.engine.errors import TuituneError, cannot_read

_MOST_BYTES = 2**20


class HostSettings(NamedTuple):
    address: str = ""  # for ssh, where that is not the host's name
    ssh: str = "ssh"  # the client, with any options
    command: str = ""  # a shell's words for tuitune there
    db: str = ""


class Config(NamedTuple):
    hosts: dict[str, HostSettings]
    on_end: str = ""


def config_path() -> Path:
    return Path(
        os.environ.get("TUITUNE_CONFIG") or Path(platformdirs.user_config_dir("tuitune"), "config.toml")
    )


def read_config() -> Config:
    try:
        path = config_path()
        with path.open("rb") as file:
            data = file.read(_MOST_BYTES + 1)
    except RuntimeError:  # a user with no home
        return Config({})
    except OSError as error:
        if isinstance(error, FileNotFoundError | NotADirectoryError) and not os.environ.get("TUITUNE_CONFIG"):
            return Config({})
        raise TuituneError(cannot_read(path, error)) from None
    import tomllib  # most users have no such file, and their app starts sooner

    try:
        if len(data) > _MOST_BYTES:
            raise ValueError(f"it is over {_MOST_BYTES:,} bytes")
        return _config(tomllib.loads(data.decode("utf-8-sig")))
    except UnicodeDecodeError:
        raise TuituneError(f"{path} is not in UTF-8; save it so") from None
    except (ValueError, RecursionError) as error:
        raise TuituneError(f"{path}: {error}; correct the file") from None


def _config(table: dict[str, Any]) -> Config:
    hosts = table.pop("hosts", {})
    if isinstance(hosts, list) and all(isinstance(name, str) for name in hosts):
        hosts = {name: {} for name in hosts}
    if not isinstance(hosts, dict) or not all(isinstance(one, dict) for one in hosts.values()):
        raise ValueError("`hosts` must be a list of names, or a table [hosts.NAME] for each")
    settings = {
        name: HostSettings(**_texts(one, HostSettings._fields, f" in [hosts.{name}]"))
        for name, one in hosts.items()
    }
    return Config(settings, **_texts(table, Config._fields, ""))


def _texts(table: dict[str, Any], known: tuple[str, ...], where: str) -> dict[str, str]:
    for key, value in table.items():
        if key not in known:
            advice = "; a name with a dot needs quotes" if where and isinstance(value, dict) else ""
            raise ValueError(f"`{key}`{where} is none of {', '.join(known)}{advice}")
        if not isinstance(value, str) or "\0" in value:
            raise ValueError(f"`{key}`{where} must be text, in quotes")
    return table
