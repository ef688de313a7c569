"""Pins, restores, edits and undoing what was hidden, through the CLI."""

import re
import sys

import pytest
from helpers import folded, topics

from foldline.core.policy.transcript import STUB
from foldline.demo.script import compress


@pytest.mark.core_set
def test_a_pinned_message_and_output_stay_verbatim_through_prunes_and_three_folds(opencode):
    session = opencode.session().work(2, prompt="Never push.")
    output = session.requests[1].outputs[0]
    session.cli("pin", "u1")
    assert "Adds 0 tokens and costs no cache rewrite" in session.cli("pin", "s1.1").stdout

    assert session.work(40, output_chars=8000).requests[-1].outputs[:2] == [output, STUB]
    request = session.fold().work(4).fold().work(4).fold().next_request()
    assert "Never push." in request.text.splitlines()
    assert request.text.count(output) == 1
    assert "Never push." in session.messages("compaction")[-1]["metadata"]["recent"]

    session.cli("unpin", "s1.1")
    assert output not in session.next_request().text


def test_something_folded_long_ago_can_be_pinned_and_outlives_an_undo(opencode):
    session = folded(opencode, "parser", "lexer").work(1)
    session.cli("pin", "u1")

    assert "Work on the parser." in session.undo().next_request().text


def test_a_pin_that_leaves_no_room_is_refused(opencode):
    session = opencode.session("mock/32k").work(1, output_chars=48_000)

    assert "leaves no room" in session.cli("pin", "s1.1", check=False).stderr


def test_prune_now_and_restore_say_what_they_cost_first(opencode):
    session = opencode.session().work(13, output_chars=4000)
    assert STUB not in session.requests[-1].outputs
    assert session.status()["pending_prune_tokens"] == pytest.approx(4000, rel=0.15)

    said = session.cli("prune", "--dry-run").stdout
    assert "Frees" in said
    assert "cached tokens, about $" in said
    assert STUB not in session.next_request().outputs
    session.cli("prune")
    assert session.next_request().outputs[:5] == [STUB] * 5
    assert "Adds" in session.cli("restore", "s2.1").stdout
    assert session.work(40, output_chars=8000).requests[-1].markers[0] == "MARK00002"
    assert "restored" in next(line for line in session.cli("context").stdout.splitlines() if line.startswith("s2.1"))


def test_a_summary_is_edited_in_the_editor_with_no_model_request(opencode, monkeypatch):
    session = folded(opencode, "parser")
    editor = opencode.project.write(
        "my editor.py", "import sys; open(sys.argv[1], 'ab').write(' Grüße!\\r\\n'.encode())"
    )
    monkeypatch.setitem(opencode.home.env, "EDITOR", f'"{sys.executable}" "{editor}"')
    seen = len(session.requests)
    session.cli("edit", "b0")

    assert len(session.wait().requests) == seen
    assert session.messages("compaction")[-1]["metadata"]["foldline"]["blocks"][0]["summary"].endswith("Grüße!")
    assert "nothing is left open. Grüße!" in session.next_request().text


def test_an_edit_that_keeps_the_length_is_quoted_its_real_rewrite(opencode, monkeypatch):
    session = opencode.session().on(fold=lambda _: compress("ports", "word " * 100 + "port one")).work(6).fold().work(8)
    swap = "import sys, pathlib; p = pathlib.Path(sys.argv[1]); p.write_text(p.read_text().replace('one', 'two'))"
    monkeypatch.setitem(opencode.home.env, "EDITOR", f'"{sys.executable}" "{opencode.project.write("swap.py", swap)}"')

    quoted = re.search(r"rewrites ([\d.]+)k cached tokens", session.cli("edit", "b0").stdout)
    request = session.wait().next_request()
    assert float(quoted[1]) * 1000 == pytest.approx(request.tokens - request.cached, rel=0.15)


def test_a_squash_is_undone(opencode):
    session = folded(opencode, "a", "b", "c").squash("b0", "b1", "ab").work(4).fold("d")
    session.cli("unsquash", "b0")

    assert session.wait().next_request().block_topics == ["a", "b", "c", "d"]
    assert "did not come from a squash" in session.cli("unsquash", "b0", check=False).stderr


def test_the_newest_block_is_unfolded_where_that_fits(opencode):
    session = folded(opencode, "parser").work(6, text_chars=20_000, prompt="Now the lexer.")
    before = session.requests[-1]
    session.fold("lexer").work(1).cli("unfold")

    request = session.wait().next_request()
    assert request.block_topics == ["parser"]
    assert request.outputs[:-1] == before.outputs
    assert request.text.index("MARK00004") < request.text.index("Now the lexer.") < request.text.index("MARK00005")
    session.fold("again").switch_model("mock/32k")
    if opencode.major == 1:
        session.next_request()  # it stores the choice only with a prompt
    assert "does not fit" in session.cli("unfold", check=False).stderr
    assert topics(session) == ["parser", "again"]


def test_status_export_and_errors_on_the_command_line(opencode):
    session = folded(opencode, "[red]x\x1b[31m")
    cli = opencode.home.cli

    assert cli("status", "--line", cwd=opencode.project.path).stdout.rstrip().endswith("/200k · 1 block")
    assert session.id in cli("status", "--session", session.id).stdout
    exported = session.cli("export").stdout
    assert "## b0: \\[red\\]x␛\\[31m" in exported
    assert "\x1b" not in exported
    for words in (["status"], ["--session", "ses_none", "fold"], ["--session", session.id, "pin", "s99.1"]):
        done = cli(*words, check=False)
        assert (done.returncode, done.stderr.count("\n"), done.stdout) == (1, 1, "")


def test_an_unfold_stops_at_a_native_compaction_and_repeats_nothing(opencode):
    session = opencode.session().work(20, output_chars=8000).compact().work(6).fold()
    session.cli("restore", "s22.1")
    session.cli("unfold")

    request = session.wait().next_request()
    assert "NATIVE-SUMMARY" in request.text
    assert request.markers == opencode.project.markers[-6:]
