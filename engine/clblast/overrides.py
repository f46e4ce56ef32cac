"""What CLBlast is told, so that it runs a variant."""

import math
from collections.abc import Sequence

from tuitune.engine.clblast.mixes import switch_sizes
from tuitune.engine.records import Case
from tuitune.kernels import clblast
from tuitune.kernels.clblast import SWITCH
from tuitune.kernels.device import Device
from tuitune.kernels.family import Parameterised, Target, Variant, settings
from tuitune.kernels.precision import PRECISIONS

STOCK = "stock"  # the default: whatever the library has for the device
Overrides = dict[str, dict[str, int]]  # by kernel

_FAMILIES: dict[str, Sequence[Parameterised]] = {
    "Xgemm": (clblast.Xgemm(), clblast.XgemmRegisters()),
    "XgemmDirect": (clblast.XgemmDirect(),),
    "Xgemv": (clblast.Xgemv(),),
}
# Kernels that are compiled together, each with values that are quick to build. A trial overrides
# them all, so that its source is the same in every worker and owes nothing to earlier trials.
_COMPANIES: Sequence[Overrides] = (
    {
        "Xgemm": clblast.XgemmRegisters.override(
            Variant.parse("Xgemm2D MWG=8 MDIMC=8 NDIMC=8 VWM=1 VWN=1 KREG=1").values
        ),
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
    "XgemmDirect": {"GemmRoutine": {SWITCH: 2**20}},
}


def families(kernel: str, case: Case, device: Device) -> Sequence[Parameterised]:
    if kernel in _FAMILIES:
        return _FAMILIES[kernel]
    if kernel == "GemmRoutine":
        return [clblast.GemmRoutine(switch_sizes(case, device))]
    multiples = (
        math.gcd(*sizes) for sizes in zip(*(problem.shape for problem in case.problems), strict=True)
    )
    return [(clblast.XgemvFast if kernel == "XgemvFast" else clblast.XgemvFastRot)(*multiples)]


def override(kernel: str, variant: str, case: Case, device: Device) -> Overrides:
    """The variant's own. Raises ValueError for one that must not reach the library."""
    if variant == STOCK:
        return {}
    parsed = Variant.parse(variant)
    family = next((one for one in families(kernel, case, device) if one.name == parsed.family), None)
    if not family:
        raise ValueError(f"{kernel} has no family {parsed.family!r:.40}")
    if cause := family.why_invalid(parsed.parameters, Target(device, PRECISIONS[case.precision])):
        raise ValueError(cause)
    is_tied = isinstance(family, clblast.XgemmRegisters)
    parameters = clblast.XgemmRegisters.override(parsed.values) if is_tied else parsed.parameters
    return {kernel: dict(sorted(parameters.items()))}


def for_trial(case: Case, variant: str, device: Device) -> Overrides:
    """A kernel that is left out must be as it was when the library was loaded."""
    own, steering = override(case.routine, variant, case, device), _STEERING.get(case.routine, {})
    if not own:
        return steering
    if not case.after:
        return next(company for company in _COMPANIES if case.routine in company) | steering | own
    for kernel, winner in zip(("Xgemm", "XgemmDirect"), case.given, strict=False):
        own |= override(kernel, winner or STOCK, case, device)
    return own


def is_complete(overrides: Overrides) -> bool:
    """Whether they leave nothing to what has been overridden before."""
    return any(company.keys() == overrides.keys() for company in _COMPANIES)
