"""Named tuples to msgpack and back. What comes back has the declared types, whoever wrote it.

A tuple is stored as a map without its defaults, and unknown keys are ignored. So a field with a
default can be added without a new format.
"""

import math
import types
import typing
from collections.abc import Callable, Mapping, Sized
from functools import cache
from typing import Annotated, Any, Literal, NamedTuple, TypeVar

import msgpack

from tuitune.engine.errors import printable

T = TypeVar("T")

MAX_BYTES = 2**25  # of one record or message
MAX_ITEMS = 2**19  # in all its lists and maps together
_SMALL_BYTES = 2**10
_REQUIRED = object()


class Malformed(ValueError):
    """The bytes are not what they should be."""


class StoredAs(NamedTuple):
    """In an `Annotated` field: its key in the map, where that is not its name."""

    key: str


class Then(NamedTuple):
    """In an `Annotated` field: what its value goes through on being read."""

    convert: Callable[[Any], Any]


_OTHER_KEYS = StoredAs("")
# A field that keeps, packed, all keys of the map that no other field has.
OtherKeys = Annotated[bytes, _OTHER_KEYS]


class _Field(NamedTuple):
    key: str
    hint: Any
    default: Any


def to_plain(value: Any) -> Any:
    if not hasattr(value, "_fields"):
        return [to_plain(item) for item in value] if isinstance(value, tuple | list) else value
    plain: dict[str, Any] = {}
    for (key, _, default), item in zip(_fields(value.__class__), value, strict=True):
        if item != default:
            plain |= {key: to_plain(item)} if key else unpack(item)
    return plain


def other_keys(plain: Mapping[str, Any]) -> bytes:
    """The value of an `OtherKeys` field. Equal maps give equal bytes."""
    return pack(dict(sorted(plain.items()))) if plain else b""


def from_plain(kind: type[T], plain: Any) -> T:
    value: T = reader(kind)(plain)
    return value


def pack(plain: Any) -> bytes:
    return typing.cast(bytes, msgpack.packb(plain, unicode_errors="surrogateescape"))


def unpack(payload: bytes, most_items: int = MAX_ITEMS) -> Any:
    try:
        if len(payload) > _SMALL_BYTES:
            return _unpack_large(payload, most_items)
        return msgpack.unpackb(payload, unicode_errors="surrogateescape")
    except (ValueError, TypeError, msgpack.UnpackException) as error:
        raise Malformed(str(error) or type(error).__name__) from None


def _unpack_large(payload: bytes, most_items: int) -> Any:
    """msgpack allocates a list on the word of its header, and some 60 bytes for an item of one."""
    dry_run = msgpack.Unpacker(max_buffer_size=len(payload))
    dry_run.feed(payload)
    dry_run.skip()
    items = 0

    def count(container: Sized) -> Sized:
        nonlocal items
        if (items := items + 1 + len(container)) > most_items:
            raise ValueError(f"it has over {most_items} items")
        return container

    limits = {"max_array_len": MAX_ITEMS, "max_map_len": MAX_ITEMS, "max_ext_len": 0}
    return msgpack.unpackb(
        payload, unicode_errors="surrogateescape", list_hook=count, object_hook=count, **limits
    )


@cache
def _fields(kind: Any) -> list[_Field]:
    fields = []
    for name, hint in typing.get_type_hints(kind, include_extras=True).items():
        keys = (mark.key for mark in getattr(hint, "__metadata__", ()) if isinstance(mark, StoredAs))
        fields.append(_Field(next(keys, name), hint, kind._field_defaults.get(name, _REQUIRED)))
    return fields


def reader(kind: Any) -> Callable[[Any], Any]:
    """`from_plain` for one kind."""
    return _reader(kind)


@cache
def _reader(kind: Any) -> Callable[[Any], Any]:
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin is Annotated:  # first, since it passes on the attributes of what it wraps
        read, mark = reader(arguments[0]), arguments[1]
        return (lambda plain: mark.convert(read(plain))) if isinstance(mark, Then) else read
    if hasattr(kind, "_fields"):
        return _tuple_reader(kind)
    if origin is tuple:
        item = reader(arguments[0])
        return lambda plain: tuple(map(item, _exactly(list, plain)))
    if origin is dict:
        key, value = map(reader, arguments)
        return lambda plain: {key(k): value(v) for k, v in _exactly(dict, plain).items()}
    if origin is Literal:
        return lambda plain: arguments[arguments.index(plain)] if plain in arguments else _refuse(plain, kind)
    if origin in (types.UnionType, typing.Union):
        readers = {member: reader(member) for member in arguments}
        return lambda plain: readers.get(type(plain), readers[arguments[0]])(plain)
    return {float: _number, str: _text}.get(kind) or (lambda plain: _exactly(kind, plain))


def _tuple_reader(kind: Any) -> Callable[[Any], Any]:
    fields = [(key, reader(hint), default) for key, hint, default in _fields(kind)]
    known = {key for key, _, _ in fields}

    def read(plain: Any) -> Any:
        if type(plain) is not dict:
            _refuse(plain, kind)
        values = []
        for name, read_field, default in fields:
            if not name:
                values.append(other_keys({_text(key): plain[key] for key in plain.keys() - known}))
            elif name in plain:
                values.append(read_field(plain[name]))
            elif default is _REQUIRED:
                raise Malformed(f"a {kind.__name__} lacks its {name}")
            else:
                values.append(default)
        return tuple.__new__(kind, values)

    return read


def _number(plain: Any) -> float:
    if type(plain) is float and math.isfinite(plain):
        return plain
    return float(_exactly(int, plain))


def _text(plain: Any) -> str:
    """This is where outside text enters, so nothing further in has to mind escape sequences."""
    if type(plain) is not str:
        _refuse(plain, str)
    return plain if plain.isprintable() else printable(plain)


def _exactly(kind: type[T], plain: Any) -> T:
    return plain if type(plain) is kind else _refuse(plain, kind)


def _refuse(plain: Any, kind: Any) -> typing.NoReturn:
    raise Malformed(f"found {type(plain).__name__} where {getattr(kind, '__name__', kind)} belongs")
