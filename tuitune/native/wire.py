"""What the shim and Python exchange. The shim's header wire.h is made from the classes here."""

from ctypes import Structure, c_char, c_double, c_int8, c_int32, c_int64, c_uint64
from enum import IntEnum, auto
from typing import Any

MOST_INTEGERS = 64  # in a kernel's struct
CALLERS = 2**62  # in place of a launch's own alpha or beta
# Planning may depend on how an offset is aligned, up to this many elements, and on nothing else about it.
ALIGNMENT = 16
LEAST_FLOPS = 2**26  # a smaller host call never starts the helper: a core takes about a millisecond for it
KEPT_SHARE = 16  # of a device's memory, one part in so many is held between calls for each use
STRIPES = 64  # threads count in different cache lines


class Reason(IntEnum):
    """What became of a call."""

    SERVED = 0
    SLOWER = auto()
    EMPTY = auto()
    INVALID = auto()
    OVERLAP = auto()
    FORKED = auto()
    BUSY = auto()
    UNSUITED = auto()
    NO_MEMORY = auto()
    UNAVAILABLE = auto()


class Kind(IntEnum):
    """Of a message. Whoever is asked may ask in turn before giving one of the first two."""

    ANSWER = 0
    REFUSAL = auto()  # text
    # The shim asks
    PLAN = auto()  # Key -> Recipe and its Steps
    CHOOSE = auto()  # -> HostDevice
    RATE = auto()  # HostLibrary -> Rates
    # The helper asks
    SAY = auto()  # text for the program's stderr
    NOTE = auto()  # a trouble, for the line at the end
    DEVICE_INFO = auto()  # Query -> its value
    PLATFORM_INFO = auto()
    LIST_DRIVER = auto()  # the file of an installable driver -> its devices
    LIST_LOADER = auto()  # the file of a library with OpenCL's own names -> likewise
    COMPILE = auto()  # a kernel's name, NUL, options, NUL, source -> kernel
    LOAD = auto()  # the same with a binary
    BINARY = auto()  # kernel -> binary
    GROUP_LIMIT = auto()  # kernel -> items
    MAKE_ROOM = auto()  # bytes of workspace
    TIME = auto()  # a size -> Timing
    TIME_HOST = auto()  # the same in brief, without the device


def _of(kind: Any, names: str) -> list[tuple[str, Any]]:
    return [(name, kind) for name in names.split()]


class Header(Structure):
    _fields_ = _of(c_int64, "kind size")


class Query(Structure):
    _fields_ = _of(c_uint64, "object name")


class Shape(Structure):
    """What a call computes. The options are BLAS's letters, and the layout is R or C.

    An operand is `lines` runs of `length` elements: rows, columns, or a vector's single elements.
    """

    _fields_ = (
        ("routine", c_int8),
        *_of(c_char, "precision layout side uplo trans_a trans_b diag"),
        *_of(c_int32 * 3, "lines length"),
        ("batch", c_int32),
        ("zero", c_int32),  # or there would be padding, and keys are compared as bytes
    )


class Key(Structure):
    """All that a call's launches depend on. A site's serial changes when another context takes its place."""

    _fields_ = (
        ("shape", Shape),
        *_of(c_int64 * 3, "ld stride alignment"),
        *_of(c_int64, "alpha_is_one site serial device"),
    )


class Recipe(Structure):
    """`most_kept` is how many bytes of workspace its site may hold on to after the call."""

    _fields_ = _of(c_int64, "step_count workspace_bytes most_kept")


class Step(Structure):
    """A launch. `follows` has, for each integer, the operand whose offset is added to it, or -1."""

    _fields_ = (
        *_of(c_int64, "kernel axes integer_count slot_count alpha beta"),
        *_of(c_uint64 * 3, "global_size local_size"),
        ("integers", c_int64 * MOST_INTEGERS),
        ("follows", c_int8 * MOST_INTEGERS),
        ("slots", c_int8 * 8),
    )


class HostDevice(Structure):
    """The device for host calls, with its limits in bytes."""

    _fields_ = _of(c_int64, "device largest_buffer most_used most_kept threads is_cpu")


class HostLibrary(Structure):
    _fields_ = (("shape", Shape), ("threads", c_int64), ("path", c_char * 4096))


class Timing(Structure):
    """Of one call. `device` is all of its seconds there, and `kernels` those without the copies."""

    _fields_ = _of(c_double, "flops bytes host device kernels")


class Rates(Structure):
    """In seconds. At each size that was timed, `overhead` is what the device took beyond `per_flop`.

    After a call on the host, the next one that pays and those within `spinning` of it cost `crowding` more.
    """

    _fields_ = (
        *_of(c_double, "host_per_flop per_flop spinning crowding"),
        ("sizes", c_int64),
        *_of(c_double * 8, "bytes overhead"),
    )


class Row(Structure):
    """Of a recording. It is free at state 0, taken at 1 and complete at 2."""

    _fields_ = (("state", c_int64), ("calls", c_int64), ("shape", Shape))


class Tally(Structure):
    """The file in which all processes of a program count their calls. `capacity` Rows follow it."""

    _fields_ = (
        ("counts", c_int64 * 16 * STRIPES),  # by Reason
        ("served", c_int64 * 8 * 32),  # by routine, and place in PRECISIONS
        *_of(c_int64, "threads capacity unrecorded"),
        *_of(c_char * 1024, "device trouble"),
    )


STRUCTURES = Header, Query, Shape, Key, Recipe, Step, HostDevice, HostLibrary, Timing, Rates, Row, Tally
