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
    "a30b09fc680b": ("126987a5e657", "748fdd7056d9"),  # split, gemm
    "53634ad3daa0": ("37d83519c96c", "d876591f155a"),  # split, trmm
    "4d23e4b2ef07": ("4eb22e867585", "512bc7a824de"),  # split, syrk
    "01ce59e0b516": ("52d7a01163c4", "5de40cbe0536"),  # split, syr2k
    "f066a5dee20f": ("de67a0f474d0",),  # split, symm
    "9e379a5e4541": ("b8693d30da15",),  # split, hemm
    "fe0e8373c5bb": ("ffbf0c15d683",),  # split, herk
    "87dab485b226": ("7605b0d19131",),  # split, her2k
    "6ab19119a972": ("8283009a89d5", "7a55848f242e", "210cb9570145", "94c93bcac53d"),  # mma, gemm
    "627a8fa94a22": ("d6a4c8116b65", "d02e0c2e5279", "2addd53f043d", "94c93bcac53d"),  # mma, trmm
    "ba95f2fc5016": ("a40c6c8de964", "8ba590fc493d", "022d4087c395", "94c93bcac53d"),  # mma, syrk
    "4596c660aacc": ("b6049df35411", "d0e27600ebff", "f3d8d26a2e32", "94c93bcac53d"),  # mma, syr2k
    "1396a015b2fd": ("69330b1a4c91", "ca279be64a08"),  # mma, symm
    "46e0fa685c0f": ("ee9d4fe9f095", "dda851a9c66d"),  # mma, hemm
    "9da97e2540a6": ("64d8e8b2d8bf", "af17a29d7b76"),  # mma, herk
    "c828d8f44e44": ("648b3a0bf349", "301c7baf7b6f"),  # mma, her2k
    "13f81cb8b4e0": ("9cf995c9b62f",),  # wgmma, gemm
    "006d42922ba5": ("049a77538d2f", "9ed4fa222e9d"),  # thin, gemm
    "150c8403f18e": ("56bb7b4599f7", "896541d55d7a", "94c93bcac53d", "9df040d25965"),  # tiled, gemm
    "51dbde01205f": ("2dbc024982ab", "2ad4a5998412", "94c93bcac53d", "9df040d25965"),  # tiled, trmm
    "3ebbe69f3156": ("b5e59893a7fc", "e58494caf3b4", "94c93bcac53d", "9df040d25965"),  # tiled, syrk
    "0dbb846ee1b2": ("8e61602b804d", "1730e8e43062", "94c93bcac53d", "9df040d25965"),  # tiled, syr2k
    "a4d60e0ec414": ("725b40686c5e",),  # tiled, symm
    "7ea640956d5a": ("6f5edd0ac09d",),  # tiled, hemm
    "15578e0470a6": ("ed918ec060b0",),  # tiled, herk
    "8ce82a94bf52": ("9e4531610270",),  # tiled, her2k
    "2a12515a1a30": ("743c1a6d2bca", "628c9e12348d", "1e9a5ff6f5a8", "654d98aeace9"),  # packed, gemm
    "8a4959726702": ("01ec05b0ea2c", "ec977a4c4f48", "2864e05629ba", "654d98aeace9"),  # packed, trmm
    "a16355c404fa": ("fedb8b63e043", "007e4526ac2f", "667aef46d005", "654d98aeace9"),  # packed, syrk
    "70032d4a83ee": ("a8b89bf1c547", "fdc24a0843ae", "2466faa7dcc9", "654d98aeace9"),  # packed, syr2k
    "0e03504c7789": ("dab8b9507b36",),  # packed, herk
    "2c1bede419c3": ("275f0ecd550e",),  # packed, her2k
    "35a9fb9662fa": ("7ee134e3deb8", "17fa53c914e5"),  # split, trsm
    "d5a86b6df372": ("5dfc3eff210d", "8e9df86924e6", "1a777110681a", "0c0c98129d9a"),  # mma, trsm
    "5aff7373fd55": ("dcb8cb9bb0aa", "d4343bd4028b", "0c0c98129d9a", "6fffb8f7a43d"),  # tiled, trsm
    "453ab4401145": ("8d03b58d3170", "010789aca3cf", "a8f8f22c3684", "742198619732"),  # packed, trsm
    "3981fd02816b": ("9fe0c0de0d29", "99ce6f481108", "180115736203"),  # rows, gemv
    "c9577e56809d": ("d11991e92a93", "c57d8bf7f742", "80a0e5208e0a"),  # columns, gemv
    "bc43b00fa8ad": (
        "f904eff79e71",
        "b52f8cb74485",
        "fe09cf65670f",
        "6044763b2632",
        "2bb3e480210f",
    ),  # bands, symv
    "e9a825c02e13": ("96062c8c091d", "f4561074f3ce"),  # bands, hemv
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
