"""Fitting the app to the terminal that it finds: its colours, characters, speed and hangups."""

import os
import time
from typing import ClassVar

from rich.segment import Segment
from textual.color import Color
from textual.drivers.linux_driver import LinuxDriver
from textual.filter import LineFilter

from tuitune.display import alerts
from tuitune.display.drawing import to_ascii

_SOONEST_PAINT, _LATEST_PAINT, _BYTES_PER_SECOND = 1.0, 4.0, 3300


def has_few_colours() -> bool:
    """Then the terminal's own colours are used, since rounding ours would lose their contrast."""
    many = os.environ.get("COLORTERM") in ("truecolor", "24bit") or os.environ.get("TERM", "").endswith(
        ("256color", "direct", "kitty", "alacritty", "ghostty", "foot")
    )
    return "NO_COLOR" in os.environ or not many


class AsciiOnly(LineFilter):
    def apply(self, segments: list[Segment], background: Color) -> list[Segment]:
        return [Segment(to_ascii(text), style, control) for text, style, control in segments]


class Pace:
    """Spaces out the paints that nobody asked for, by what the last one cost, to spare a slow link."""

    def __init__(self) -> None:
        self.restart()

    def restart(self) -> None:
        self._painted_at, self._sent_before, self._excused = time.monotonic(), TolerantDriver.sent, False

    def excuse(self) -> None:
        """What a key or a change of state sends is no reason for the screen to stand still afterwards."""
        self._excused = True

    @property
    def is_due(self) -> bool:
        cost = 0 if self._excused else TolerantDriver.sent - self._sent_before
        pause = max(_SOONEST_PAINT, min(_LATEST_PAINT, cost / _BYTES_PER_SECOND))
        return time.monotonic() >= self._painted_at + pause


class TolerantDriver(LinuxDriver):
    sent: ClassVar[int] = 0  # bytes, to the one terminal that a process has

    def write(self, data: str) -> None:
        TolerantDriver.sent += len(data.encode(errors="replace"))
        if os.isatty(2):  # after a hangup nobody empties Textual's queue, and a full one blocks for ever
            super().write(data)

    def start_application_mode(self) -> None:
        super().start_application_mode()  # type: ignore[no-untyped-call]
        self.write(alerts.SAVE_TITLE)

    def stop_application_mode(self) -> None:
        self.write(alerts.RESTORE_TITLE)
        super().stop_application_mode()

    def run_input_thread(self) -> None:
        while True:
            try:
                return super().run_input_thread()
            except UnicodeDecodeError:  # a key from a terminal that does not speak UTF-8
                continue
            except OSError:  # the terminal is gone, which the app notices for itself
                return None
