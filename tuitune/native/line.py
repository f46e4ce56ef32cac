"""The helper's end of the socket to the shim."""

import ctypes
from collections.abc import Callable
from typing import BinaryIO

from tuitune.engine.errors import TuituneError
from tuitune.native.wire import Header, Kind


class Refused(Exception):
    """The shim could not do what it was asked."""


class HungUp(BaseException):
    """The program has ended. No handler of errors is to catch this."""


class Line:
    def __init__(self, stream: BinaryIO, serve: Callable[[Kind, bytes], bytes]) -> None:
        """`serve` answers the shim's requests, or raises an error that says why not."""
        self._stream, self._serve = stream, serve

    def ask(self, kind: Kind, data: bytes = b"") -> bytes:
        self._send(kind, data)
        return self.listen()

    def listen(self) -> bytes:
        """Serves requests until an answer comes."""
        while True:
            header = Header.from_buffer_copy(self._read(ctypes.sizeof(Header)))
            kind, data = Kind(header.kind), self._read(header.size)
            if kind is Kind.ANSWER:
                return data
            if kind is Kind.REFUSAL:
                raise Refused(data.decode(errors="replace"))
            try:
                self._send(Kind.ANSWER, self._serve(kind, data))
            except Exception as error:  # whatever it is, the program goes on with its own library
                text = str(error) if isinstance(error, TuituneError) else f"{type(error).__name__}: {error}"
                self._send(Kind.REFUSAL, text.encode(errors="replace"))

    def write(self, text: str) -> None:
        """As the helper's stderr, which is the program's."""
        try:
            self.ask(Kind.SAY, text.encode(errors="replace"))
        except Refused:
            return

    def flush(self) -> None:
        pass

    def _read(self, size: int) -> bytes:
        try:
            if len(data := self._stream.read(size)) == size:
                return data
        except OSError:
            pass
        raise HungUp

    def _send(self, kind: Kind, data: bytes) -> None:
        try:
            self._stream.write(bytes(Header(kind=kind, size=len(data))) + data)
            self._stream.flush()
        except OSError:
            raise HungUp from None
