"""The process that a program's shim starts, and asks what to launch. Its stdin is a socket to the shim."""

import contextlib
import os
import socket
import sys
from functools import cached_property
from typing import BinaryIO, cast

if __name__ == "__main__":
    # Before the slow imports: whoever reads a pipe of the program's must see it close.
    os.closerange(3, os.sysconf("SC_OPEN_MAX"))

from tuitune.engine.errors import TuituneError
from tuitune.engine.host.devices import Listing
from tuitune.library import tracing
from tuitune.native import host_device, rates
from tuitune.native.line import HungUp, Line
from tuitune.native.recipes import Site
from tuitune.native.remote import WORD, describe_remote
from tuitune.native.wire import HostLibrary, Key, Kind, Timing


class Helper:
    def __init__(self, stream: BinaryIO) -> None:
        self.line = Line(stream, self._serve)
        self._sites: dict[int, Site] = {}

    def _serve(self, kind: Kind, data: bytes) -> bytes:
        try:
            return self._answer(kind, data)
        except Exception as error:
            tracing.log(f"passed on: {error}")
            raise

    def _answer(self, kind: Kind, data: bytes) -> bytes:
        match kind:
            case Kind.PLAN:
                key = Key.from_buffer_copy(data)
                if key.site not in self._sites or self._sites[key.site].serial != key.serial:
                    device = describe_remote(self.line, key.device)
                    self._sites[key.site] = Site(self.line, device, key.serial)
                return self._sites[key.site].recipe(key)
            case Kind.CHOOSE:
                return bytes(host_device.find(self.line, self._listing()))
            case Kind.RATE:
                library = HostLibrary.from_buffer_copy(data)
                return bytes(rates.rates_for(library, self._time, lambda: self._listing().device.name))
        raise ValueError(f"{kind.name} is no request")

    def _time(self, kind: Kind, size: int) -> Timing:
        return Timing.from_buffer_copy(self.line.ask(kind, WORD.pack(size)))

    def _listing(self) -> Listing:
        if isinstance(self._choice, TuituneError):
            raise self._choice
        return self._choice

    @cached_property
    def _choice(self) -> Listing | TuituneError:
        try:
            return host_device.choose()
        except TuituneError as error:
            return error


if __name__ == "__main__":
    helper = Helper(cast(BinaryIO, socket.socket(fileno=0).makefile("rwb")))
    if tracing.is_logging():  # or else stderr is /dev/null, and the program's stays its own
        sys.stderr = helper.line
    with contextlib.suppress(HungUp):
        helper.line.listen()
    os._exit(0)
