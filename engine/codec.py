"""Named tuples to msgpack and back. What comes back has the declared types, whoever wrote it.

A tuple is stored as a map without its defaults, and unknown keys are ignored. So a field with a
default can be added without a new format.
"""

import math
import struct
import types
import typing
from collections.abc import Callable
from functools import cache
from typing import Any, Literal, TypeVar

import msgpack

from tuitune.engine.errors import printable

T = TypeVar("T")

MAX_BYTES = 2**25  # of one record or message
LENGTH = struct.Struct("<I")  # precedes each message on a pipe or socket


class Malformed(ValueError):
    """The bytes are not what they should be."""


def to_plain(value: Any) -> Any:
    if hasattr(value, "_fields"):
        defaults = value._field_defaults
        fields = value._asdict().items()
        return {
            name: to_plain(item) for name, item in fields if name not in defaults or item != defaults[name]
        }
    return [to_plain(item) for item in value] if isinstance(value, tuple | list) else value


def from_plain(kind: type[T], plain: Any) -> T:
    return typing.cast(T, _reader(kind)(plain))  # type: ignore[arg-type]


def pack(plain: Any) -> bytes:
    return typing.cast(bytes, msgpack.packb(plain, unicode_errors="surrogateescape"))


def unpack(payload: bytes) -> Any:
    try:
        return msgpack.unpackb(payload, unicode_errors="surrogateescape", max_array_len=2**20)
    except (ValueError, TypeError, msgpack.UnpackException) as error:
        raise Malformed(str(error)) from None


def message(value: Any) -> bytes:
    """A named tuple, framed for a pipe or socket."""
    payload = pack(to_plain(value))
    return LENGTH.pack(len(payload)) + payload


def message_length(prefix: bytes, limit: int = MAX_BYTES) -> int:
    if len(prefix) < LENGTH.size:
        raise EOFError
    length: int = LENGTH.unpack_from(prefix)[0]
    if length > limit:
        raise Malformed(f"a message of {length} bytes is over the limit of {limit}")
    return length


def read_message(kind: type[T], stream: typing.IO[bytes]) -> T:
    return from_plain(kind, unpack(stream.read(message_length(stream.read(LENGTH.size)))))


@cache
def _reader(kind: Any) -> Callable[[Any], Any]:
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if hasattr(kind, "_fields"):
        return _tuple_reader(kind)
    if origin is tuple:
        item = _reader(arguments[0])
        return lambda plain: tuple(map(item, _exactly(list, plain)))
    if origin is dict:
        key, value = map(_reader, arguments)
        return lambda plain: {key(k): value(v) for k, v in _exactly(dict, plain).items()}
    if origin is Literal:
        return lambda plain: arguments[arguments.index(plain)] if plain in arguments else _refuse(plain, kind)
    if origin in (types.UnionType, typing.Union):
        readers = {member: _reader(member) for member in arguments}
        return lambda plain: readers.get(type(plain), readers[arguments[0]])(plain)
    if kind is float:
        return lambda plain: (
            float(plain) if type(plain) in (int, float) and math.isfinite(plain) else _refuse(plain, kind)
        )
    if kind is str:
        # This is where outside text enters, so nothing further in has to mind escape sequences.
        return lambda plain: printable(plain) if type(plain) is str else _refuse(plain, kind)
    return lambda plain: _exactly(kind, plain)


def _tuple_reader(kind: Any) -> Callable[[Any], Any]:
    readers = {name: _reader(hint) for name, hint in typing.get_type_hints(kind).items()}

    def read(plain: Any) -> Any:
        fields = {
            name: readers[name](item) for name, item in _exactly(dict, plain).items() if name in readers
        }
        try:
            return kind(**fields)
        except TypeError as error:
            raise Malformed(str(error)) from None

    return read


def _exactly(kind: type[T], plain: Any) -> T:
    return plain if type(plain) is kind else _refuse(plain, kind)


def _refuse(plain: Any, kind: Any) -> typing.NoReturn:
    raise Malformed(f"found {type(plain).__name__} where {getattr(kind, '__name__', kind)} belongs")
