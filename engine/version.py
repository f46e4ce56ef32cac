"""Which code a process runs. The number does not tell, since a checkout or a patch changes files under it."""

import contextlib
import hashlib
import os
from pathlib import Path

import tuitune
from tuitune.engine.errors import TuituneError

_ROOT = Path(tuitune.__file__).parent
_CODE_SUFFIXES = (".py", ".cl", ".h", ".json")


class Upgraded(TuituneError):
    """The package's files are not those that this process was started from."""

    def __init__(self) -> None:
        super().__init__(
            "tuitune was upgraded or changed while it ran; no variant is blamed and nothing is lost, "
            "so start it again to go on with the new version"
        )


def installed() -> str:
    """What a process would run if it started now: the number, and a hash of the package's code."""
    digest = hashlib.sha256()
    for folder, subfolders, names in os.walk(_ROOT, followlinks=True):  # a checkout has links
        subfolders[:] = sorted(set(subfolders) - {"__pycache__"})
        for name in sorted(name for name in names if name.endswith(_CODE_SUFFIXES)):
            # An upgrade may be under way. Every start waits for this, and Path would add a half.
            with contextlib.suppress(OSError), open(f"{folder}/{name}", "rb", buffering=0) as file:  # noqa: PTH123
                code = file.read()
                digest.update(os.fsencode(f"{name} {len(code)} ") + code)
    return f"{tuitune.__version__}+{digest.hexdigest()[:12]}"


RUNNING = installed()


def ensure_not_upgraded() -> None:
    if installed() != RUNNING:
        raise Upgraded
