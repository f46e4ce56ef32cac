"""The `tuitune` command. Its flags, exit statuses and JSON are public: see docs/commands.md."""

import contextlib
import io
import os
import sys
from collections.abc import Sequence

from tuitune.cli.arguments import parse
from tuitune.cli.exits import Exit
from tuitune.engine.errors import TuituneError, UsageError, printable


def main(argv: Sequence[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace", line_buffering=True)
    try:
        arguments = parse(sys.argv[1:] if argv is None else argv)
        status: int = arguments.run(arguments)
        return status
    except TuituneError as error:
        print(f"tuitune: {' '.join(printable(str(error)).splitlines())}", file=sys.stderr)
        return Exit.USAGE if isinstance(error, UsageError) else Exit.ERROR
    except MemoryError:
        print("tuitune: out of memory; allow this process more, or give it smaller files", file=sys.stderr)
        return Exit.ERROR
    except KeyboardInterrupt:
        return Exit.STOPPED
    except BrokenPipeError:
        with contextlib.suppress(OSError):  # or Python complains once more when it flushes
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return Exit.ERROR
