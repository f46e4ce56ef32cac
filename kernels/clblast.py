"""CLBlast's kernels as families. The parameters keep its names, since it takes them by name.

Its override validates nothing, so every rule that its sources rely on is here.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from tuitune.kernels.model.family import Choices, Constraints, Parameterised, Target, Values, powers, settings
from tuitune.kernels.model.problem import Problem

# For each kernel, the routines of ours that may run it.
SERVES = {
    "Xgemm": ("gemm", "trmm", "trsm", "syrk", "syr2k"),
    "XgemmDirect": ("gemm", "trmm", "trsm"),
    "GemmRoutine": ("gemm", "trmm", "trsm"),
    "Xgemv": ("gemv", "symv"),
    "XgemvFast": ("gemv",),
    "XgemvFastRot": ("gemv",),
}
GEMM_KERNELS = "Xgemm", "XgemmDirect"  # that the switch chooses between
PRECISION_CODES = {"s": 32, "d": 64, "c": 3232, "z": 6464}
SWITCH = "XGEMM_MIN_INDIRECT_SIZE"  # the direct kernel runs while m n k is under its cube
NEVER = 2**20  # a switch that no call reaches
FAST_MULTIPLE = 16  # of which both sizes must be for any variant of a fast GEMV kernel to run


def _divide(whole: Any, what: str, **parts: Any) -> Constraints:
    for name, part in parts.items():
        yield whole % part == 0, f"{name.replace('_', ' ')} must divide {what}"


def _affordable(sums: Any, target: Target) -> Constraints:
    # Its loops are all unrolled, so more sums would spill, and be slow to build.
    yield sums * target.words <= 256, "a work-item's sums must fit its registers"


class Xgemm(Parameterised):
    """Its other kernel, GEMMK=1, is left out: with that, SYRK and SYR2K give wrong results."""

    name = "Xgemm"

    def choices(self, target: Target) -> Choices:
        return {
            **dict.fromkeys(("MWG", "NWG"), powers(16, 128)),
            **dict.fromkeys(("MDIMC", "NDIMC", "MDIMA", "NDIMB"), powers(8, 32)),
            **dict.fromkeys(("VWM", "VWN"), powers(1, 8)),
            **dict.fromkeys(("STRM", "STRN", "SA", "SB"), (0, 1)),
            **{"KWG": (16, 32), "KWI": (2,), "KREG": (1,), "GEMMK": (0,)},
        }

    def constraints(self, v: Values, target: Target) -> Constraints:
        group = v.MDIMC * v.NDIMC
        yield from _divide(v.MWG, "MWG", MDIMC_VWM=v.MDIMC * v.VWM, MDIMA_VWM=v.MDIMA * v.VWM)
        yield from _divide(v.NWG, "NWG", NDIMC_VWN=v.NDIMC * v.VWN, NDIMB_VWN=v.NDIMB * v.VWN)
        yield from _divide(v.KWG, "KWG", rows_of_A=group // v.MDIMA, rows_of_B=group // v.NDIMB)
        yield from _affordable(v.MWG * v.NWG // group, target)
        yield from target.fits(group, v.KWG * (v.SA * v.MWG + v.SB * v.NWG) * target.precision.bytes)

    def guesses(self, target: Target, problem: Problem) -> Iterator[dict[str, int]]:
        # Loads of 16 bytes on a GPU; on a CPU, local memory is only a second copy.
        is_cpu, widest = target.device.is_cpu, max(1, min(8, target.vector))
        shapes = [(128, 128, 16, 16), (128, 64, 16, 8), (128, 128, 16, 8), (64, 64, 8, 8), (64, 64, 16, 16)]
        if target.words > 1 or is_cpu:
            shapes = [(64, 64, 8, 8), (128, 64, 16, 16), (64, 64, 16, 16), (64, 32, 16, 8), (32, 32, 8, 8)]
        for m, n, down, across in [*shapes, (16, 16, 8, 8)]:
            vectors = min(widest, m // down), min(widest, n // across)
            yield settings(
                "MWG NWG MDIMC NDIMC MDIMA NDIMB VWM VWN", m, n, down, across, down, across, *vectors
            ) | settings("KWG KWI KREG GEMMK STRM STRN SA SB", 16, 2, 1, 0, 1, 1, *[int(not is_cpu)] * 2)


class XgemmDirect(Parameterised):
    name = "XgemmDirect"

    def choices(self, target: Target) -> Choices:
        return {
            "WGD": powers(8, 64),
            **dict.fromkeys(("MDIMCD", "NDIMCD", "MDIMAD", "NDIMBD"), powers(8, 32)),
            "KWID": (2, 8, 16),
            **dict.fromkeys(("VWMD", "VWND"), powers(1, 8)),
            **dict.fromkeys(("PADA", "PADB"), (0, 1)),
        }

    def constraints(self, v: Values, target: Target) -> Constraints:
        group = v.MDIMCD * v.NDIMCD
        yield from _divide(v.WGD, "WGD", MDIMCD_VWMD=v.MDIMCD * v.VWMD, MDIMAD_VWMD=v.MDIMAD * v.VWMD)
        yield from _divide(v.WGD, "WGD", NDIMCD_VWND=v.NDIMCD * v.VWND, NDIMBD_VWND=v.NDIMBD * v.VWND)
        yield from _divide(v.WGD, "WGD", KWID=v.KWID, rows_of_A=group // v.MDIMAD)
        yield from _divide(v.WGD, "WGD", rows_of_B=group // v.NDIMBD)
        # The kernel is compiled four times, with two main loops each.
        yield from _affordable(v.WGD**2 // group * v.KWID, target)
        yield from target.fits(group, v.WGD * (2 * v.WGD + v.PADA + v.PADB) * target.precision.bytes)

    def guesses(self, target: Target, problem: Problem) -> Iterator[dict[str, int]]:
        shapes = [
            (32, 16, 16, 2),
            (16, 16, 16, 1),
            (32, 8, 8, 4),
            (16, 8, 8, 2),
            (32, 16, 8, 1),
            (8, 8, 8, 1),
        ]
        for tile, down, across, vector in shapes:
            yield settings("WGD MDIMCD NDIMCD MDIMAD NDIMBD", tile, down, across, down, across) | settings(
                "KWID VWMD VWND PADA PADB", 2, vector, vector, 1, 1
            )


@dataclass(frozen=True)
class GemmRoutine(Parameterised):
    sizes: tuple[int, ...]
    name = "GemmRoutine"

    def choices(self, target: Target) -> Choices:
        return {SWITCH: self.sizes}

    def constraints(self, v: Values, target: Target) -> Constraints:
        yield v.XGEMM_MIN_INDIRECT_SIZE <= NEVER, "the cube must fit 64 bits"

    def why_invalid(self, parameters: Mapping[str, int], target: Target) -> str | None:
        """Any size is valid. The choices are only those worth trying."""
        return Parameterised.why_invalid(GemmRoutine(tuple(parameters.values())), parameters, target)

    def guesses(self, target: Target, problem: Problem) -> Iterator[dict[str, int]]:
        """Coarse before fine, so that a few of them span the range."""
        spans = [self.sizes]
        for span in spans:
            middle = len(span) // 2
            yield {SWITCH: span[middle]}
            spans += filter(None, (span[middle + 1 :], span[:middle]))


class Xgemv(Parameterised):
    name = "Xgemv"

    def choices(self, target: Target) -> Choices:
        return {"WGS1": powers(32, 256), "WPT1": powers(1, 4)}

    def constraints(self, v: Values, target: Target) -> Constraints:
        yield from target.fits(v.WGS1, v.WGS1 * target.precision.bytes)

    def guesses(self, target: Target, problem: Problem) -> Iterator[dict[str, int]]:
        for pair in ((64, 1), (128, 1), (32, 4), (256, 1), (32, 1)):
            yield settings("WGS1 WPT1", *pair)


@dataclass(frozen=True)
class FastGemv(Parameterised):
    """For matrices whose sizes are multiples of these. On any other, Xgemv would run in silence."""

    rows: int
    columns: int

    def _applies(self, group: Any, each: Any) -> Constraints:
        yield from _divide(self.rows, "the rows", WGS_WPT=group * each)
        yield from _divide(self.columns, "the columns", WGS=group)


class XgemvFast(FastGemv):
    name = "XgemvFast"

    def choices(self, target: Target) -> Choices:
        # CLBlast asks that the rows be a multiple of WGS2 WPT2 even where it needs that of the
        # columns. So with any WPT2 but 1, some row-major calls fail or write out of bounds.
        return {"WGS2": powers(16, 256), "WPT2": (1,), "VW2": (1,)}

    def constraints(self, v: Values, target: Target) -> Constraints:
        yield from self._applies(v.WGS2, v.WPT2)
        yield from target.fits(v.WGS2, v.WGS2 * target.precision.bytes)

    def guesses(self, target: Target, problem: Problem) -> Iterator[dict[str, int]]:
        for group in (64, 32, 128, 256, 16):
            yield settings("WGS2 WPT2 VW2", group, 1, 1)


class XgemvFastRot(FastGemv):
    name = "XgemvFastRot"

    def choices(self, target: Target) -> Choices:
        return {"WGS3": powers(16, 128), "WPT3": powers(1, 32), "VW3": powers(1, 8)}

    def constraints(self, v: Values, target: Target) -> Constraints:
        yield from _divide(v.WPT3, "WPT3", VW3=v.VW3)
        yield from _divide(v.WGS3, "WGS3", WPT3=v.WPT3)
        yield from self._applies(v.WGS3, v.WPT3)
        yield from target.fits(v.WGS3, v.WPT3 * (v.WGS3 + 1) * target.precision.bytes)

    def guesses(self, target: Target, problem: Problem) -> Iterator[dict[str, int]]:
        for triple in ((32, 32, 4), (32, 16, 4), (16, 16, 8), (64, 16, 2), (16, 8, 1), (16, 1, 1)):
            yield settings("WGS3 WPT3 VW3", *triple)
