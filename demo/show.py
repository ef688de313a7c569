"""The demo: the story, played on the real OpenCode and the real engine in a throwaway home."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from foldline.demo import binary
from foldline.demo.catalog import Model, Prices
from foldline.demo.opencode import OpenCode
from foldline.demo.story import CHAPTERS, TITLE, Chapter, Story

MODEL = Model("demo/scripted", context=64_000, prices=Prices(write=3.75), api="anthropic")
PACE = 0.25  # seconds that the model takes over a step, for a person watching


class Show:
    def __init__(self, opencode: OpenCode, pace: float) -> None:
        self.opencode = opencode
        self.project = opencode.project = opencode.home.project("orders-api")
        self.session = opencode.session(title=TITLE)
        self.stopped = threading.Event()
        self._story, self._pace = Story(self.project), pace
        self.session.on(
            fold=lambda request: replace(self._story.fold(request), delay=4 * pace),
            squash=lambda request: replace(self._story.squash(request), delay=4 * pace),
        )

    def play(self, chapters: Sequence[Chapter] = CHAPTERS) -> None:
        for chapter in chapters:
            if self.stopped.is_set():
                return
            # Foldline squashes by itself only at the eighth block, which is a long wait.
            if len(self.session.asks("fold")) >= 2 and not self.squashed:
                self.session.cli("squash", "b0", "b1", check=False)
                self.session.wait()
            self.session.queue(*self._story.steps(chapter, self._pace)).prompt(chapter.prompt)

    @property
    def squashed(self) -> bool:
        return bool(self.session.asks("squash"))


@contextmanager
def staged(pace: float = PACE) -> Iterator[Show]:
    version = None if binary.major() == 2 else binary.VERSION  # the demo speaks only OpenCode 2's API
    with OpenCode.throwaway(version=version, models=[MODEL], keep_bodies=False) as opencode:
        show = Show(opencode, pace)
        try:
            yield show
        finally:
            show.stopped.set()
