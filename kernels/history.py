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
    "0edfd68ca14e": ("126987a5e657", "748fdd7056d9"),  # split, gemm
    "470f86dc8271": ("37d83519c96c", "d876591f155a"),  # split, trmm
    "96a1c108526d": ("4eb22e867585", "512bc7a824de"),  # split, syrk
    "e42d440cfabf": ("52d7a01163c4", "5de40cbe0536"),  # split, syr2k
    "9b13348acc11": ("de67a0f474d0",),  # split, symm
    "779034f3c8d1": ("b8693d30da15",),  # split, hemm
    "ff35d6443be7": ("ffbf0c15d683",),  # split, herk
    "3edb500c01d1": ("7605b0d19131",),  # split, her2k
    "c30571f2f279": ("8283009a89d5", "7a55848f242e", "210cb9570145", "94c93bcac53d"),  # mma, gemm
    "53a49184709c": ("d6a4c8116b65", "d02e0c2e5279", "2addd53f043d", "94c93bcac53d"),  # mma, trmm
    "00ae7782780a": ("a40c6c8de964", "8ba590fc493d", "022d4087c395", "94c93bcac53d"),  # mma, syrk
    "2eb325d65ea5": ("b6049df35411", "d0e27600ebff", "f3d8d26a2e32", "94c93bcac53d"),  # mma, syr2k
    "dd34ab7de51b": ("69330b1a4c91", "ca279be64a08"),  # mma, symm
    "fc6174d049c0": ("ee9d4fe9f095", "dda851a9c66d"),  # mma, hemm
    "0f355fa3cd0b": ("64d8e8b2d8bf", "af17a29d7b76"),  # mma, herk
    "171c753f431f": ("648b3a0bf349", "301c7baf7b6f"),  # mma, her2k
    "1c15124f345a": ("9cf995c9b62f",),  # wgmma, gemm
    "4b785d9a8d16": ("049a77538d2f", "9ed4fa222e9d"),  # thin, gemm
    "ad7739c46ec6": ("56bb7b4599f7", "896541d55d7a", "94c93bcac53d", "9df040d25965"),  # tiled, gemm
    "74fdead6cfaf": ("2dbc024982ab", "2ad4a5998412", "94c93bcac53d", "9df040d25965"),  # tiled, trmm
    "498f09323963": ("b5e59893a7fc", "e58494caf3b4", "94c93bcac53d", "9df040d25965"),  # tiled, syrk
    "5338d58e5c50": ("8e61602b804d", "1730e8e43062", "94c93bcac53d", "9df040d25965"),  # tiled, syr2k
    "a0a50ca7f72c": ("725b40686c5e",),  # tiled, symm
    "d1175bfdfcdf": ("6f5edd0ac09d",),  # tiled, hemm
    "eaaf1338cf43": ("ed918ec060b0",),  # tiled, herk
    "3108aa14fc03": ("9e4531610270",),  # tiled, her2k
    "2a12515a1a30": ("743c1a6d2bca", "628c9e12348d", "1e9a5ff6f5a8", "654d98aeace9"),  # packed, gemm
    "8a4959726702": ("01ec05b0ea2c", "ec977a4c4f48", "2864e05629ba", "654d98aeace9"),  # packed, trmm
    "a16355c404fa": ("fedb8b63e043", "007e4526ac2f", "667aef46d005", "654d98aeace9"),  # packed, syrk
    "70032d4a83ee": ("a8b89bf1c547", "fdc24a0843ae", "2466faa7dcc9", "654d98aeace9"),  # packed, syr2k
    "0e03504c7789": ("dab8b9507b36",),  # packed, herk
    "2c1bede419c3": ("275f0ecd550e",),  # packed, her2k
    "faf1cf8ff141": ("7ee134e3deb8", "17fa53c914e5"),  # split, trsm
    "8e1f80e395a4": ("5dfc3eff210d", "8e9df86924e6", "1a777110681a", "0c0c98129d9a"),  # mma, trsm
    "a613ffb75e1b": ("dcb8cb9bb0aa", "d4343bd4028b", "0c0c98129d9a", "6fffb8f7a43d"),  # tiled, trsm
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
