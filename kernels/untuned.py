"""TRMV and TRSV. They have no variants of their own, and are made of the defaults of their relatives."""

import contextlib
from collections.abc import Iterator

from tuitune.kernels.catalog import Catalog
from tuitune.kernels.level3.trsm import Solver
from tuitune.kernels.model.call import Call, Matrix
from tuitune.kernels.model.family import powers
from tuitune.kernels.model.launch import Launch
from tuitune.kernels.model.problem import Problem


def launch_lists(catalog: Catalog, call: Call) -> Iterator[list[Launch]]:
    """The best first, then others in ever smaller work-groups, for a driver that refuses it."""
    device, launches = catalog.device, {"trmv": _trmv, "trsv": _trsv}[call.routine]
    yield launches(catalog, call)
    for limit in () if device.is_cpu else reversed(powers(32, max(1, device.max_work_group - 1))):
        with contextlib.suppress(ValueError):  # there is no kernel for so few items
            yield launches(Catalog(device._replace(max_work_group=limit)), call)


def _trmv(catalog: Catalog, call: Call) -> list[Launch]:
    """SYMV multiplies by a triangle and by its transpose, and this is one of the two."""
    symv = Problem("symv", call.precision, call.a.stored.triangle, (call.a.rows,))
    variant = catalog.default(symv)
    return catalog.family(symv, variant).launches(variant.values, catalog.target(call.precision), call)


def _trsv(catalog: Catalog, call: Call) -> list[Launch]:
    """TRSM's recursion and leaves, with GEMV for its products."""
    target, order = catalog.target(call.precision), call.a.rows
    trsm = Problem("trsm", call.precision, "LLN", (order, 1))
    if not (defaults := catalog.defaults(trsm)):
        raise ValueError(f"{catalog.device.name} has no kernel for {call.problem}")
    portable = defaults[-1]
    solver = catalog.family(trsm, portable)
    assert isinstance(solver, Solver)
    # One variant for blocks of all sizes, since each would have to be built.
    gemv = Problem("gemv", call.precision, "T" if call.a.transposed else "N", (-(-order // 4),) * 2)
    variant = catalog.default(gemv)
    family = catalog.family(gemv, variant)

    def subtract(block: Matrix, known: Matrix, rest: Matrix) -> list[Launch]:
        *first, last = family.launches(
            variant.values, target, Call("gemv", call.precision, block, known, rest)
        )
        return [*first, last._replace(alpha=-1, beta=1)]

    return solver.solve(portable.values, target, call, subtract)
