import json
import sqlite3
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import psutil
import pytest
from helpers import folded, told, topics

from foldline.core.policy.transcript import STUB
from foldline.demo.reply import Gate, Reply
from foldline.demo.script import compress
from foldline.demo.server import until


def state_file(opencode, session, suffix):
    return opencode.home.store_dir / "sessions" / f"{session.id}.{suffix}"


def test_a_long_task_finishes_though_the_engine_is_killed_every_second_and_a_half(fresh_opencode):
    opencode, over, killed = fresh_opencode(), threading.Event(), set()

    def kill():
        while not over.wait(1.5):
            for engine in opencode.engines():
                with suppress(psutil.NoSuchProcess):
                    engine.kill()
                    killed.add(engine.pid)

    session = opencode.session("mock/60k")
    session.queue(*(Reply(step.text, step.calls, delay=0.02) for step in opencode.project.steps(120, 5600, 2400)))
    with ThreadPoolExecutor() as pool:
        pool.submit(kill)
        try:
            session.prompt("Build it.")
        finally:
            over.set()

    assert len(killed) >= 2
    assert session.outcomes == ["succeeded"]
    assert not session.refused
    assert not session.script.queue
    assert session.requests[-1].block_topics
    assert not session.native_summaries


def test_a_hung_engine_is_replaced_and_the_turn_goes_on(opencode):
    session = folded(opencode, "parser").work(32, output_chars=8000)
    [engine] = opencode.engines()
    engine.suspend()

    assert session.next_request().extends(session.requests[-2])
    assert engine not in opencode.engines()


def test_without_an_engine_blocks_are_sent_and_opencode_compacts_near_the_limit(fresh_opencode):
    opencode = fresh_opencode()
    session = folded(opencode, "parser", model="mock/32k")
    bridge = opencode.home.bridge_file
    opencode.stop()
    bridge.write_text(bridge.read_text().replace(json.dumps(sys.executable), json.dumps(str(bridge.parent / "gone"))))
    opencode.start()

    request = session.next_request()
    assert request.block_topics == ["parser"]
    assert request.markers == opencode.project.markers[-2:]
    session.work(30, output_chars=4000)
    assert session.native_summaries[0].block_topics == ["parser"]
    assert not session.refused
    assert not session.script.queue
    assert told(session, "engine cannot start") == 1


KILLER = """
import { existsSync, readFileSync, rmSync } from "node:fs"
const stop = (stage) => {
  if (!existsSync(FLAG) || readFileSync(FLAG, "utf8") !== stage) return
  rmSync(FLAG)
  process.kill(process.pid, "SIGKILL")
}
const server = async () => ({
  "tool.execute.before": async ({ tool }) => void (tool === "compress" && stop("called")),
  "chat.message": async (_, { message }) => void stop({ f0: "accepted", f1: "committing" }[message.id.slice(-2)]),
  "experimental.chat.messages.transform": async (_, all) => /<fold/.test(JSON.stringify(all)) && stop("asked"),
})
export default { id: "killer", server, async setup(ctx) {
  if (!ctx.session) return
  await ctx.tool.hook("execute.before", (event) => void (event.tool === "compress" && stop("called")))
  await ctx.tool.hook("execute.after", (event) => void (event.tool === "compress" && stop("accepted")))
  await ctx.session.hook("compaction", () => stop("committing"))
  await ctx.session.hook("context", (event) => void (JSON.stringify(event.messages).includes("<fold") && stop("asked")))
} }
"""


def test_a_fold_happens_whole_or_not_at_all_wherever_opencode_is_killed(fresh_opencode):
    opencode = fresh_opencode(start=False)
    flag = opencode.home.root / "stage"
    (opencode.home.bridge_file.parent / "killer.js").write_text(f"const FLAG = {json.dumps(str(flag))}\n{KILLER}")
    opencode.start()
    for stage in ("asked", "called", "accepted", "committing"):
        session = opencode.session().work(8, prompt="Fix the lexer.")
        markers = opencode.project.markers[-8:]
        flag.write_text(stage)
        session.cli("fold", check=False)
        assert not flag.exists()
        opencode.restart()

        request = session.wait().next_request()
        assert not request.ask
        assert (len(request.block_topics), request.markers) in ((0, markers), (1, markers[-2:])), stage
        assert "Fix the lexer." in request.text
        assert len(topics(session)) == len(request.block_topics)
        assert not session.refused
        assert not session.native_summaries


def test_commands_from_two_panes_and_a_slash_command_run_once_or_are_refused(opencode):
    gate, session = Gate(), opencode.session().work(8)
    session.on(fold=lambda _: Reply(calls=compress("once").calls, before=gate))
    with ThreadPoolExecutor() as pool:
        panes = [pool.submit(session.cli, "fold", check=False) for _ in range(2)]
        with gate:
            session.command("compress", "manage", wait=False)
            until(lambda: any(pane.done() for pane in panes))

    assert sorted(pane.result().returncode for pane in panes) == [0, 1]
    assert any("already under way" in pane.result().stderr for pane in panes)
    assert told(session.wait(), "already under way") >= 1
    assert len(session.asks()) == 1
    assert topics(session) == ["once"]


def test_a_command_about_blocks_that_have_changed_is_refused(opencode):
    session = folded(opencode, "a", "b", "c")
    ids = [block["id"] for block in session.messages("compaction")[-1]["metadata"]["foldline"]["blocks"]]
    session.squash("b0", "b1", "ab")
    submit = (
        "import sys, pathlib; from foldline.core.state import commands as c;"
        "print(c.wait(c.submit(c.Command(sys.argv[1], 'squash', blocks=tuple(sys.argv[2:]))), pathlib.Path()).message)"
    )
    env = {**opencode.home.env, "FOLDLINE_OPENCODE_MAJOR": str(opencode.major)}
    said = subprocess.check_output([sys.executable, "-c", submit, session.id, *ids[1:]], env=env, text=True)

    assert "blocks have changed" in said
    assert topics(session) == ["ab", "c"]


def test_a_state_directory_that_cannot_be_written_stops_nothing(fresh_opencode):
    opencode = fresh_opencode(start=False)
    opencode.home.compress_dir.mkdir(parents=True)
    opencode.home.state_dir.write_text("A file in the way fails every write, even for root.")
    opencode.start()
    session = folded(opencode, "parser").work(40, output_chars=8000)

    assert session.requests[-1].block_topics == ["parser"]
    assert STUB in session.requests[-1].outputs
    assert len(session.rewrites) < 6
    assert told(session, "cannot write") == 1


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_a_full_disk_stops_nothing(opencode):
    session = folded(opencode, "parser")
    journal = state_file(opencode, session, "jsonl")
    journal.unlink()
    journal.symlink_to("/dev/full")

    assert STUB in session.work(40, output_chars=8000).requests[-1].outputs
    assert told(session, "No space left") == 1


@pytest.mark.parametrize("suffix", ["json", "jsonl"])
@pytest.mark.parametrize("damage", ["truncated", "newer"])
def test_a_damaged_state_file_is_kept_and_reported_once_and_no_block_is_lost(opencode, suffix, damage):
    session = folded(opencode, "parser").work(1)
    fork = session.fork()  # which the engine has not opened yet
    path = state_file(opencode, fork, suffix)
    good = state_file(opencode, session, suffix).read_bytes()
    bad = good[:-30] if damage == "truncated" else good.replace(b'"format":1', b'"format":99')
    path.write_bytes(bad)

    assert fork.next_request().block_topics == ["parser"]
    fork.work(4).command("compress", "manage").next_request()
    assert len(topics(fork)) == 2
    assert told(fork, path.name) == 1
    assert any(kept.read_bytes().startswith(bad) for kept in path.parent.glob(f"{fork.id}.*"))


def test_a_bridge_of_another_version_is_replaced(fresh_opencode):
    opencode = fresh_opencode()
    session = folded(opencode, "parser")
    bridge = opencode.home.bridge_file
    current = bridge.read_text()
    opencode.stop()
    bridge.write_text(current.replace('"build": "', '"build": "old', 1))
    opencode.start()

    assert session.next_request().block_topics == ["parser"]
    until(lambda: bridge.read_text() == current)
    if opencode.major == 1:
        opencode.restart()  # it never reloads a plugin
        session.next_request()
    until(lambda: session.cli("auto", "off").stdout.startswith("Auto fold is off"))
    assert session.work(4).fold("lexer").next_request().block_topics == ["parser", "lexer"]
    assert len(opencode.engines()) == 1


def test_reading_never_waits_for_a_writer(opencode):
    session = folded(opencode, "parser")
    with closing(sqlite3.connect(opencode.home.database, isolation_level=None)) as store:
        store.execute("BEGIN EXCLUSIVE")
        assert topics(session) == ["parser"]


def test_state_is_private_and_goes_with_its_session(opencode):
    session = folded(opencode, "parser")
    files = list(opencode.home.state_dir.rglob(f"{session.id}*"))
    assert len(files) == 2
    assert not any(path.stat().st_mode & 0o077 for path in (opencode.home.state_dir, *files))

    session.delete()
    until(lambda: not any(path.exists() for path in files))


def test_the_engine_goes_when_opencode_does(fresh_opencode):
    opencode = fresh_opencode()
    opencode.session().work(1)
    [engine] = opencode.engines()
    opencode.process.kill()

    until(lambda: not engine.is_running() or engine.status() == psutil.STATUS_ZOMBIE)
