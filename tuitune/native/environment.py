"""The variables that put the shim into a program, and tell it what to do."""

import os
import re
import sys
from collections.abc import Mapping
from pathlib import Path

import tuitune

_SHIM = re.compile(r"(.*/)?shim-[0-9a-f]{16}\.so")
# Or a program built with AddressSanitizer would refuse to start.
ANY_LINK_ORDER = "verify_asan_link_order=0"


def settings(
    shim: Path, folder: Path, device: str | None, always: bool, present: Mapping[str, str]
) -> dict[str, str]:
    """`present` are the variables that the program would have had."""
    # The shim goes first, since the program's BLAS may be preloaded too.
    others = [one for one in re.findall("[^: ]+", present.get("LD_PRELOAD", "")) if not _SHIM.fullmatch(one)]
    search_path = [
        str(Path(tuitune.__file__).parent.parent),
        *present.get("PYTHONPATH", "").split(os.pathsep),
    ]
    options = present.get("ASAN_OPTIONS", "").removeprefix(ANY_LINK_ORDER).removeprefix(":")
    variables = {
        "LD_PRELOAD": ":".join([str(shim), *others]),
        "TUITUNE_PYTHON": sys.executable,
        "TUITUNE_PYTHONPATH": os.pathsep.join(str(Path(one).absolute()) for one in search_path if one),
        "TUITUNE_DB": str(folder),
        "TUITUNE_ALWAYS": str(int(always)),
        "ASAN_OPTIONS": ANY_LINK_ORDER + f":{options}" * bool(options),
    }
    return variables | ({"TUITUNE_DEVICE": device} if device else {})


def as_started() -> dict[str, str]:
    """This process's variables before Python changed any, as it does with the locale."""
    pairs = (os.fsdecode(one).partition("=") for one in Path("/proc/self/environ").read_bytes().split(b"\0"))
    return {name: value for name, is_pair, value in pairs if is_pair}
