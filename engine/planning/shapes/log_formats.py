"""The lines that other libraries log, each of which is a whole call."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from tuitune.engine.planning.shapes.columns import OPTION_ROLES, Role, role_by_name
from tuitune.engine.planning.shapes.entry import routine_named

Arguments = tuple[tuple[Role, str], ...]  # column-major, unless they name a layout


class LogFormat(NamedTuple):
    name: str
    pattern: (
        str  # its groups leave out pointers, times and alpha where they can, so that equal calls are equal
    )
    arguments: Callable[..., Arguments]  # from the groups


_LEADING_ARGUMENTS = r"((?:[A-Za-z]{1,20},|-?[0-9]{1,10},){0,6})"
_TYPE = r"(?:[^,]*,){1,4}?(\w+_[rc]),"
_BENCH_FLAGS = {
    **dict.fromkeys(("-f", "--function"), Role.ROUTINE),
    **{flag: Role(letter) for letter in "mnk" for flag in (f"-{letter}", f"--size{letter}")},
    **{"--transposeA": Role.TRANSA, "--transposeB": Role.TRANSB, "--side": Role.SIDE, "--uplo": Role.UPLO},
    **dict.fromkeys(("--batch", "--batch_count"), Role.BATCH),
    "--compute_type": Role.SUMS,
}
_BENCH_TYPES = ("--a_type", "--b_type", "--c_type", "--d_type")


def bare(function: str) -> str:
    """`rocblas_gemm_ex_64` is `gemm`."""
    return re.sub(r"^(roc|hip)blas_|(_ex)?(_64)?$", "", function.lower())


def _in_blas_order(function: str, values: Sequence[str]) -> Arguments:
    name = bare(function)
    if not (named := routine_named(name)):
        return ((Role.ROUTINE, name),)
    routine, _ = named
    options = [OPTION_ROLES[option] for option in routine.options]
    sizes = values[len(options) + routine.is_triangular :]  # a unit diagonal takes the same winner
    return (
        (Role.ROUTINE, name),
        *zip(options, values, strict=False),
        *zip(map(Role, routine.dimensions), sizes, strict=False),
    )


def _mkl(function: str, values: str, batch: str = "") -> Arguments:
    """MKL logs a row-major CBLAS call as the column-major one that it makes of it."""
    return (*_in_blas_order(function, values.split(",")), (Role.BATCH, batch))


def _mkl_sycl(layout: str, function: str, types: str, values: str) -> Arguments:
    precisions = ((Role.PRECISION, name) for name in types.split(","))
    return (*_in_blas_order(function, values.split(",")), (Role.LAYOUT, layout), *precisions)


def _rocblas_bench(flags: str) -> Arguments:
    given = dict(re.findall(r"""(--?[A-Za-z]\w*)[ \t=]+['"]?([\w.$]+)""", flags))
    precision = given.get("-r") or given.get("--precision") or "f32_r"
    arguments = {Role.UPLO: "U"} | {role: given[flag] for flag, role in _BENCH_FLAGS.items() if flag in given}
    arguments[Role.ROUTINE] = bare(arguments.get(Role.ROUTINE, ""))
    types = [given[flag] for flag in _BENCH_TYPES if flag in given] or [precision]
    return (*arguments.items(), *((Role.PRECISION, name) for name in types))


def _rocblas_trace(function: str, values: str, *rest: str | None) -> Arguments:
    *types, last_number = rest
    count = last_number if last_number and "batched" in function else ""
    precisions = ((Role.PRECISION, name) for name in types if name)
    return (*_in_blas_order(function, values.split(",")), *precisions, (Role.BATCH, count))


def _rocblas_profile(function: str, settings: str) -> Arguments:
    roles = (
        (role_by_name(name.lower()), text) for name, text in re.findall(r"(\w+): *['\"]?(\w+)", settings)
    )
    return ((Role.ROUTINE, bare(function)), *((role, text) for role, text in roles if role))


def _tunable_op(operator: str, precision: str, form: str | None, *rest: str | None) -> Arguments:
    """The bias of GemmAndBias is added after the product."""
    *sizes, batch = rest
    call = _in_blas_order(operator.removesuffix("AndBias"), [*(form or ""), *filter(None, sizes)])
    return (*call, (Role.PRECISION, precision), (Role.BATCH, batch or ""))


ROCBLAS_BENCH = LogFormat(
    "rocblas-bench lines",
    r"blas-bench(?:\.exe)?(?=\s+-[-\w])(?:(.*) --alpha \S+)?(.*)",
    lambda before, after: _rocblas_bench((before or "") + after),
)
FORMATS = (
    # A stack's count comes last. Of several groups, only the first is logged.
    LogFormat(
        "MKL_VERBOSE output", rf"MKL_VERBOSE (\w+_STRIDED\w*)\({_LEADING_ARGUMENTS}[^)]*,(\d+)\)", _mkl
    ),
    LogFormat(
        "MKL_VERBOSE output", rf"MKL_VERBOSE (\w+_BATCH\w*)\({_LEADING_ARGUMENTS}[^)]*,1,(\d+)\)", _mkl
    ),
    LogFormat("MKL_VERBOSE output", rf"MKL_VERBOSE (\w+)\({_LEADING_ARGUMENTS}", _mkl),
    LogFormat(
        "MKL_VERBOSE output of SYCL",
        rf"MKL_VERBOSE oneapi::mkl::blas::(\w+)::(\w+)\[([^]]*)\]\(\w+,{_LEADING_ARGUMENTS}",
        _mkl_sycl,
    ),
    ROCBLAS_BENCH,
    LogFormat("hipblaslt-bench lines", r"(hipblaslt)-bench\s+-", lambda name: ((Role.ROUTINE, name),)),
    LogFormat("rocBLAS's profile", r"rocblas_function: *['\"]?(\w+)(.*)\}", _rocblas_profile),
    LogFormat(
        "rocBLAS's trace",
        r"^rocblas_(?!create|destroy|[gs]et_|internal|query|function|gemm_\w+_backend)(\w+),"
        rf"{_LEADING_ARGUMENTS}(?:{_TYPE * 3})?(?:.*?,(\d+),(?:\w+_[rc],|atomics))?",
        _rocblas_trace,
    ),
    LogFormat(
        "TunableOp's CSV",
        r"""(Gemm[A-Za-z]{0,30})TunableOp_([\w:<>]{1,99})_[NTC]{2}[\s",;|]+(?:([ntc]{2})_(\d+)_(\d+)_(\d+)(?:_B_(\d+))?)?""",
        _tunable_op,
    ),
    LogFormat(
        "TunableOp's CSV", r"""[,;\t][ "]?[ntc]{2}_\d+_\d+_\d""", lambda: ()
    ),  # with its operator garbled
)
