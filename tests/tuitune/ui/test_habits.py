"""The mouse, the command palette and the themes."""

import socket

from textual import events

from tests.tuitune.ui.driving import opened
from tests.tuitune.ui.samples import CYPRESS, JUNIPER, every_standing


async def test_the_mouse_works_tabs_rows_cells_headings_the_footer_and_dialogs(db, devices):
    devices(CYPRESS, JUNIPER)
    every_standing(db).save()
    async with opened() as user:
        await user.click("Juniper")
        await user.sees(r"▸ \[x\] +0:2")
        await user.click("5 Inspect")
        await user.click("◐ partial")
        await user.sees("Cases of sgemv")
        await user.click("✓ done 2/2", times=2)
        await user.sees("by size", "▸ sgemm NN 256")
        await user.click("gain")
        await user.sees("gain↓.*\n.*1024x1024(.*\n)+.*256x256")
        user.app.screen.focused.post_message(events.MouseScrollDown(None, 0, 0, 0, 0, 0, False, False, False))
        await user.sees("▸ sgemm NN 256")
        await user.click("r retune")
        await user.sees("from the start")
        assert socket.gethostname() in user.screen.splitlines()[0]
        await user.click("go back")
        await user.no_longer_sees("from the start")
        await user.click("q quit")
        await user.until(lambda: user.app.return_code == 0)


async def test_the_palette_runs_commands_and_a_theme_is_remembered(devices, monkeypatch):
    monkeypatch.setenv("COLORTERM", "truecolor")
    monkeypatch.delenv("NO_COLOR", raising=False)
    async with opened() as user:
        assert user.app.current_theme.dark
        await user.press("colon", *"go to log")
        await user.sees("Key: 4")
        await user.press("enter")
        await user.sees("Log · following")
        await user.press("colon", *"theme")
        await user.sees("Choose the colours")
        await user.press("enter")
        await user.sees("Search for themes")
        await user.press(*"tuitune-l")
        await user.no_longer_sees("nord")
        await user.sees("tuitune-light")
        await user.press("enter")
        await user.until(lambda: not user.app.current_theme.dark)
    async with opened() as user:
        assert user.app.theme == "tuitune-light"
        assert user.app.screen.styles.background.brightness > 0.9


async def test_a_long_host_name_stays_on_a_narrow_screen(devices, monkeypatch):
    monkeypatch.setattr(socket, "gethostname", lambda: "gpu-node-017.cluster.example.org")
    async with opened() as user:
        for key in "1234567":
            await user.press(key)
            await user.sees("^ 1 .* 7 .*gpu-node-017.cluster.example.org")
