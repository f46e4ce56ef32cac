"""A user at the app's keyboard, who sees only the screen."""

import asyncio
import contextlib
import re
import time

from tuitune.cli.app import model_for
from tuitune.cli.arguments import parse
from tuitune.ui.app import TuituneApp

PATIENCE = 120


class User:
    def __init__(self, pilot):
        self.pilot, self.app = pilot, pilot.app

    @property
    def screen(self):
        return "\n".join(strip.text for strip in self.app.screen._compositor.render_strips())

    async def press(self, *keys):
        await self.pilot.press(*keys)

    async def click(self, words, times=1):
        """On the first place where the screen has these words."""
        await self.sees(re.escape(words))
        y, line = next((y, line) for y, line in enumerate(self.screen.splitlines()) if words in line)
        await self.pilot.click(offset=(line.index(words), y), times=times)

    async def has_devices(self):
        await self.until(lambda: all(machine.inventory for machine in self.app.model.machines))

    async def type(self, text):
        """Into a prompt, in place of what it holds."""
        await self.until(lambda: self.app.screen.query("Input:focus"))
        self.app.screen.query_one("Input").value = text
        await self.press("enter")

    async def until(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not condition():
            assert time.monotonic() < deadline, f"gave up waiting, at:\n{self.screen}"
            await asyncio.sleep(0.02)

    async def sees(self, *patterns):
        """Waits until all these regular expressions match the screen."""
        await self.until(lambda: all(re.search(pattern, self.screen) for pattern in patterns))

    async def no_longer_sees(self, pattern):
        await self.until(lambda: not re.search(pattern, self.screen))


@contextlib.asynccontextmanager
async def opened(words="", *more, size=(80, 24), unicode=True):
    with model_for(parse([*words.split(), *map(str, more)])) as model:
        async with TuituneApp(model, unicode).run_test(size=size, notifications=True) as pilot:
            yield User(pilot)
