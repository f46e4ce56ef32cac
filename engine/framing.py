"""Messages on a pipe or socket: a length, then a named tuple in msgpack."""

import struct
from collections.abc import Callable
from typing import IO, TYPE_CHECKING, Generic

from tuitune.engine import codec
from tuitune.engine.codec import T

if TYPE_CHECKING:  # workers start sooner without it
    from asyncio import StreamReader

_LENGTH = struct.Struct("<I")


def message(value: object) -> bytes:
    payload = codec.pack(codec.to_plain(value))
    return _LENGTH.pack(len(payload)) + payload


class Reader(Generic[T]):
    """Asks for no byte beyond its message. Raises EOFError at the stream's end, or `codec.Malformed`."""

    def __init__(self, kind: type[T], limit: int = codec.MAX_BYTES) -> None:
        self._kind, self._limit = kind, limit
        self._received = bytearray()

    def take(self, read: Callable[[int], bytes]) -> T | None:
        """Reads once, and returns the message if that has completed one."""
        return self._add(read(self._missing()))

    def read(self, stream: IO[bytes]) -> T:
        while (found := self.take(stream.read)) is None:
            pass
        return found

    async def receive(self, stream: "StreamReader") -> T:
        while (found := self._add(await stream.read(self._missing()))) is None:
            pass
        return found

    def _missing(self) -> int:
        length: int = _LENGTH.unpack_from(self._received)[0] if len(self._received) >= _LENGTH.size else 0
        if length > self._limit:
            raise codec.Malformed(f"a message of {length} bytes is over the limit of {self._limit}")
        return _LENGTH.size + length - len(self._received)

    def _add(self, data: bytes) -> T | None:
        if not data:
            raise EOFError
        self._received += data
        if self._missing():
            return None
        payload, self._received = bytes(self._received[_LENGTH.size :]), bytearray()
        return codec.from_plain(self._kind, codec.unpack(payload))
