"""Several stores in one home: `OPENCODE_DB`, and release channels."""

import os
import shutil
import sqlite3
import time
from contextlib import closing, contextmanager

import pytest
from helpers import told, topics
from pane_driver import in_a_loop, pane_on

from foldline.app.pane.reader import Reader
from foldline.demo.server import until

CHANNEL = "opencode-feat-x.db"


@contextmanager
def on_store(opencode, name):
    """For the OpenCode that starts, and the commands that run, meanwhile."""
    opencode.home.env["OPENCODE_DB"] = name
    try:
        yield
    finally:
        del opencode.home.env["OPENCODE_DB"]


def pinned_session(opencode):
    """With a pin, a policy, and a command that waits because OpenCode has stopped."""
    opencode.start()
    session = opencode.session().work(2).command("compress", "auto threshold 150k")
    session.cli("pin", "s1.1")
    opencode.stop()
    assert "Queued" in session.cli("auto", "profile", "lean").stdout
    return session


def assert_whole(session):
    status = session.status()
    assert (status["threshold"], status["profile"]) == (150_000, "lean")
    assert "pinned" in session.cli("context").stdout


def run_until_it_has_cleaned_up(opencode, folder):
    (folder / "logs").mkdir(parents=True, exist_ok=True)
    (old_log := folder / "logs" / "2020-01-01.log").touch()
    for path in opencode.home.state_dir.rglob("*"):
        os.utime(path, (time.time() - (20 if path == old_log else 2) * 86_400,) * 2)
    opencode.start()
    opencode.session().work(1)
    until(lambda: not old_log.exists(), "the clean-up")
    opencode.stop()


def as_the_first_release_left_it(state):
    """It kept every store's files in one folder."""
    [folder] = state.glob("stores/*")
    shutil.copytree(folder, state, dirs_exist_ok=True)
    shutil.rmtree(state / "stores")
    (state / "mixed.json").unlink(missing_ok=True)


def test_no_engine_touches_what_belongs_to_another_store(fresh_opencode):
    opencode = fresh_opencode(start=False)
    home = opencode.home
    usual = pinned_session(opencode)
    with on_store(opencode, "other.db"):
        other = pinned_session(opencode)
        [folder] = home.state_dir.glob("stores/*" if opencode.major == 2 else "stores/*/opencode1")
    with on_store(opencode, str(home.data_dir / "storage" / ".." / "other.db")):
        run_until_it_has_cleaned_up(opencode, folder)
        assert_whole(other)
    assert_whole(usual)
    assert len(list(home.store_dir.glob("commands/queued/*"))) == 1
    with on_store(opencode, str(home.database)):
        assert_whole(usual)


@pytest.mark.only_on(2, reason="the first release did not run on 1.x")
def test_what_the_first_release_kept_for_another_store_is_found_whole(fresh_opencode):
    opencode = fresh_opencode(start=False)
    state, store = opencode.home.state_dir, str(opencode.home.root / "elsewhere.db")
    with on_store(opencode, store):
        session = pinned_session(opencode)
    as_the_first_release_left_it(state)
    run_until_it_has_cleaned_up(opencode, state)

    with on_store(opencode, store):
        opencode.start()
        session.work(1)
        assert not list(state.glob(f"sessions/{session.id}*"))
        assert_whole(session)


@pytest.mark.only_on(2, reason="the first release did not run on 1.x")
def test_a_copied_store_keeps_the_state_that_it_shared_and_then_goes_its_own_way(fresh_opencode):
    opencode = fresh_opencode(start=False)
    home = opencode.home
    session = pinned_session(opencode)
    (home.state_dir / "mixed.json").unlink()
    for path in home.data_dir.glob("opencode.db*"):
        shutil.copy(path, path.with_name(path.name.replace("opencode", "copy")))

    with on_store(opencode, "copy.db"):
        assert "pinned" in session.cli("context").stdout
        session.cli("auto", "threshold", "100k")
        assert session.status()["threshold"] == 100_000
    assert_whole(session)


def test_a_store_in_memory_fails_no_turn_and_says_why_it_is_unmanaged(fresh_opencode):
    opencode = fresh_opencode(env={"OPENCODE_DB": ":memory:"})
    session = opencode.session().work(2)

    assert session.outcomes == ["succeeded"]
    assert told(session, "OPENCODE_DB is :memory:") == 1
    assert "OPENCODE_DB is :memory:" in session.cli("status", check=False).stderr


@in_a_loop
async def test_a_channels_store_is_found_unless_that_is_ambiguous(fresh_opencode, monkeypatch):
    opencode = fresh_opencode(start=False)

    def status():
        done = opencode.home.cli("status", cwd=opencode.project.path, check=False)
        return done.stdout + done.stderr

    async with pane_on(opencode, monkeypatch) as user:
        await user.sees("No OpenCode data yet")
        # The pinned OpenCode is of the main channel. It opens the other's store, and its bridge has only the channel.
        source = opencode.home.bridge_file.read_text("utf-8").replace("ctx.app.channel", '"feat/x"')
        opencode.home.bridge_file.write_text(f"delete process.env.OPENCODE_DB\n{source}", "utf-8")
        with on_store(opencode, CHANNEL):
            opencode.start()
        nightly = opencode.session(title="Nightly work").work(4)
        await user.sees("Nightly work", "✓ bridge")
        assert topics(nightly.fold("parser")) == ["parser"]
        opencode.stop()
        assert "Nightly work" in status()

        opencode.home.add_bridge()
        opencode.start()
        opencode.session(title="Stable work").work(1)
        await user.sees("Stable work", "✓ bridge")
        assert "Stable work" in status()
        opencode.stop()
        await user.sees("Stable work", "No bridge")

    assert f"could be opencode.db or {CHANNEL}. Name one, as in OPENCODE_DB={CHANNEL}." in status()
    assert topics(nightly) == ["parser"]


@in_a_loop
async def test_a_channels_store_from_opencode_1_is_passed_over_and_lets_the_pane_rest(fresh_opencode, monkeypatch):
    opencode, reads, read = fresh_opencode(), [], Reader.read
    opencode.session(title="Stable work").work(1)
    with closing(sqlite3.connect(opencode.home.data_dir / CHANNEL)) as store:
        store.executescript("PRAGMA journal_mode = wal; CREATE TABLE session (id)")
    monkeypatch.setattr(Reader, "read", lambda *args: reads.append(time.monotonic()) or read(*args))

    async with pane_on(opencode, monkeypatch) as user:
        await user.sees("Stable work")
        await user.until(lambda: time.monotonic() - reads[-1] > 0.6)


@pytest.mark.parametrize("variable", ["OPENCODE_DISABLE_PROJECT_CONFIG", "OPENCODE_CONFIG_PROJECT_DISABLE"])
def test_a_projects_settings_stay_unread_where_opencode_is_told_so(fresh_opencode, variable):
    opencode = fresh_opencode(env={variable: "1"})
    opencode.home.configure({"profile": "lean"})
    opencode.configure({"tools": {"compress": {"permission": "deny"}}, "profile": "exact"})
    session = opencode.session()

    assert "compress" in session.next_request().tools
    assert session.status()["profile"] == "lean"
    del opencode.home.env[variable]
    assert session.status()["profile"] == "lean"
    opencode.stop()
    assert session.status()["profile"] == "exact"
