"""The changes to families that users' stored results outlive. docs/extending.md says when to add to it."""

from collections.abc import Mapping
from typing import NamedTuple

from tuitune.kernels.model.variant import family_of, in_order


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
    "587abb5360de": ("748fdd7056d9",),  # split, gemm
    "ccbbaf3ec2ff": ("d876591f155a",),  # split, trmm
    "d339ec24ffe5": ("512bc7a824de",),  # split, syrk
    "a209d19ddf19": ("5de40cbe0536",),  # split, syr2k
    "f98cc3c52433": ("210cb9570145", "94c93bcac53d"),  # mma, gemm
    "983ad58b9e8b": ("2addd53f043d", "94c93bcac53d"),  # mma, trmm
    "0be5a22dc0ab": ("022d4087c395", "94c93bcac53d"),  # mma, syrk
    "2ba538c40504": ("f3d8d26a2e32", "94c93bcac53d"),  # mma, syr2k
    "5a5c8dbe0915": ("9ed4fa222e9d",),  # thin, gemm
    "b4d720b66471": ("896541d55d7a", "94c93bcac53d", "9df040d25965"),  # tiled, gemm
    "070ef8856cbf": ("2ad4a5998412", "94c93bcac53d", "9df040d25965"),  # tiled, trmm
    "7821f304aaed": ("e58494caf3b4", "94c93bcac53d", "9df040d25965"),  # tiled, syrk
    "010b8c9ca3f8": ("1730e8e43062", "94c93bcac53d", "9df040d25965"),  # tiled, syr2k
    "822c11b09d90": ("1e9a5ff6f5a8", "654d98aeace9"),  # packed, gemm
    "9290c1560679": ("2864e05629ba", "654d98aeace9"),  # packed, trmm
    "6b1f98bea124": ("667aef46d005", "654d98aeace9"),  # packed, syrk
    "007e2ddf891a": ("2466faa7dcc9", "654d98aeace9"),  # packed, syr2k
    "4d5ea7515588": ("17fa53c914e5",),  # split, trsm
    "4628aa8e0e70": ("1a777110681a", "0c0c98129d9a"),  # mma, trsm
    "eb4b28170cc9": ("d4343bd4028b", "0c0c98129d9a", "6fffb8f7a43d"),  # tiled, trsm
    "7796e9074f3c": ("a8f8f22c3684", "742198619732"),  # packed, trsm
    "ae505dbd194d": ("99ce6f481108", "180115736203"),  # rows, gemv
    "9b83dce28e45": ("c57d8bf7f742", "80a0e5208e0a"),  # columns, gemv
    "359453bc901e": ("6044763b2632", "2bb3e480210f"),  # bands, symv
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
    return text if changed == text else in_order(changed) or text
