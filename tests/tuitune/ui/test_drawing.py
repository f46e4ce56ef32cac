"""The bars' heights, and what is drawn when."""

import pytest
from rich.text import Text
from textual.app import App

from tuitune.display.drawing import to_ascii
from tuitune.ui import terminal
from tuitune.ui.dialogs import Dialog
from tuitune.ui.panes import Pane
from tuitune.ui.plots import Pair, paired_bars

EIGHTHS = {"▒": 8} | {block: count for count, block in enumerate("▁▂▃▄▅▆▇█", 1)}


def columns_of(lines):
    """From the foot up, without the axis and the labels below."""
    return list(zip(*(line.plain[8:] for line in reversed(lines[:-1])), strict=True))


@pytest.mark.parametrize("height", range(3, 18))
def test_bars_and_ticks_are_on_one_scale_to_an_eighth_of_a_row(height):
    lines = paired_bars([Pair("a", 760, 735), Pair("b", 400, 130)], 60, height)
    ticks = {
        float(line.plain[:6]): 8 * y for y, line in enumerate(reversed(lines[:-1])) if "_" in line.plain[:8]
    }
    assert all(eighths == rate / 800 * ticks[800] for rate, eighths in ticks.items())
    heights = [sum(EIGHTHS.get(piece, 0) for piece in column) for column in columns_of(lines)]
    bars = [now for before, now in zip([0, *heights], heights, strict=False) if now and not before]
    assert bars == pytest.approx([rate / 800 * ticks[800] for rate in (735, 760, 130, 400)], abs=0.5)


def test_a_large_rate_keeps_its_first_digit_on_the_axis():
    assert paired_bars([Pair("a", 100_907, None)], 60, 6)[0].plain.split()[0].startswith("120k_")


def test_in_ascii_the_bars_differ_in_fill_and_their_caps_in_height():
    lines = paired_bars([Pair("a", 280, 210), Pair("b", 400, 250)], 60, 6)
    bars = {to_ascii("".join(column)).rstrip(" 0123456789") for column in columns_of(lines)}
    assert bars == {"", "::_", '##"', "::-", "####"}


def test_a_costly_paint_delays_the_next_unless_a_key_was_the_cause(monkeypatch):
    now = 0.0
    monkeypatch.setattr(terminal.time, "monotonic", lambda: now)
    pace = terminal.Pace()
    monkeypatch.setattr(terminal.TolerantDriver, "sent", terminal.TolerantDriver.sent + 8000)
    now = 2.0
    assert not pace.is_due
    now = 3.0
    assert pace.is_due
    pace.restart()
    terminal.TolerantDriver.sent += 100_000
    now = 4.5
    assert not pace.is_due
    pace.excuse()
    assert pace.is_due


async def test_a_dialog_lies_over_a_still_of_the_panes_below():
    class SideBySide(App):
        CSS = "Screen { layout: horizontal; } Pane { width: 1fr; height: 1fr; } #hidden { display: none; }"

        def compose(self):
            for name, words in {"left": "漢字", "hidden": "no", "right": "[b]"}.items():
                yield Pane(lambda width, height, words=words: [Text(words)], id=name)

    async with SideBySide().run_test(size=(12, 3)) as pilot:
        await pilot.app.push_screen(dialog := Dialog())
        await pilot.pause()
        assert [dialog.render_line(y).text for y in (0, 1)] == ["漢字  [b]   ", " " * 12]
