"""Devices and kernels that live in the program's process, as the helper sees them."""

import struct
from collections.abc import Callable
from typing import Any

from tuitune.engine.host.description import describe
from tuitune.engine.libraries.building import BuildError, Programs
from tuitune.kernels.model.device import Device
from tuitune.kernels.model.launch import Program
from tuitune.native.line import Line, Refused
from tuitune.native.wire import Kind, Query

WORD = struct.Struct("Q")
_PLATFORM, _PLATFORM_NAME = 0x1031, 0x0902
# OpenCL's queries, by pyopencl's names for them.
_TEXTS = {"name": 0x102B, "driver_version": 0x102D, "extensions": 0x1030}
_NUMBERS = {
    "type": 0x1000,
    "max_compute_units": 0x1002,
    "max_work_group_size": 0x1004,
    "preferred_vector_width_float": 0x100A,
    "max_mem_alloc_size": 0x1010,
    "global_mem_size": 0x101F,
    "local_mem_size": 0x1023,
    "host_unified_memory": 0x1035,
    "native_vector_width_float": 0x103A,
    "compute_capability_major_nv": 0x4000,
    "compute_capability_minor_nv": 0x4001,
}
_ITEM_SIZES = 0x1005


def describe_remote(line: Line, handle: int) -> Device:
    return describe(_Queried(line, Kind.DEVICE_INFO, handle), Refused)


class _Queried:
    """A device or a platform, with the attributes that pyopencl gives it."""

    def __init__(self, line: Line, kind: Kind, handle: int) -> None:
        self._line, self._kind, self._handle = line, kind, handle

    def __getattr__(self, name: str) -> Any:
        if name == "platform":
            return _Queried(self._line, Kind.PLATFORM_INFO, *WORD.unpack(self._ask(_PLATFORM)))
        if name == "max_work_item_sizes":
            return memoryview(self._ask(_ITEM_SIZES)).cast("Q")
        if name in _NUMBERS:
            return int.from_bytes(self._ask(_NUMBERS[name]), "little")
        query = _PLATFORM_NAME if self._kind is Kind.PLATFORM_INFO else _TEXTS[name]
        return self._ask(query).partition(b"\0")[0].decode(errors="replace")

    def _ask(self, query: int) -> bytes:
        return self._line.ask(self._kind, bytes(Query(self._handle, query)))


class RemotePrograms(Programs[int]):
    """A kernel is its handle. They are built at the site whose request is being served."""

    def __init__(self, line: Line, device: Device, find_binary: Callable[[str], bytes | None]) -> None:
        super().__init__(device, find_binary)
        self._line = line
        self._limits: dict[int, int] = {}

    def _compile(self, program: Program) -> int:
        options = " ".join(["-w", *program.options])  # a driver may count warnings on the program's stderr
        return self._make(Kind.COMPILE, program, options, program.source.encode())

    def _load(self, program: Program, binary: bytes) -> int:
        return self._make(Kind.LOAD, program, "", binary)

    def _make(self, kind: Kind, program: Program, options: str, code: bytes) -> int:
        try:
            return int(*WORD.unpack(self._line.ask(kind, f"{program.kernel}\0{options}\0".encode() + code)))
        except Refused as log:
            raise BuildError(program, str(log)) from None

    def _binary_of(self, kernel: int) -> bytes:
        try:
            return self._line.ask(Kind.BINARY, WORD.pack(kernel))
        except Refused:
            return b""  # which then fails to load

    def _group_limit(self, kernel: int) -> int:
        if kernel not in self._limits:
            (self._limits[kernel],) = WORD.unpack(self._line.ask(Kind.GROUP_LIMIT, WORD.pack(kernel)))
        return self._limits[kernel]
