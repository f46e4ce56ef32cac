"""`tuitune completion SHELL`: prints a script that completes the commands and their flags."""

from argparse import ArgumentParser, Namespace

import shtab

from tuitune.cli.arguments import COMMANDS, parser_for
from tuitune.cli.exits import Exit

_BY_METAVAR = {
    "DIR": shtab.DIRECTORY,
    "FILE": shtab.FILE,
    "SPEC": shtab.FILE,
    "BEFORE": shtab.FILE,
    "AFTER": shtab.FILE,
    "PROGRAM": shtab.FILE,
}


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument("shell", metavar="SHELL", choices=("bash", "zsh", "fish"), help="bash, zsh or fish")


def run(arguments: Namespace) -> int:
    whole = ArgumentParser("tuitune", parents=[_with_files("")], add_help=False)
    commands = whole.add_subparsers()
    for name, (_, text) in COMMANDS.items():
        if text:
            commands.add_parser(name, help=text, parents=[_with_files(name)], add_help=False)
    print(shtab.complete(whole, arguments.shell))
    return Exit.DONE


def _with_files(command: str) -> ArgumentParser:
    parser = parser_for(command)
    for action in parser._actions:
        if action.metavar in _BY_METAVAR:
            vars(action)["complete"] = _BY_METAVAR[str(action.metavar)]
    return parser
