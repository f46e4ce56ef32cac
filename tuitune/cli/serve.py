"""`tuitune serve`: the far end of `--host`. ssh starts it, and it is no public interface."""

import os
import sys
from argparse import ArgumentParser, Namespace

from tuitune.cli.exits import Exit
from tuitune.engine.errors import UsageError
from tuitune.engine.host import children
from tuitune.engine.remote.serving import serve
from tuitune.engine.store.folder import database_folder


def add_flags(parser: ArgumentParser) -> None:
    """It has none of its own."""


def run(arguments: Namespace) -> int:
    if os.isatty(0):
        raise UsageError("`tuitune --host H` runs this through ssh by itself; there is nothing to start")
    serve(database_folder(arguments.db), sys.stdin.buffer, os.fdopen(children.take_stdout(), "wb"))
    return Exit.DONE
