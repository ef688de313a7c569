"""The pane, on sessions of the real OpenCode."""

import asyncio
import sqlite3
import sys
import threading
import time
from contextlib import closing, nullcontext
from functools import partial

import pytest
import watchfiles
from helpers import folded, slash, topics
from pane_driver import driving, in_a_loop, pane_on

from foldline.app.pane.app import Pane
from foldline.app.pane.reader import Reader
from foldline.app.pane.screens.picker import matching
from foldline.core.policy.transcript import STUB
from foldline.core.policy.wording import dollars, tokens
from foldline.demo.reply import Gate, Reply
from foldline.demo.script import compress
from foldline.widgets.sessions import SessionRow
from tests.harness.history import History
from tests.harness.script import ignore


@pytest.fixture
def pane(opencode, monkeypatch):
    return partial(pane_on, opencode, monkeypatch)


@in_a_loop
async def test_the_gauge_follows_the_session_and_agrees_with_status(opencode, pane):
    async with pane() as user:
        await user.sees("No session here yet", "Start OpenCode")
        session, gate = opencode.session(title="Parser work").work(3), Gate()
        await user.sees("Parser work", "○ idle", "✓ bridge", "History 4 steps")

        session.queue(*opencode.project.steps(12), Reply("Done.", before=gate)).prompt("More.", wait=False)
        with gate:
            await user.sees("● working", "History 16 steps")
        status = session.wait().status()
        await user.sees("○ idle", f"{tokens(status['context_tokens'])} of 200k reported", "% hits", "expires in")
        await user.sees(
            f"fold at {tokens(status['fold_at_tokens'])}", f"~{tokens(status['pending_prune_tokens'])} pend"
        )


@in_a_loop
async def test_it_follows_a_store_whose_writes_send_no_file_events(opencode, pane, monkeypatch):
    watch = watchfiles.watch
    silent = opencode.home.project().path
    monkeypatch.setattr(watchfiles, "watch", lambda *folders, **options: watch(silent, **options))
    session = opencode.session(title="Parser work").work(1)
    async with pane() as user:
        await user.sees("History 2 steps")
        await user.pilot.pause(1.5)  # until the reads that follow its start are over
        session.work(3)
        await user.sees("History 6 steps")


@in_a_loop
async def test_a_local_model_shows_the_handoffs_threshold_everywhere(opencode, pane):
    opencode.configure({"localModels": {"models": ["local/*"]}})
    session = opencode.session("local/32k").work(1)
    said = [session.cli("status").stdout, session.cli("auto").stdout, slash(session, "context"), slash(session, "auto")]

    assert all("at 68% of the window" in text for text in said)
    assert session.status()["ratio"] == 0.68
    async with pane() as user:
        await user.sees("68% or 432k")
        await user.press("p")
        await user.sees("Policy for this session", "Ratio 68%")
        assert "90% or" not in user.text


@in_a_loop
async def test_it_follows_the_active_session_until_it_is_locked(opencode, pane):
    first = opencode.session(title="First task").work(1)
    async with pane() as user:
        await user.sees("First task", "following")
        second = opencode.session(title="Second task").work(1)
        await user.sees("Second task")

        await user.press("l")
        await user.sees("locked")
        second.work(1)
        first.work(1)
        await user.sees("Second task", "History 4 steps")
        await user.press("l")
        await user.sees("First task", "following")


@in_a_loop
async def test_the_picker_finds_other_projects_and_counts_a_fork_once(opencode, pane):
    other = opencode.session(title="Zebra quokka migration", project=opencode.home.project()).work(4)
    other.delegate(other.project.steps(2))
    fork = opencode.session(title="Xylophone tuning").work(5).fork().work(1)
    async with pane() as user:
        await user.sees("History 8 steps", f"spent {dollars(fork.bill)}")
        await user.press("o", *"xylophone")
        await user.sees("fork +2 steps", "6 steps", "2 sessions")
        await user.press("ctrl+u", *"zbrquok")
        await user.sees("1 session")
        await user.press("ctrl+u")
        await user.sees("└ ○ Read files", "subagent")
        await user.press(*"zebra quokka", "enter")
        await user.sees("Zebra quokka migration", "locked", "Timeline")


def test_the_picker_ranks_whole_words_first_and_stays_quick_on_repeated_letters():
    titles = ["Print a rate sheet error", "Fix the parser", "Lexer", *["e " * 20] * 500]
    rows = [SessionRow(f"ses_{index}", title, "", 0, False, 0, False, False) for index, title in enumerate(titles)]

    assert [row.title for row in matching(rows, "PARSER")[0]] == ["Fix the parser", "Print a rate sheet error"]
    began = time.process_time()
    assert len(matching(rows, "eeee")[0]) == 501
    assert time.process_time() - began < 0.5


@in_a_loop
async def test_a_session_from_before_foldline_displays(opencode, pane):
    opencode.import_history(History(120))
    async with pane() as user:
        await user.sees(
            "120 imported steps", "History 120 steps", "unfolded 117 steps", "tail 3 steps", "No blocks yet"
        )


@in_a_loop
async def test_a_command_shows_as_running_then_done(opencode, pane):
    session, gate = opencode.session().work(6), Gate()
    session.on(fold=lambda _: Reply(calls=compress("lexer").calls, before=gate))
    async with pane() as user:
        await user.sees("unfolded 4 steps")
        await user.press("f")
        await user.sees("Fold steps 1–4")
        await user.press(*"keep it short", "enter")
        await user.sees("fold running", "◆ folding")
        with gate:
            assert "keep it short" in session.asks("fold")[0].last_text
        await user.sees("fold done", "b0 lexer", "Summary of «lexer»", "◆ fold")


@in_a_loop
async def test_a_refusal_gives_its_reason_and_sends_nothing(opencode, pane):
    session = opencode.session().work(1)
    async with pane() as user:
        await user.sees("tail 2 steps")
        for key, reason in (("f", "Nothing to fold yet"), ("s", "two or more blocks"), ("x", "Nothing to prune")):
            await user.press(key)
            await user.sees(reason)
            await user.press("enter")
            await user.loses(reason)
    assert not session.asks()


@in_a_loop
async def test_a_squash_is_refused_if_its_blocks_changed_under_the_dialog(opencode, pane):
    session = folded(opencode, "lexer", "parser", "checker")
    async with pane() as user:
        await user.sees("b2 checker")
        await user.press("G", "v", "k")
        await user.sees("b1–b2")
        assert user.row("b2 checker").startswith("│┆")
        await user.press("s")
        await user.sees("Merge b1 to b2", "They cover steps")
        session.squash("b0", "b1", "front end")
        await user.press("enter")
        await user.sees("squash failed", "The blocks have changed")
    assert topics(session) == ["front end", "checker"]


@in_a_loop
async def test_prune_restore_and_pin_say_their_cost_and_reach_the_model(opencode, pane):
    session = opencode.session().work(13)
    async with pane() as user:
        await user.sees("pending")
        await user.press("x")
        await user.sees("Prune outputs up to step 4", "Frees", "cached tokens, about $")
        await user.press("enter")
        await user.sees("prune done", "▾ prune")
        assert session.next_request().outputs[:4] == [STUB] * 4

        await user.press("i")
        await user.sees("What the model sees", "pruned")
        await user.press("j", "j", "enter")
        await user.sees("MARK00001")
        await user.press("r")
        await user.sees("Restore s1.1", "Adds")
        await user.press("enter")
        await user.sees("restore done")
        await user.press("escape", "j", "j", "p")
        await user.sees("Pin s2.1")
        await user.press("enter")
        await user.sees("restored", "pinned")
        assert session.next_request().markers[:3] == ["MARK00001", "MARK00002", "MARK00005"]

        await user.press("p")
        await user.sees("Unpin s2.1")
        await user.press("enter")
        await user.sees("unpin done")
    assert "MARK00002" not in session.next_request().markers


@in_a_loop
async def test_the_inspector_lists_the_largest_first(opencode, pane):
    opencode.session().work(2).work(1, output_chars=20_000).work(1)
    async with pane() as user:
        await user.sees("Timeline")
        await user.press("i")
        await user.sees("in order")
        await user.press("s")
        await user.sees("largest first")
        assert "module_00003" in user.lines[1]


@in_a_loop
async def test_search_finds_a_folded_output_and_opens_it(opencode, pane):
    folded(opencode, "lexer")
    async with pane() as user:
        await user.sees("b0 lexer")
        await user.press("slash", *"MARK00002")
        await user.sees("s2.1", "folded", "1 found")
        await user.press("enter", "enter")
        await user.sees("s2.1 · step 2 · read", "MARK00002")


@in_a_loop
async def test_an_open_block_loads_its_steps_as_they_are_needed(opencode, pane):
    opencode.import_history(History(100)).fold("survey")
    async with pane() as user:
        await user.sees("b0 survey")
        await user.press("y")
        assert user.app.clipboard.startswith("Summary of «survey»")
        await user.press("enter")
        await user.sees("Summary of «survey»", "Original steps 1–97", "module_00001")
        await user.press("tab", "G")
        await user.sees("s40.1")
        await user.until(lambda: len(user.app.screen.items.rows) > 100)
        await user.press("G")
        await user.sees("s80.1")


@in_a_loop
async def test_edit_unsquash_and_unfold(opencode, pane, monkeypatch, tmp_path):
    editor = tmp_path / "editor.py"
    editor.write_text("import sys; open(sys.argv[1], 'a').write(' Never push.')")
    monkeypatch.setenv("VISUAL", f'"{sys.executable}" "{editor}"')
    monkeypatch.setattr(Pane, "suspend", lambda _: nullcontext())  # there is no terminal to hand over
    session = folded(opencode, "lexer", "parser").squash("b0", "b1", "front end")
    async with pane() as user:
        await user.sees("b0 front end")
        for keys, said, outcome in (
            ("u", "Bring back the 2 blocks", "b1 parser"),
            ("GU", "Replace b1 with its steps", "Timeline 1 block"),
            ("e", "Replace the summary of b0", "Never push."),
        ):
            await user.press(*keys)
            await user.sees(said, "tokens and")
            await user.press("enter")
            await user.sees(outcome, "done")
            session.wait()
    request = session.next_request()
    assert request.block_topics == ["lexer"]
    assert "Never push." in request.text
    assert "MARK00003" in request.markers


@in_a_loop
async def test_the_policy_dialog_previews_replays_and_applies(opencode, pane):
    session = opencode.session().work(12)
    async with pane() as user:
        await user.sees("auto on")
        await user.press("p", *"lots")
        await user.sees("The threshold is 'lots'")
        await user.press("enter", "ctrl+u", *"50k")
        await user.sees("Policy for this session", "fold at 50k", "native", "▸ exact", "An estimate")
        await user.press("down", "down", "down", "space")
        await user.sees("▸ lean")
        await user.press("enter")
        await user.sees("auto done", "90% or 50k · lean")
        assert session.status()["fold_at_tokens"] <= 50_000

        await user.press("p", "ctrl+r")
        await user.sees("90% or 432k · exact")


@in_a_loop
async def test_the_timeline_says_what_the_guard_did_and_why(opencode, pane):
    opencode.session("mock/32k").on(fold=ignore).work(1, output_chars=45_000, parallel=6)
    async with pane() as user:
        await user.sees("guard clipped 6", "did not leave room", "! guard")
        await user.press("c")
        await user.sees("Guard after step 1 freed", "in a window of 32,000")


@in_a_loop
async def test_the_mouse_and_the_palette_reach_the_same_actions(opencode, pane):
    session = folded(opencode, "lexer", "parser")
    async with pane() as user:
        await user.sees("History 12 steps")
        await user.click("b1 parser")
        await user.sees("Summary of «parser»")
        await user.click("b1 parser")
        await user.sees("Original steps")
        await user.click("esc back")
        await user.sees("Timeline")
        await user.press("ctrl+p", *"auto")
        await user.sees("Switch automatic folds on or off")
        await user.loses("Copy the block")
        await user.press("enter")
        await user.sees("auto off", "auto done")
    assert session.status()["auto"] is False


@in_a_loop
async def test_it_waits_for_opencode_keeps_its_view_while_locked_and_catches_up(fresh_opencode, monkeypatch):
    opencode = fresh_opencode(start=False)
    async with pane_on(opencode, monkeypatch) as user:
        await user.sees("No OpenCode data yet", "Start OpenCode")
        opencode.start()
        opencode.session(title="Before the lock").work(6)
        await user.sees("Before the lock", "✓ bridge", "History 7 steps")

        opencode.stop()
        await user.sees("✗ no bridge", "foldline install")
        await user.press("f", "enter")
        await user.sees("fold failed", "No running OpenCode")
        await user.press("a")
        await user.sees("auto queued", "auto off")

        with closing(sqlite3.connect(opencode.home.database, isolation_level=None, check_same_thread=False)) as store:

            def lock():
                user.app.feed.reader.close()  # in WAL mode, a store cannot be locked while a reader has it open
                store.execute("PRAGMA locking_mode = EXCLUSIVE")
                store.execute(f"UPDATE {'session_v2' if opencode.major == 2 else 'session'} SET title = 'After'")

            await user.app.feed.call(lock)
            await user.sees("store is locked", "Before the lock", "History 7 steps")
        await user.sees("After")
        await user.loses("store is locked")


@in_a_loop
async def test_the_readers_calls_run_one_at_a_time_and_in_order_even_when_cancelled(tmp_path):
    ran, release = [], threading.Event()

    def slow():
        ran.append("slow began")
        release.wait(30)
        ran.append("slow ended")

    async with driving(Reader(tmp_path)) as user:
        call = user.app.feed.call
        running = asyncio.create_task(call(slow))
        await user.until(lambda: ran)
        dropped, *kept = (asyncio.create_task(call(ran.append, name)) for name in ("dropped", "first", "second"))
        for task in (running, dropped):
            task.cancel()
            await user.pilot.pause(0.1)
        release.set()
        await asyncio.gather(*kept)

    assert ran == ["slow began", "slow ended", "first", "second"]
    assert running.cancelled() and dropped.cancelled()


@in_a_loop
async def test_the_theme_is_remembered(tmp_path):
    async with driving(Reader(tmp_path)) as user:
        await user.press("t")
        await user.until(lambda: not user.app.current_theme.dark)
    async with driving(Reader(tmp_path)) as user:
        assert user.app.theme == "foldline-light"
