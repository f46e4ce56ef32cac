"""What CLBlast is told, so that it runs a variant."""

import math
from collections.abc import Sequence

from tuitune.engine.libraries.blas.cases import problems_of
from tuitune.engine.libraries.clblast.mixes import switch_sizes
from tuitune.engine.store.records import Case
from tuitune.kernels import clblast
from tuitune.kernels.clblast import SWITCH
from tuitune.kernels.model.device import Device
from tuitune.kernels.model.family import Parameterised, Target, settings
from tuitune.kernels.model.precision import PRECISIONS
from tuitune.kernels.model.variant import Variant

STOCK = "stock"  # the default: whatever the library has for the device
Overrides = dict[str, dict[str, int]]  # by kernel

_FAMILIES = {family.name: family for family in (clblast.Xgemm(), clblast.XgemmDirect(), clblast.Xgemv())}
# Kernels that are compiled together, each with values that are quick to build. A trial overrides
# them all, so that its source is the same in every worker and owes nothing to earlier trials.
_COMPANIES: Sequence[Overrides] = (
    {
        "Xgemm": settings("MWG NWG KWG MDIMC NDIMC MDIMA NDIMB", 8, 8, 8, 8, 8, 8, 8)
        | settings("KWI KREG VWM VWN GEMMK SA SB STRM STRN", 1, 1, 1, 1, 0, 0, 0, 0, 0),
        "XgemmDirect": settings("WGD MDIMCD NDIMCD MDIMAD NDIMBD", 8, 8, 8, 8, 8)
        | settings("KWID VWMD VWND PADA PADB", 1, 1, 1, 1, 1),
        "GemmRoutine": {SWITCH: 0},
    },
    {
        "Xgemv": settings("WGS1 WPT1", 32, 1),
        "XgemvFast": settings("WGS2 WPT2 VW2", clblast.FAST_MULTIPLE, 1, 1),
        "XgemvFastRot": settings("WGS3 WPT3 VW3", clblast.FAST_MULTIPLE, 1, 1),
    },
)
# So that the kernel being timed is the one being tuned. For GEMV, the shapes see to that.
_STEERING: dict[str, Overrides] = {
    "Xgemm": {"GemmRoutine": {SWITCH: 0}},
    "XgemmDirect": {"GemmRoutine": {SWITCH: clblast.NEVER}},
}


def family_for(kernel: str, case: Case, device: Device) -> Parameterised:
    if kernel in _FAMILIES:
        return _FAMILIES[kernel]
    if kernel == "GemmRoutine":
        return clblast.GemmRoutine(switch_sizes(case, device))
    rows, columns = (math.gcd(*(problem.shape[axis] for problem in problems_of(case))) for axis in (0, 1))
    return (clblast.XgemvFast if kernel == "XgemvFast" else clblast.XgemvFastRot)(rows, columns)


def override(kernel: str, variant: str, case: Case, device: Device) -> Overrides:
    """The variant's own. Raises ValueError for one that must not reach the library."""
    if variant == STOCK:
        return {}
    parsed, target = Variant.parse(variant), Target(device, PRECISIONS[case.column])
    if parsed.family != kernel:
        raise ValueError(f"{parsed.family!r:.40} is not {kernel}")
    if cause := family_for(kernel, case, device).why_invalid(parsed.parameters, target):
        raise ValueError(cause)
    return {kernel: parsed.parameters}


def for_trial(case: Case, variant: str, device: Device) -> Overrides:
    """A kernel that is left out must be as it was when the library was loaded."""
    own, steering = override(case.row, variant, case, device), _STEERING.get(case.row, {})
    if not own:
        return steering
    if not case.after:
        return next(company for company in _COMPANIES if case.row in company) | steering | own
    for kernel, winner in zip(clblast.GEMM_KERNELS, case.given, strict=False):
        own |= override(kernel, winner or STOCK, case, device)
    return own


def is_complete(overrides: Overrides) -> bool:
    """Whether they leave nothing to what has been overridden before."""
    return any(company.keys() == overrides.keys() for company in _COMPANIES)
