"""The functions that the shim stands in for: their names and arguments in each library."""

from collections.abc import Iterator
from enum import IntEnum, auto
from typing import NamedTuple

from tuitune.kernels.model.precision import PRECISIONS, Precision
from tuitune.kernels.model.routines import ALL_ROUTINES, Option, Routine, Structure

ROUTINES = [*ALL_ROUTINES.values()]


class Api(IntEnum):
    FORTRAN = 0
    CBLAS = auto()
    CLBLAST = auto()
    CLBLAS = auto()


# What an argument is to the shim. OTHER is only handed on.
ROLES = (
    *("layout", "side", "uplo", "trans_a", "trans_b", "diag", "m", "n", "k", "batch", "alpha", "beta"),
    *(f"{part}{operand}" for part in ("", "offset_", "ld_", "stride_") for operand in "abc"),
    *("queue_count", "queues", "wait_count", "waits", "events", "other"),
)
_OPTION_ROLES = {
    Option.SIDE: "side",
    Option.TRIANGLE: "uplo",
    Option.TRANS_A: "trans_a",
    Option.TRANS_B: "trans_b",
}
_OPTION_TYPES = {
    "layout": "Layout",
    "side": "Side",
    "uplo": "Triangle",
    "trans_a": "Transpose",
    "trans_b": "Transpose",
    "diag": "Diagonal",
}
# The plain names, then those of builds with 64-bit integers, and of NumPy's and SciPy's wheels.
_HOST_NAMES = {
    Api.FORTRAN: ("{}_", "{}_64_", "{}_64", "scipy_{}_", "scipy_{}_64_"),
    Api.CBLAS: ("cblas_{}", "cblas_{}64_", "cblas_{}_64", "scipy_cblas_{}", "scipy_cblas_{}64_"),
}


class Function(NamedTuple):
    """One signature, under all its names."""

    api: Api
    routine: Routine
    precision: Precision
    roles: tuple[str, ...]  # of its arguments
    symbols: tuple[str, ...]

    def is_complex(self, scalar: str) -> bool:
        """A Hermitian result has a real beta, and with one input a real alpha."""
        routine = self.routine
        is_real = routine.c.structure is Structure.HERMITIAN and (scalar == "beta" or routine.has_one_input)
        return self.precision.is_complex and not is_real

    def is_by_value(self, scalar: str) -> bool:
        return self.api is not Api.FORTRAN and not (self.api is Api.CBLAS and self.is_complex(scalar))


def functions() -> Iterator[Function]:
    for routine in ROUTINES:
        for precision in map(PRECISIONS.__getitem__, routine.precisions):
            yield from _host_functions(routine, precision)
            yield from _device_functions(routine, precision)


def _host_functions(routine: Routine, precision: Precision) -> Iterator[Function]:
    if precision.is_narrow:
        return
    roles = _roles(routine, "ld_")
    # Fortran hands over the length of each string after all other arguments.
    lengths = ["other" for role in roles if role in _OPTION_TYPES]
    for api, arguments in ((Api.FORTRAN, (*roles, *lengths)), (Api.CBLAS, ("layout", *roles))):
        if api is Api.FORTRAN or not _is_lapacks(routine, precision):
            symbols = tuple(name.format(precision.letter + routine.name) for name in _HOST_NAMES[api])
            yield Function(api, routine, precision, arguments, symbols)


def _device_functions(routine: Routine, precision: Precision) -> Iterator[Function]:
    if _is_lapacks(routine, precision) or precision.letter == "b":
        return
    name, roles = precision.letter.upper() + routine.name, ("layout", *_roles(routine, "offset_", "ld_"))

    def clblast(suffix: str, roles: tuple[str, ...], *only_in_cpp: str) -> Iterator[Function]:
        in_c = Function(Api.CLBLAST, routine, precision, (*roles, "queues", "events"), ())
        in_cpp = in_c._replace(roles=in_c.roles + only_in_cpp)
        yield in_c._replace(symbols=(f"CLBlast{name}{suffix}",))
        yield in_cpp._replace(symbols=(_mangled(in_cpp, routine.name.capitalize() + suffix),))

    yield from clblast("", roles, *["other"] * (routine.name == "gemm"))  # a buffer to work in
    if routine.takes_stacks:
        yield from clblast(
            "StridedBatched", ("layout", *_roles(routine, "offset_", "ld_", "stride_"), "batch")
        )
    if not precision.is_narrow:
        scratch = ["other"] * (routine.name == "trmv")
        queues = "queue_count", "queues", "wait_count", "waits", "events"
        yield Function(Api.CLBLAS, routine, precision, (*roles, *scratch, *queues), (f"clblas{name}",))


def _is_lapacks(routine: Routine, precision: Precision) -> bool:
    """Such a routine is no part of BLAS, and has only a Fortran name."""
    return routine.name == "symv" and precision.is_complex


def _roles(routine: Routine, *parts: str) -> list[str]:
    """In the reference's order. `parts` follow each operand. A triangular routine works in place, in `c`."""
    words = [_OPTION_ROLES[option] for option in routine.options]
    if routine.is_triangular:
        words += ["diag", *routine.dimensions, *["alpha"] * (routine.level == 3), "a", "c"]
    else:
        words += [*routine.dimensions, "alpha", "a", *["b"] * (not routine.has_one_input), "beta", "c"]
    return [part + word for word in words for part in (("", *parts) if word in ("a", "b", "c") else ("",))]


def _mangled(function: Function, template: str) -> str:
    """The name of a C++ function of CLBlast, by the Itanium ABI: what comes again is named by its place."""
    real = {2: "t", 4: "f", 8: "d"}[function.precision.real_bytes]
    seen, types = ["clblast", template], real
    if function.is_complex("alpha"):
        seen += ["complex", "complex<>"]
        types = f"St7complexI{real}E" + real * (not function.is_complex("beta"))

    def once(text: str, *within: str) -> str:
        if text in seen:
            return f"S{'0123456789ABCDEF'[seen.index(text) - 1]}_"
        seen.extend([*within, text])
        return text

    def argument(role: str) -> str:
        if role in _OPTION_TYPES:
            return once(f"NS_{len(_OPTION_TYPES[role])}{_OPTION_TYPES[role]}E")
        if role in ("alpha", "beta"):
            return once("T_" if function.is_complex(role) == function.is_complex("alpha") else "T0_")
        if role in ("a", "b", "c", "other"):
            return once("P7_cl_mem", "7_cl_mem")
        return {"queues": "PP17_cl_command_queue", "events": "PP9_cl_event"}.get(role, "m")

    result = once("NS_10StatusCodeE")
    return f"_ZN7clblast{len(template)}{template}I{types}EE{result}{''.join(map(argument, function.roles))}"
