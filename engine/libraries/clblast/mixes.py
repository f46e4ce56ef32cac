"""From the calls that the user selected to CLBlast's cases.

It keeps one set of parameters for each kernel and precision. So that is what a case is here, and
its mix is the calls that the set is chosen for.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise

from tuitune.engine.libraries.blas.cases import Details, MixedCall, details_of, problem_of, problems_of
from tuitune.engine.store.records import Case
from tuitune.kernels.clblast import FAST_MULTIPLE, GEMM_KERNELS, SERVES
from tuitune.kernels.model.device import Device
from tuitune.kernels.model.precision import BLAS_PRECISIONS
from tuitune.kernels.model.problem import Problem
from tuitune.kernels.model.routines import DEFAULT_ROUTINES, ROUTINES

LIBRARY = "clblast"

# For a GPU, and for a CPU. One set serves all sizes, so even a quick run times more than one.
# Xgemm's reach down to the usual stock switch, where large tiles leave a GPU half idle.
# Xgemv's are such that no fast kernel takes them, even when they shrink.
_LADDERS = {
    "Xgemm": ((4096, 2048, 1024), (1024, 384)),
    "XgemmDirect": ((512, 200, 64), (256, 100, 32)),
    "GemmRoutine": ((1536, 1152, 832, 576, 384, 256, 128), (448, 320, 192, 96, 48, 24)),
    "Xgemv": ((8100, 1001), (4050, 501)),
    "XgemvFast": ((8192, 1024), (4096, 512)),
    "XgemvFastRot": ((8192, 1024), (4096, 512)),
}
_SMALL = 512, 256  # a product up to this size is the direct kernel's business
_HUGE = 2048, 1024  # and from this size on it cannot be
_MOST_OF_A_WORKLOAD = 12  # calls in one mix: the costliest


def key_of(kernel: str, precision: str) -> str:
    return f"CLBlast {precision}{kernel}"


def kernel_cases(asked: Sequence[Case], device: Device) -> Iterator[Case]:
    asked = [case for case in asked if exists(problem_of(case))]
    for precision in dict.fromkeys(case.column for case in asked):
        its = [case for case in asked if case.column == precision]
        calls = [
            MixedCall(problem_of(case), case.calls, case.named)
            for case in (its if asked[0].calls else _typical(its))
        ]
        mixes = _by_shape(calls, device) if asked[0].named else _by_ladder(calls, device)
        for kernel in SERVES:
            if mix := own_calls(kernel, mixes[kernel], device):
                yield mixed_case(kernel, mix[:_MOST_OF_A_WORKLOAD] if asked[0].calls else mix)


def own_calls(kernel: str, calls: Sequence[MixedCall], device: Device) -> list[MixedCall]:
    """Each call once. A GEMM kernel takes sizes that are the other's business only if it has no others."""
    firsts: dict[Problem, MixedCall] = {}
    for call in calls:
        firsts.setdefault(call.problem, call)
    unique = list(firsts.values())
    if kernel not in GEMM_KERNELS:
        return unique

    def is_small(problem: Problem) -> bool:
        return problem.routine in SERVES["XgemmDirect"] and int(_size(problem)) <= _SMALL[device.is_cpu]

    return [call for call in unique if is_small(call.problem) == (kernel == "XgemmDirect")] or unique


def mixed_case(kernel: str, mix: Sequence[MixedCall], divisor: int = 1) -> Case:
    problems = [call.shrunk(divisor) for call in mix]
    largest = max(problems, key=lambda problem: problem.flops)
    precision, flops = largest.precision, float(sum(problem.flops for problem in problems))
    after = [key_of(other, precision) for other in GEMM_KERNELS if kernel == "GemmRoutine"]
    return Case(
        key=key_of(kernel, precision),
        row=kernel,
        column=precision,
        flops=flops,
        details=Details(form="", shape=largest.shape, mix=tuple(mix), divisor=divisor).packed,
        named=all(call.named for call in mix),
        library=LIBRARY,
        after=tuple(after),
    )


def switch_sizes(case: Case, device: Device) -> tuple[int, ...]:
    """One for each way to part the case's calls, halfway between their sizes."""
    sizes = {math.floor(_size(problem)) for problem in problems_of(case)}
    if any(problem.routine == "trsm" for problem in problems_of(case)):
        sizes.update(_LADDERS["GemmRoutine"][device.is_cpu])
    middles = (max(low + 1, round(math.sqrt(low * high))) for low, high in pairwise(sorted(sizes)))
    return min(sizes), *middles, max(sizes) + 1


def exists(problem: Problem) -> bool:
    """Whether it is among the calls that CLBlast is tuned for."""
    precisions = "sd" if problem.routine == "symv" else BLAS_PRECISIONS
    return problem.routine in DEFAULT_ROUTINES and problem.precision in precisions and problem.batch == 1


def _typical(cases: Sequence[Case]) -> list[Case]:
    """Each routine costs a build, and each form a call. So unless the user has picked some,
    GEMM stands for level 3, and the first form for the others."""
    routines = {case.row for case in cases}
    kept = {"gemm", "gemv", "symv"} if routines >= set(SERVES["Xgemm"]) else routines
    forms = {name: {details_of(case).form for case in cases if case.row == name} for name in routines}

    def is_typical(case: Case) -> bool:
        every = ROUTINES[case.row].forms
        # GEMV's two forms are two kernels.
        return case.row == "gemv" or details_of(case).form == every[0] or forms[case.row] != set(every)

    return [case for case in cases if case.row in kept and is_typical(case)]


def _by_ladder(calls: Sequence[MixedCall], device: Device) -> dict[str, list[MixedCall]]:
    mixes = {}
    for kernel in SERVES:
        forms = dict.fromkeys(
            call.problem._replace(shape=()) for call in calls if _may_run(kernel, call.problem)
        )
        mixes[kernel] = [call for form in forms for call in _ladder(kernel, form, device)]
    return mixes


def _by_shape(calls: Sequence[MixedCall], device: Device) -> dict[str, list[MixedCall]]:
    mixes = {kernel: [call for call in calls if _may_run(kernel, call.problem)] for kernel in SERVES}
    for kernel in ("XgemvFast", "XgemvFastRot"):
        mixes[kernel] = [call for call in mixes[kernel] if _is_aligned(call.problem)]
    mixes["Xgemv"] = [call for call in mixes["Xgemv"] if not _is_aligned(call.problem)]

    either = [call for call in mixes["GemmRoutine"] if _size(call.problem) < _HUGE[device.is_cpu]]
    # The switch decides for all other sizes too, unless a workload says that there are none.
    others = _ladder("GemmRoutine", either[0].problem, device) if either and not either[0].calls else ()
    return mixes | {"XgemmDirect": either, "GemmRoutine": [*either, *others]}


def _ladder(kernel: str, like: Problem, device: Device) -> Iterator[MixedCall]:
    for size in _LADDERS[kernel][device.is_cpu]:
        problem = like._replace(shape=ROUTINES[like.routine].shape_from((size,)))
        while problem.why_too_large(device) and problem.shape[0] > 1:
            problem = problem.divided(2)
        yield MixedCall(problem, named=kernel == "GemmRoutine")  # its sizes are the very question


def _may_run(kernel: str, problem: Problem) -> bool:
    form = {"XgemvFast": "T", "XgemvFastRot": "N"}.get(kernel, problem.form)
    return problem.routine in SERVES[kernel] and problem.form == form


def _is_aligned(problem: Problem) -> bool:
    return problem.routine == "gemv" and all(size % FAST_MULTIPLE == 0 for size in problem.shape)


def _size(problem: Problem) -> float:
    """The side of a cube with as many terms as its products. TRSM's are 16 deep, whatever its shape."""
    m, n, k = problem.extents
    return math.cbrt(m * n * (min(k, 16) if problem.routine == "trsm" else k)) + 1e-9
