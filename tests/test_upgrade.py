"""One home, and both versions of OpenCode. These tests name their versions, so the environment's plays no part."""

import json
import os
import re
from contextlib import ExitStack

import pytest
from helpers import folded, topics

from foldline.core.policy.transcript import STUB
from foldline.demo import binary
from foldline.demo.reply import call
from foldline.demo.server import until
from tests.harness.opencode import throwaway

OLD, NEW = "1.19.5", binary.VERSION


@pytest.fixture
def start(tmp_path):
    """Starts a version in the one home, with that version's `opencode` on the PATH of its commands."""

    def started(version, **options):
        path = os.pathsep.join((str(binary.find(version).parent), os.defpath))
        # OpenCode 2 reads the permissions of 1.x, whereas its own would stop 1.x from starting.
        later = {"bridge": False, "allow_all": False} if version == NEW else {}
        return running.enter_context(throwaway(tmp_path, version=version, env={"PATH": path}, **later | options))

    with ExitStack() as running:
        yield started


def reopened(session, opencode):
    again = opencode.session_type(opencode, opencode.model, session.project, session.id)
    until(lambda: any(info["id"] == session.id for info in opencode.api("GET", "session")), "the migration")
    return again


def lasting(session):
    """A block's `tokens` is left out: it follows the provider's last count."""
    status = session.status()
    return [block | {"tokens": 0} for block in status["blocks"]], status["threshold"], status["auto"]


def outputs(session):
    """The ref and status of each."""
    return re.findall(r"^(s\d+\.\d+) +\S+ (\w+)", session.cli("context").stdout, re.MULTILINE)


def test_an_upgrade_keeps_every_block_pin_and_policy(start):
    old = start(OLD)
    session = folded(old, "parser")
    first_output = session.requests[1].outputs[0]
    session.cli("pin", "s1.1")
    session.work(4, prompt="Work on the lexer.").fold("lexer").work(13, output_chars=4000, prompt="Never push.")
    for command in (("pin", "u1"), ("prune",), ("auto", "threshold", "123456")):
        session.cli(*command)
    before, status = session.next_request(), lasting(session)
    assert STUB in before.outputs
    listed = outputs(session.command("compress", "stats"))
    assert {"pinned", "pruned"} < {status for _, status in listed}
    old.stop()

    new = start(NEW)
    session = reopened(session, new)
    assert lasting(session) == status
    assert outputs(session) == listed
    printed = new.home.cli("doctor", cwd=session.project.path).stdout
    assert "These checks are of OpenCode 2" in printed
    assert "warn  Native auto-compaction is on" in printed
    assert "Run `foldline install`" in printed

    def check(request):
        assert request.block_topics == ["parser", "lexer"]
        assert request.text.count(first_output) == request.text.count("Work on the parser.") == 1
        # A checkpoint makes a prune free, so the outputs that have gone stale since are pruned too.
        assert all(now in (was, STUB) for was, now in zip(before.outputs, request.outputs, strict=True))
        assert request.outputs[-5:] == before.outputs[-5:]

    check(session.next_request())
    check(session.next_request())  # by now from a checkpoint of OpenCode 2's own
    assert (len(session.requests), session.refused) == (2, [])

    (export := new.home.root / "export.json").write_text(json.dumps(session.export()))
    imported = new.import_file(export, new_ids=True)
    check(imported.next_request())
    assert lasting(imported) == status

    assert "MARK00002" in session.cli("recall", "MARK00002").stdout
    assert "MARK00002" in session.queue(call("recall", query="MARK00002")).prompt("Look.").requests[-1].outputs[-1]
    assert topics(session.work(4).fold("printer")) == ["parser", "lexer", "printer"]
    assert not session.refused

    new.home.cli("install", "--yes")
    assert "warn" not in new.home.cli("doctor", cwd=session.project.path).stdout


def test_both_versions_run_in_one_home_and_each_manages_its_own_sessions(start):
    old = start(OLD, bridge=False)
    old.session().prompt("Hello.")
    new = start(NEW)
    printed = new.home.cli("install", "--yes").stdout
    assert json.loads(new.home.config_file.read_bytes())["compaction"] == {"auto": False}
    assert "Restart OpenCode 1.x" in printed
    old.restart()

    one, two = folded(old, "parser"), folded(new, "lexer")
    assert (topics(one), topics(two)) == (["parser"], ["lexer"])
    assert one.work(4).fold("printer").next_request().block_topics == ["parser", "printer"]
    assert two.next_request().block_topics == ["lexer"]

    def cli(*words, **env):
        return new.home.cli(*words, cwd=old.project.path, check=False, env=env)

    assert "FOLDLINE_OPENCODE_MAJOR=2" in cli("status").stderr
    assert one.id in cli("status", FOLDLINE_OPENCODE_MAJOR="1").stdout
    doctor = cli("doctor")
    assert (doctor.returncode, doctor.stdout.count("These checks are of OpenCode 2")) == (0, 1)
    assert "These checks are of OpenCode 1.x" in cli("doctor", FOLDLINE_OPENCODE_MAJOR="1").stdout
    new.stop()
    assert one.id in cli("status").stdout


def test_on_1_install_edits_no_config_and_a_folded_session_outlives_uninstall(start):
    opencode = start(OLD, bridge=False)
    home = opencode.home
    opencode.session().prompt("Hello.")
    config = home.config_file.read_bytes()

    printed = home.cli("install", "--yes").stdout
    assert "ok    OpenCode loads the bridge" in printed
    assert "Restart OpenCode 1.x" in printed
    assert "warn" not in printed
    assert home.config_file.read_bytes() == config
    opencode.restart()
    session = folded(opencode, "parser", "lexer")
    before = session.next_request()
    assert "Restart" not in home.cli("install", "--yes").stdout

    assert "Restart OpenCode 1.x" in home.cli("uninstall", "--yes").stdout
    opencode.restart()
    request = session.next_request()
    assert "compress" not in request.tools
    assert (request.block_topics, request.markers) == (["parser", "lexer"], before.markers)
    assert not session.work(2).refused
    assert home.config_file.read_bytes() == config
