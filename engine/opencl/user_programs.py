"""Builds a user's kernel, for the tuner and for the user's own program alike."""

import linecache
import re
import warnings
from collections.abc import Sequence
from typing import Any

import pyopencl as cl

from tuitune.engine.libraries.own.sources import place_of
from tuitune.engine.libraries.tunable import Failure

Device: Any = cl.Device  # a program may name one, and only this package imports pyopencl

_MOST_PLACES = 200
_PREAMBLE = re.compile(r"\A.*\n\nBuild on <.*>:\n\n")  # pyopencl's, before the compiler's own words
# NVIDIA and clang put the place first; PoCL puts "error" first.
_ERROR = re.compile(
    r"^(?=.*\berror\b)(?:error: )?(?:(\S.*?:\d+):\d+(?: <Spelling=.*?\d>)?: )?(?:(?:fatal )?error: )?(.+)",
    re.M,
)


def compile_kernel(
    context: Any, device: Any, name: str, source: str, options: Sequence[str]
) -> tuple[Any, Any]:
    """The program and its kernel. Raises Failure, with the user's own file and line."""
    try:
        with warnings.catch_warnings(action="ignore", category=cl.CompilerWarning):
            program = cl.Program(context, source).build(list(options), devices=[device], cache_dir=False)
    except cl.Error as error:
        log = in_users_lines(_PREAMBLE.sub("", str(error), count=1), source)
        first = _ERROR.search(log)
        cause = ": ".join(filter(None, first.groups())) if first else log.strip().partition("\n")[0]
        raise Failure("build", cause[:200], f"kernel {name}, options {' '.join(options)}\n\n{log}") from None
    return program, kernel_in(program, name)


def in_users_lines(log: str, source: str) -> str:
    """NVIDIA's compiler takes no notice of #line."""
    return re.sub(r"<kernel>:(\d+)", lambda place: place_of(int(place[1]), source), log, count=_MOST_PLACES)


def load_kernel(context: Any, device: Any, name: str, binary: bytes) -> tuple[Any, Any]:
    with warnings.catch_warnings(action="ignore", category=cl.CompilerWarning):
        program = cl.Program(context, [device], [binary]).build(devices=[device])
    return program, kernel_in(program, name)


def kernel_in(program: Any, name: str) -> Any:
    # pyopencl leaves a source there for every kernel, and each makes the next kernel slower to create.
    linecache.clearcache()
    try:
        return cl.Kernel(program, name)
    except cl.Error as error:
        raise Failure("build", f"the program has no kernel {name}", str(error)) from None
