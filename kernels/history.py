"""The changes to families that users' stored results outlive. docs/extending.md says when to add to it."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from tuitune.kernels.model.variant import family_of

_VARIANT = re.compile(r"\w+(?: \w+=[0-9]{1,9})*")


class Added(NamedTuple):
    family: str
    parameter: str
    value: int  # with which the family does what it did without the parameter
    beside: str = ""  # only variants with this parameter gain it: a solver has its core's name


class Renamed(NamedTuple):
    family: str
    old: str
    new: str


# Oldest first.
PARAMETER_CHANGES: list[Added | Renamed] = [
    Added("tiled", "teams", 1),
    *(Added(family, name, 0) for family in ("tiled", "mma") for name in ("ragged", "unaligned", "balance")),
]

# For a stamp of today, the earlier ones whose winners, trials and bans still hold.
SAME_RESULTS: Mapping[str, tuple[str, ...]] = {
    "210cb9570145": ("94c93bcac53d",),  # mma, gemm
    "2addd53f043d": ("94c93bcac53d",),  # mma, trmm
    "022d4087c395": ("94c93bcac53d",),  # mma, syrk
    "f3d8d26a2e32": ("94c93bcac53d",),  # mma, syr2k
    "896541d55d7a": ("94c93bcac53d", "9df040d25965"),  # tiled, gemm
    "2ad4a5998412": ("94c93bcac53d", "9df040d25965"),  # tiled, trmm
    "e58494caf3b4": ("94c93bcac53d", "9df040d25965"),  # tiled, syrk
    "1730e8e43062": ("94c93bcac53d", "9df040d25965"),  # tiled, syr2k
    "1e9a5ff6f5a8": ("654d98aeace9",),  # packed, gemm
    "2864e05629ba": ("654d98aeace9",),  # packed, trmm
    "667aef46d005": ("654d98aeace9",),  # packed, syrk
    "2466faa7dcc9": ("654d98aeace9",),  # packed, syr2k
    "1a777110681a": ("0c0c98129d9a",),  # mma, trsm
    "d4343bd4028b": ("0c0c98129d9a", "6fffb8f7a43d"),  # tiled, trsm
    "a8f8f22c3684": ("742198619732",),  # packed, trsm
    "99ce6f481108": ("180115736203",),  # rows, gemv
    "c57d8bf7f742": ("80a0e5208e0a",),  # columns, gemv
    "6044763b2632": ("2bb3e480210f",),  # bands, symv
}


def upgraded(text: str) -> str:
    """A stored variant in today's parameters. Text that is no variant is left for its family to refuse.

    It works on the text, since opening a database brings it every variant that was ever tried.
    """
    family, changed = family_of(text), text
    for change in PARAMETER_CHANGES:
        if change.family != family:
            continue
        if isinstance(change, Renamed):
            if f" {change.new}=" not in changed:
                changed = changed.replace(f" {change.old}=", f" {change.new}=")
        elif f" {change.parameter}=" not in changed and (
            not change.beside or f" {change.beside}=" in changed
        ):
            changed += f" {change.parameter}={change.value}"
    if changed == text or not _VARIANT.fullmatch(text):
        return text
    # A tab sorts before any letter of a name, as its end does.
    settings = sorted(changed.replace("=", "\t").split(" ")[1:])
    return " ".join([family, *settings]).replace("\t", "=")
