"""The C that follows from Python's tables: the shared structures, and a stub for each function."""

import ctypes
from collections.abc import Iterator
from typing import Any

from tuitune.kernels.model.precision import PRECISIONS
from tuitune.kernels.model.problem import MAX_SIZE
from tuitune.kernels.model.routines import Routine, Structure
from tuitune.native import wire
from tuitune.native.interfaces import ROLES, ROUTINES, Api, Function, functions

_TYPES = {
    ctypes.c_char: "char",
    ctypes.c_double: "double",
    ctypes.c_int8: "int8_t",
    ctypes.c_int32: "int32_t",
    ctypes.c_int64: "int64_t",
    ctypes.c_uint64: "uint64_t",
}


def sources() -> dict[str, str]:
    return {"wire.h": "\n".join(_header()), "stubs.c": "\n".join(_stubs())}


def _header() -> Iterator[str]:
    yield "#pragma once\n#include <stdint.h>"
    numbers = {name: value for name, value in vars(wire).items() if name.isupper() and isinstance(value, int)}
    numbers |= {"MAX_SIZE": MAX_SIZE, "ROLES": len(ROLES)}
    yield from (f"#define {name} {value}LL" for name, value in numbers.items())
    for kind in (wire.Reason, wire.Kind, Api):
        yield f"typedef enum {{ {', '.join(one.name for one in kind)} }} {kind.__name__};"
    yield f"typedef enum {{ {', '.join(f'ARG_{role.upper()}' for role in ROLES)} }} Role;"
    for structure in wire.STRUCTURES:
        fields = " ".join(_declaration(*field) for field in structure._fields_)
        yield f"typedef struct {{ {fields} }} {structure.__name__};"
    yield ""


def _declaration(name: str, kind: Any, *_: int) -> str:
    if issubclass(kind, ctypes.Array):
        return _declaration(f"{name}[{kind._length_}]", kind._type_)
    return f"{_TYPES.get(kind, kind.__name__)} {name};"


def _stubs() -> Iterator[str]:
    yield '#include "shim.h"'
    yield from map(_routine, ROUTINES)
    forwarders: dict[tuple[str, ...], str] = {}
    for number, function in enumerate(functions()):
        types = tuple(_type_of(function, role) for role in function.roles)
        if types not in forwarders:
            forwarders[types] = f"forward{len(forwarders)}"
            values = ", ".join(f"*({kind} *)at[{place}]" for place, kind in enumerate(types))
            call = f"((int (*)({', '.join(types)}))real)({values})"
            yield f"static int {forwarders[types]}(void *real, void **at) {{ return {call}; }}"
        yield f"static const Signature signature{number} = {_signature(function, forwarders[types])};"
        parameters = ", ".join(f"{kind} p{place}" for place, kind in enumerate(types))
        addresses = ", ".join(f"&p{place}" for place in range(len(types)))
        for symbol in function.symbols:
            yield f"STUB({symbol}, signature{number}, ({parameters}), {addresses})"
    yield ""


def _routine(routine: Routine) -> str:
    plain, *other = routine.extents.values()
    is_hermitian = routine.c.structure is Structure.HERMITIAN
    extents = [_braced(*map("mnk1".index, letters)) for letters in (plain, *(other or [plain]))]
    fields = {
        "index": ROUTINES.index(routine),
        "extents": _braced(*extents),
        "flops_per_term": routine.flops_per_term,
        "has_vectors": routine.level == 2,
        "is_rank_update": routine.is_rank_update,
        "has_triangle": _braced(*(int(one.has_triangle) for one in (routine.a, routine.b, routine.c))),
        "complex_transposes": '"NC"' if is_hermitian else '"NT"' if routine.is_rank_update else '"NTC"',
    }
    return f"static const Routine {routine.name} = {_initializer(fields)};"


def _signature(function: Function, forwarder: str) -> str:
    precision, roles, scalars = function.precision, function.roles, ("alpha", "beta")
    return _initializer(
        {
            "api": function.api.name,
            "routine": f"&{function.routine.name}",
            "precision": f"'{precision.letter}'",
            "precision_index": list(PRECISIONS).index(precision.letter),
            "real_bytes": precision.real_bytes,
            "parts": precision.parts,
            "scalar_parts": _braced(*(1 + function.is_complex(one) for one in scalars)),
            "scalar_is_by_value": _braced(*(int(function.is_by_value(one)) for one in scalars)),
            "count": len(roles),
            "place": _braced(*(roles.index(role) if role in roles else -1 for role in ROLES)),
            "forward": forwarder,
        }
    )


def _type_of(function: Function, role: str) -> str:
    """Any integer or pointer takes a whole register or stack slot, so one type does for all of them."""
    if role not in ("alpha", "beta") or not function.is_by_value(role) or function.precision.is_narrow:
        return "int64_t"
    real = "double" if function.precision.is_double else "float"
    return f"Complex{real.capitalize()}" if function.is_complex(role) else real


def _initializer(fields: dict[str, object]) -> str:
    values = {name: int(value) if isinstance(value, bool) else value for name, value in fields.items()}
    return _braced(*(f".{name} = {value}" for name, value in values.items()))


def _braced(*values: object) -> str:
    return f"{{{', '.join(map(str, values))}}}"
