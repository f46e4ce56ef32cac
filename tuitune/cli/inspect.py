"""`tuitune inspect`: opens the app at its inspector."""

from argparse import ArgumentParser

from tuitune.cli.app import run
from tuitune.cli.hosts import add_host

__all__ = ["add_flags", "run"]


def add_flags(parser: ArgumentParser) -> None:
    add_host(parser)
    parser.add_argument(
        "file",
        metavar="FILE",
        nargs="?",
        help="a database, or an old .kdb file (default: those in the folder)",
    )
