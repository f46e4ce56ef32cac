"""The command line's grammar. Each command is a module of this package, with `add_flags` and `run`."""

import difflib
import importlib
from argparse import ArgumentParser, Namespace, RawDescriptionHelpFormatter
from collections.abc import Iterable, Sequence
from typing import NoReturn

from tuitune.display import values
from tuitune.engine.errors import UsageError

# Each command's module in this package, and what it does. One without that is not for people.
COMMANDS = {
    "tune": ("tune", "tune without the app"),
    "run": ("run", "run a program as it is, with its BLAS calls served by the tuned kernels"),
    "inspect": ("inspect", "open the app's inspector"),
    "devices": ("devices", "list the OpenCL devices"),
    "status": ("status", "show how complete the databases are"),
    "pause": ("control", "pause the running engines"),
    "resume": ("control", "resume a paused or stopped run"),
    "stop": ("control", "stop the running engines; a run can be resumed"),
    "wait": ("wait", "wait for the runs to end, and exit as they do"),
    "log": ("log", "print the failures, notices, starts and ends of runs"),
    "explain": ("explain", "show which variant a call gets, and why"),
    "check": ("check", "verify and re-time the winners; demote any that are wrong or slower"),
    "bench": ("bench", "time the library beside the host's BLAS and CLBlast"),
    "compare": ("compare", "set two databases or exports side by side"),
    "health": ("health", "show each device's temperature, clock, power, memory and load"),
    "export": ("export", "write the winners to a small file, to share or to read"),
    "import": ("importing", "merge exports, databases or shards, and check them on this device"),
    "report": ("report", "write what a bug report needs to one file"),
    "completion": ("completion", "print a script that completes commands and flags in your shell"),
    "serve": ("serve", ""),
}
_MAY_COME_FIRST = ("--db", "--host")  # before the command, as well as after it


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        advice = "" if ";" in message else f"; see `{self.prog} --help`"
        raise UsageError(message.removeprefix("argument ") + advice)


def parse(argv: Sequence[str]) -> Namespace:
    words = list(argv)
    skip = 0
    while skip < len(words) and words[skip].partition("=")[0] in _MAY_COME_FIRST:
        skip += 1 if "=" in words[skip] else 2
    command = words.pop(skip) if len(words) > skip and not words[skip].startswith("-") else ""
    if command and command not in COMMANDS:
        raise UsageError(f"there is no command {command!r}; {_advice(command, COMMANDS, 'tuitune')}")
    parser = parser_for(command)
    arguments, unknown = parser.parse_known_args(words)
    if unknown:
        word, flags = (
            unknown[0].partition("=")[0],
            [flag for action in parser._actions for flag in action.option_strings],
        )
        if not command and word in COMMANDS:
            raise UsageError(f"the command comes first; write `tuitune {word} ...`")
        if word == "--host":
            raise UsageError(f"`{parser.prog}` has no --host; run it there, as in `ssh H {parser.prog} ...`")
        kind = "flag" if word.startswith("-") else "argument"
        raise UsageError(f"unknown {kind} {word!r}; {_advice(word, flags, parser.prog)}")
    arguments.command = command
    return arguments


def _advice(word: str, known: Iterable[str], program: str) -> str:
    close = difflib.get_close_matches(word, list(known), n=1)
    return f"did you mean {close[0]}?" if close else f"see `{program} --help`"


def parser_for(command: str) -> ArgumentParser:
    """The empty command opens the app."""
    listing = "".join(f"\n  {name:10} {text}" for name, (_, text) in COMMANDS.items() if text)
    parser = _Parser(
        prog=f"tuitune {command}".strip(),
        usage=None if command not in ("", "tune") else f"%(prog)s {'' if command else '[COMMAND] '}[options]",
        description=COMMANDS[command][1]
        if command
        else f"Tunes OpenCL BLAS kernels. With no command, opens the app.\n\ncommands:{listing}",
        formatter_class=RawDescriptionHelpFormatter,
        allow_abbrev=False,  # an abbreviation would stop working when a flag is added
    )
    parser.add_argument(
        "--db",
        metavar="DIR",
        type=values.folder,
        help="the databases' folder (default: $TUITUNE_DB, else your data folder)",
    )
    # Imported only now, so that one command does not pay for the others' imports.
    module = importlib.import_module(f"tuitune.cli.{COMMANDS[command][0] if command else 'app'}")
    module.add_flags(parser)
    parser.set_defaults(run=module.run)
    return parser
