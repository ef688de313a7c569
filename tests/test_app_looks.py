"""How the pane looks at each size. After a deliberate change, run pytest with --snapshot-update and read the diff."""

from dataclasses import replace
from datetime import datetime
from pathlib import Path

import pytest
from pane_driver import driving, in_a_loop
from rich.cells import cell_len

from foldline.app.pane.reader import Reader, Snapshot
from foldline.core.host.api import SessionInfo
from foldline.core.policy.figures import Figures, Parts, Pending, Stretch
from foldline.core.policy.marks import Guarded
from foldline.core.policy.model import Listing, describe
from foldline.core.policy.settings import LocalModels, Settings
from foldline.core.policy.size import Limits
from foldline.core.policy.tally import Tally
from foldline.core.policy.transcript import Block, Change
from foldline.core.views.series import Course
from foldline.core.views.view import ShownBlock, View

THEN = datetime(2025, 3, 14, 15, 9).timestamp()
SUMMARY = "## Goal\nParse `Vec<T>` and **nested** generics.\n\n## State\n- 41 tests pass\n- Next: error spans"
HOSTILE = "漢字🎉 [bold red]x[/] \x1b[2J\x1b]0;title\x07"


def block(index, topic, origin=Change.FOLD, summary=SUMMARY):
    made = Block(str(index), topic, summary, origin, THEN, 40 * index + 1, 40 * index + 40, 150_000)
    return ShownBlock(f"b{index}", made, 1_900)


VIEW = View(
    info=SessionInfo("ses_1", "Rewrite the parser", Path(), None, None, "", None, THEN, THEN, busy=True),
    model=describe(Listing("anthropic/claude-sonnet", 200_000, input_price=3), LocalModels()),
    settings=Settings(),
    figures=Figures(
        tokens=124_000,
        limits=Limits(200_000, 182_000, 170_000, 180_000),
        parts=Parts(12_000, 5_700, 48_300, 26_000, 32_000),
        pending=Pending(32_000, 0.0096, 0.21, 0.62),
        steps_to_fold=14,
        unfolded=Stretch(27, 98_000),
        tail=Stretch(3, 8_300),
    ),
    reported=True,
    blocks=(block(0, "Lexer and tokens", Change.SQUASH), block(1, "Pratt parser"), block(2, "Generic types")),
    step=150,
    tally=Tally(tokens=9_400_000, dollars=2.31),
    requested=THEN,
    asking=None,
    problems=(),
)
COURSE = Course(
    sizes=tuple(15_000 + step % 40 * 3_800 for step in range(150)),
    events={"fold": [40, 80, 120], "prune": [25, 105], "squash": [92], "miss": [60]},
    hit_rate=0.94,
    spent=7.8,
)


class Still(Reader):
    """Shows the same figures whatever the day."""

    def __init__(self, course=COURSE, **changes):
        super().__init__(Path.home())
        self.snapshot = Snapshot(replace(VIEW, **changes), course, connected=True)

    def read(self, wanted):
        return self.snapshot


@pytest.mark.parametrize("size", [(30, 10), (40, 24), (60, 40), (120, 36)], ids=lambda size: "{}x{}".format(*size))
@in_a_loop
async def test_the_dashboard(size, snapshot):
    async with driving(Still(), size) as user:
        await user.sees("62%", "? help" if size[0] > 40 else "f fold", "nested" if size[1] > 10 else "saved")
        await user.pilot.pause()
        assert "\n".join(user.lines) == snapshot


@in_a_loop
async def test_eight_topics_and_the_percentage_show_at_40_by_24():
    async with driving(Still(blocks=tuple(block(index, f"Topic {index}") for index in range(8))), (40, 24)) as user:
        await user.sees("62%", *(f"b{index} Topic {index}" for index in range(8)))


@in_a_loop
async def test_foreign_text_stays_text():
    still = Still(info=replace(VIEW.info, title=HOSTILE), blocks=(block(0, HOSTILE, summary=f"{HOSTILE} &#x202e;"),))
    async with driving(still) as user:
        await user.until(lambda: user.text.count("漢字🎉 [bold red]x[/] ␛[2J") == 4)  # title, row, panel and summary
        assert all(line.isprintable() and cell_len(line) <= 60 for line in user.lines)


@in_a_loop
async def test_estimates_losses_and_assumed_limits_are_shown_as_such():
    async with driving(Still(reported=False, tally=Tally(dollars=-0.42))) as user:
        await user.sees("~124k of 200k estimated", "saved -$0.42")
    async with driving(Still(model=describe(Listing("free/model"), LocalModels()))) as user:
        await user.sees("(assumed)", "saved 9.4M tokens")


@in_a_loop
async def test_the_cursor_goes_from_block_to_block_past_the_guards_rows():
    guard = Guarded(1, 50, THEN, freed=9_000, reason="pruned early")
    async with driving(Still(replace(COURSE, trims=(guard,)))) as user:
        await user.sees("▌◈ b0", "guard", "pruned early")
        for key, row in (("j", "b1"), ("G", "b2"), ("down", "b2"), ("k", "b1"), ("up", "b0"), ("G", "b2"), ("g", "b0")):
            await user.press(key)
            assert row in user.row("▌")


@in_a_loop
async def test_the_keys_work_again_after_a_squeeze_to_any_size():
    async with driving(Still()) as user:
        for size in ((30, 10), (8, 3), (1, 1), (200, 5), (20, 60), (60, 40)):
            await user.pilot.resize_terminal(*size)
        await user.sees("▌◈ b0")
        await user.press("j")
        await user.sees("▌◆ b1")


@in_a_loop
async def test_help_lists_the_keys_of_the_screen_beneath():
    async with driving(Still()) as user:
        await user.sees("62%")
        await user.press("question_mark")
        await user.sees("f Have the agent fold old history now", "G end Last", "Switch between light and dark")
        await user.press("escape", "c")
        await user.loses("Timeline")
        await user.sees("History 150 steps")
