"""The command that reaches a host, and what its failure means."""

import json
import re
import shlex

from tuitune.engine import version
from tuitune.engine.errors import TuituneError, UsageError, printable
from tuitune.engine.host.config import HostSettings, config_path

# ssh takes the first value that it meets, so a host's own `ssh` setting overrides these.
_OPTIONS = (
    "BatchMode=yes",  # a prompt would land in the middle of the app
    "ClearAllForwardings=yes",
    "Compression=yes",
    "ConnectTimeout=15",
    "ControlMaster=no",  # a master that is there is used, but no other session may hang on this one
    "ForwardAgent=no",
    "ForwardX11=no",
    "RemoteCommand=none",
)
# Where pip and pipx put commands is seldom on the PATH of a shell that is not interactive.
_USUAL_COMMAND = 'PATH="$PATH:$HOME/.local/bin" tuitune'
_SSH_FAILED, _NOT_FOUND, _USAGE = 255, (126, 127), 2


def command(name: str, settings: HostSettings) -> list[str]:
    address = settings.address or name
    if address.startswith("-") or not address.isprintable() or address.split() != [address]:
        raise UsageError(f"{address!r} is no host; name one as you would to ssh")
    try:
        client = shlex.split(settings.ssh) or ["ssh"]
    except ValueError as error:
        raise TuituneError(f"{config_path()}: `ssh` in {_table(name)}: {error}; correct the file") from None
    words = shlex.join(["serve", *[f"--db={settings.db}"] * bool(settings.db)])
    # Through sh, since the login shell may be fish or csh.
    there = shlex.join(["sh", "-c", f"{settings.command or _USUAL_COMMAND} {words}"])
    return [*client, "-T", *(word for option in _OPTIONS for word in ("-o", option)), address, there]


def why_never_up(name: str, settings: HostSettings, status: int | None, said: bytes) -> str:
    """From the exit status of the client, and the end of what it or the host printed."""
    cause = last_line(said) or "no reason is given"
    if status == _SSH_FAILED:
        return f"ssh failed: {cause}; see that `ssh {settings.address or name}` works without a prompt"
    remedy = (
        f"install this tuitune ({version.RUNNING}) there, "
        f"or say where it is with `command` under {_table(name)} in {config_path()}"
    )
    if status in _NOT_FOUND:
        return f"tuitune is not found ({cause}); {remedy}"
    if status == _USAGE:
        return f"its tuitune is too old for --host; {remedy}"
    return f"its tuitune did not start ({cause}); {remedy}"


def why_different(theirs: str) -> str:
    return (
        f"it has tuitune {theirs[:40]} and this is {version.RUNNING}, so runs there can only be watched "
        "and steered; install the same version on both"
    )


def why_nonsense(cause: object) -> str:
    return f"its reply makes no sense ({cause}); install the same tuitune on both"


def last_line(said: bytes) -> str:
    return printable(said.decode(errors="replace")).strip().rpartition("\n")[2][:300].rstrip(".")


def _table(name: str) -> str:
    """As the config file has to spell it."""
    return f"[hosts.{name if re.fullmatch(r'[A-Za-z0-9_-]+', name) else json.dumps(name)}]"
