"""The clock steps. A test moves it for the command line, or moves the times that were written down before the step."""

import json
import sqlite3
import sys
from contextlib import closing

import pytest
from helpers import topics

HOUR = 3_600
# Linux moves the time of its boot with the clock, and so the start of every process.
STEPPED = """
import sys, time, psutil
step, now, boot = float(sys.argv.pop(1)), time.time, psutil._psplatform.boot_time
time.time, time.time_ns = lambda: now() + step, lambda: int((now() + step) * 1e9)
psutil._psplatform.boot_time = lambda: boot() + step
from foldline.app.cli import main
sys.exit(main())
"""


@pytest.fixture
def step_clock(opencode, monkeypatch):
    return lambda step: monkeypatch.setattr(opencode.home, "command", (sys.executable, "-c", STEPPED, str(step)))


@pytest.mark.parametrize("step", [3, -5 * HOUR, 5 * HOUR])
def test_a_running_engine_is_still_found(opencode, step_clock, step):
    session = opencode.session().work(4)
    step_clock(step)

    assert "bridge connected" in session.cli("status").stdout
    assert topics(session.fold("parser")) == ["parser"]


def test_waiting_commands_keep_their_order(fresh_opencode):
    opencode = fresh_opencode()
    session = opencode.session().work(1)
    opencode.stop()
    for step, threshold in ((HOUR, "100k"), (-HOUR, "150k")):
        opencode.home.command = (sys.executable, "-c", STEPPED, str(step))
        session.cli("auto", "threshold", threshold)
    opencode.start()

    assert session.work(1).status()["threshold"] == 150_000


@pytest.mark.parametrize("step", [HOUR, -HOUR])
def test_a_fork_inherits_what_came_before_it_and_nothing_later(opencode, step):
    session = opencode.session().work(2).command("compress", "auto threshold 150k")
    fork = session.fork()
    session.command("compress", "auto off")
    journal = opencode.home.store_dir / "sessions" / f"{session.id}.jsonl"
    marks = [json.loads(line) for line in journal.read_text().splitlines()]
    journal.write_text("".join(json.dumps({**mark, "time": mark["time"] + step}) + "\n" for mark in marks))

    status = fork.status()
    assert (status["threshold"], status["auto"]) == (150_000, True)


def test_a_fork_keeps_its_pins_though_its_rows_seem_newer_than_itself(opencode):
    session = opencode.session().work(2)
    session.cli("pin", "s1.1")
    with closing(sqlite3.connect(opencode.home.database)) as store, store:
        later = "UPDATE session_message SET time_created = time_created + 3600000 WHERE session_id = ?"
        store.execute(later, (session.id,))

    assert "pinned" in session.fork().cli("context").stdout
