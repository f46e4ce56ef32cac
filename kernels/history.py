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
    "7c04c07c6282": ("748fdd7056d9",),  # split, gemm
    "2d16f6cab592": ("d876591f155a",),  # split, trmm
    "98acbca3c0cb": ("512bc7a824de",),  # split, syrk
    "2daf8670bd34": ("5de40cbe0536",),  # split, syr2k
    "251fcc0a03df": ("210cb9570145", "94c93bcac53d"),  # mma, gemm
    "7b47552ae3ed": ("2addd53f043d", "94c93bcac53d"),  # mma, trmm
    "d32ca0305e92": ("022d4087c395", "94c93bcac53d"),  # mma, syrk
    "4d090908f14c": ("f3d8d26a2e32", "94c93bcac53d"),  # mma, syr2k
    "132114b54b08": ("9ed4fa222e9d",),  # thin, gemm
    "e138a7bdc08e": ("896541d55d7a", "94c93bcac53d", "9df040d25965"),  # tiled, gemm
    "826c46e390f9": ("2ad4a5998412", "94c93bcac53d", "9df040d25965"),  # tiled, trmm
    "c7d7cdfe99ec": ("e58494caf3b4", "94c93bcac53d", "9df040d25965"),  # tiled, syrk
    "05b4d4c8d7bd": ("1730e8e43062", "94c93bcac53d", "9df040d25965"),  # tiled, syr2k
    "578c01d4c9a3": ("1e9a5ff6f5a8", "654d98aeace9"),  # packed, gemm
    "01f5c7042612": ("2864e05629ba", "654d98aeace9"),  # packed, trmm
    "6fc46d5d5076": ("667aef46d005", "654d98aeace9"),  # packed, syrk
    "9d5b46df93af": ("2466faa7dcc9", "654d98aeace9"),  # packed, syr2k
    "9dc304129b4e": ("17fa53c914e5",),  # split, trsm
    "b87827ca58e4": ("1a777110681a", "0c0c98129d9a"),  # mma, trsm
    "e99aa2b74a8e": ("d4343bd4028b", "0c0c98129d9a", "6fffb8f7a43d"),  # tiled, trsm
    "c0b3cec32917": ("a8f8f22c3684", "742198619732"),  # packed, trsm
    "1691bcdd5650": ("99ce6f481108", "180115736203"),  # rows, gemv
    "ef75678e01bc": ("c57d8bf7f742", "80a0e5208e0a"),  # columns, gemv
    "d24c0ab2b062": ("6044763b2632", "2bb3e480210f"),  # bands, symv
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
