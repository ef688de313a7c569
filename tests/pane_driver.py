"""Runs the pane without a terminal, and reads its screen as a user would."""

import asyncio
import os
import time
from contextlib import asynccontextmanager
from functools import wraps

from foldline.app.pane.app import Pane
from foldline.app.pane.reader import Reader


class Driver:
    def __init__(self, pilot):
        self.pilot, self.app = pilot, pilot.app

    @property
    def lines(self):
        return [strip.text.rstrip() for strip in self.app.screen._compositor.render_strips()]

    @property
    def text(self):
        """With what wraps in a dialog or a panel joined up again."""
        return " ".join(" ".join(self.lines).replace("│", " ").split())

    def row(self, words):
        return next(line for line in self.lines if words in line)

    async def until(self, condition):
        deadline = time.monotonic() + 30
        while not condition():
            assert time.monotonic() < deadline, "The screen stayed at:\n" + "\n".join(self.lines)
            await asyncio.sleep(0.03)

    async def sees(self, *phrases):
        await self.until(lambda: all(phrase in self.text for phrase in phrases))

    async def loses(self, phrase):
        await self.until(lambda: phrase not in self.text)

    async def press(self, *keys):
        await self.pilot.press(*keys)

    async def click(self, words):
        await self.sees(words)
        seen = None
        while seen != (seen := self.lines):  # a row may still move while the screen is being laid out
            await self.pilot.pause(0.15)
        line = self.row(words)
        await self.pilot.click(offset=(line.index(words), self.lines.index(line)))


@asynccontextmanager
async def driving(reader, size=(60, 40), locked=None):
    async with Pane(reader, locked).run_test(size=size, notifications=True) as pilot:
        driver = Driver(pilot)
        await driver.until(lambda: pilot.app.state)  # until then, keys have no session to act on
        yield driver


def pane_on(opencode, monkeypatch, **options):
    """In the home and the project of a running OpenCode."""
    for name in [name for name in os.environ if name.startswith("XDG_") and name != "XDG_STATE_HOME"]:
        monkeypatch.setenv(name, opencode.home.env.get(name, ""))
    return driving(Reader(opencode.project.path), **options)


def in_a_loop(test):
    @wraps(test)
    def run(*args, **kwargs):
        asyncio.run(test(*args, **kwargs))

    return run
