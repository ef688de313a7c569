"""Plays the demo, and saves a picture of each screen beside this file."""

import asyncio
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from svg import picture

from foldline.app.pane import themes
from foldline.app.pane.app import Pane
from foldline.app.pane.reader import Reader
from foldline.demo.reply import Gate, Reply
from foldline.demo.show import Show, staged
from foldline.demo.story import CHAPTERS

SPLIT, WIDE = (60, 40), (120, 36)


@dataclass(frozen=True)
class Scene:
    name: str
    size: tuple[int, int]
    keys: Sequence[str] = ()
    theme: str = themes.DARK.name


SCENES = (
    Scene("wide", WIDE),
    Scene("pane", SPLIT, "j"),
    Scene("light", SPLIT, "vj", themes.LIGHT.name),
    Scene("narrow", (40, 24)),
    Scene("gauge", (30, 10)),
    Scene("squash", SPLIT, "vjs"),
    Scene("block", SPLIT, ["enter"]),
    Scene("inspector", SPLIT, "i"),
    Scene("search", SPLIT, ["slash", *"cancel_refund", "enter"]),
    Scene("sessions", (60, 20), "o"),
    Scene("policy", SPLIT, ["p", *"40k"]),
    Scene("history", SPLIT, "c"),
    Scene("help", SPLIT, ["question_mark"]),
)


async def shoot(scene: Scene, project: Path, folder: Path) -> None:
    pane = Pane(Reader(project))
    pane.theme = scene.theme
    async with pane.run_test(size=scene.size) as pilot:
        while not (pane.snapshot and pane.snapshot.course):
            await pilot.pause(0.05)
        await pilot.press(*scene.keys)
        await pilot.pause(1.5)
        drawn = picture(pane.screen._compositor.render_strips(), pane.theme_variables["background"].lower())
        (folder / f"{scene.name}.svg").write_text(drawn, "utf-8")


def set_the_stage(show: Show) -> Gate:
    """Leaves the agent in the middle of a step, beside a few other sessions."""
    opencode = show.opencode
    site = opencode.session(title="Migrate the docs to Astro", project=opencode.home.project("website")).work(14, 9_000)
    site.delegate(site.project.steps(5, 6_000))
    opencode.session(title="Why is the nightly export slow?", project=opencode.home.project("reports")).work(6, 8_000)
    show.play(CHAPTERS[:5])
    for chapter in CHAPTERS[5:-1]:
        if show.session.status()["pending_prune_tokens"] < 5_000:
            show.play([chapter])
    gate = Gate()
    show.session.queue(Reply("Done.", before=gate)).prompt(CHAPTERS[-1].prompt, wait=False)
    return gate


def main() -> None:
    with staged(pace=0) as show, set_the_stage(show):
        os.environ.pop("NO_COLOR", None)
        os.environ.update(show.opencode.home.env)
        for scene in SCENES:
            asyncio.run(shoot(scene, show.project.path, Path(__file__).parent))
            print(f"screenshots/{scene.name}.svg")


if __name__ == "__main__":
    main()
