"""`tuitune inspect`: opens the app at its inspector."""

from argparse import ArgumentParser

from tuitune.cli.app import run

__all__ = ["add_flags", "run"]


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument(
        "file",
        metavar="FILE",
        nargs="?",
        help="a database, or an old .kdb file (default: those in the folder)",
    )
