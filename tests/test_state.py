"""Stored formats, and what is cleaned up."""

import json
import os
import sqlite3
import sys
import time
from contextlib import closing
from pathlib import Path

import pytest
from helpers import folded, topics

from foldline.core.disk.files import write_atomically
from foldline.core.host import bridge
from foldline.demo.server import until
from tests.harness.history import History

FORMAT_1 = Path(__file__).parent / "formats" / "1"


@pytest.mark.only_on(2, reason="the sample is from a release that did not run on 1.x")
def test_a_session_stored_in_format_1_opens_whole(opencode):
    session = opencode.import_file(FORMAT_1 / "session.json")

    assert topics(session) == ["parser and lexer", "checker"]
    request = session.next_request()
    assert request.block_topics == ["parser and lexer", "checker"]
    assert "Never push." in request.text
    assert request.markers == ["MARK00001", "MARK00011", "MARK00012"]
    session.cli("unsquash")
    assert topics(session) == ["parser", "lexer", "checker"]


def test_state_files_in_format_1_are_read(opencode):
    session = opencode.session()
    folder = opencode.home.store_dir / "sessions"
    folder.mkdir(parents=True, exist_ok=True)
    for suffix in ("json", "jsonl"):
        (folder / f"{session.id}.{suffix}").write_bytes((FORMAT_1 / f"state.{suffix}").read_bytes())

    status = session.status()
    assert (status["problems"], status["threshold"]) == ([], 150_000)
    assert status["saved_tokens"] > 0


def test_old_commands_logs_and_orphaned_state_are_cleaned_up(fresh_opencode):
    opencode = fresh_opencode()
    session = folded(opencode, "parser")
    opencode.stop()
    state = opencode.home.store_dir
    stale = [
        state / "sessions" / "ses_gone.json",
        state / "logs" / "2020-01-01.log",
        *state.glob("commands/finished/*"),
    ]
    kept = list(state.glob(f"sessions/{session.id}.*"))
    for path in (*stale, *kept):
        path.parent.mkdir(exist_ok=True)
        path.touch()
        os.utime(path, (time.time() - 30 * 86_400,) * 2)
    opencode.start()
    opencode.session().work(1)

    until(lambda: not any(path.exists() for path in stale))
    assert len(stale) == 3
    assert all(path.exists() for path in kept)


def test_an_edit_that_waits_for_opencode_is_never_lost(fresh_opencode):
    opencode = fresh_opencode()
    other, session = opencode.home.project(), folded(opencode, "parser")
    opencode.stop()
    append = "import sys; open(sys.argv[1], 'a').write(' Mind the tabs.')"
    opencode.home.env |= {"EDITOR": f'"{sys.executable}" -c "{append}"', "TMPDIR": str(other.path)}
    assert "Queued" in session.cli("edit", "b0").stdout
    second = session.cli("edit", "b0", check=False).stderr
    assert "still waiting" in second
    assert "Your text is in" in second

    # Only another project has a bridge for now, so its engine cleans up but leaves the command.
    opencode.home.bridge_file.unlink()
    elsewhere = other.path / ".opencode" / "plugins" / bridge.FILE_NAME
    write_atomically(elsewhere, bridge.render(elsewhere, project=True))
    [finished] = opencode.home.store_dir.glob("commands/finished/*")
    for path in opencode.home.store_dir.glob("commands/*/*"):
        os.utime(path, (time.time() - 40 * 86_400,) * 2)
    opencode.start()
    opencode.session(project=other).work(1)
    until(lambda: not finished.exists(), "the clean-up")
    assert list(opencode.home.store_dir.glob("commands/queued/*"))


def test_before_the_bridge_has_run_limits_come_from_opencodes_catalogue(fresh_opencode):
    opencode = fresh_opencode(bridge=False)
    session = opencode.session().work(3)
    reported = session.requests[-1].tokens
    opencode.stop()
    opencode.home.update_config({"providers": {}})
    assert session.status()["limit_assumed"]

    model = {"limit": {"context": 400_000, "input": 272_000}, "cost": {"text": {"input": {"price": 2}}}}
    catalogue = json.dumps({"updatedAt": 0, "body": json.dumps({"mock": {"models": {"200k": model}}})})
    if opencode.major == 1:
        fetched = opencode.home.root / ".cache" / "opencode" / "models.json"
        fetched.write_text(json.dumps({"mock": {"models": {"200k": {**model, "cost": {"input": 2}}}}}))
    else:
        with closing(sqlite3.connect(opencode.home.database)) as store, store:
            store.execute("INSERT OR REPLACE INTO kv VALUES ('models-dev:v2:catalog', ?, 0, 0)", (catalogue,))

    status = session.status()
    assert (status["limit_tokens"], status["limit_assumed"]) == (272_000, False)
    assert reported <= status["context_tokens"] <= reported + 50


def test_a_bookmark_changes_no_figure_and_does_not_outlive_an_undo(opencode):
    session = opencode.import_history(History(600)).work(1)
    bookmark = opencode.home.store_dir / "sessions" / f"{session.id}.bookmark"

    assert session.status() == session.status()
    assert bookmark.exists()
    resumed = session.undo().work(2, prompt="Another way.").cli("context").stdout
    bookmark.unlink()
    assert "Read the next files." not in resumed
    assert resumed == session.cli("context").stdout
    assert "Later." in session.prompt("Later.").cli("context").stdout
