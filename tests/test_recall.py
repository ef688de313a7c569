import sys

from helpers import folded

from foldline.core.policy.transcript import STUB
from foldline.demo.reply import call
from tests.harness.history import History


def recalled(session, **arguments):
    return session.queue(call("recall", **arguments)).prompt("Look it up.").requests[-1].outputs[-1]


def test_a_pruned_output_comes_back_exactly_though_its_file_has_changed(opencode):
    opencode.project.write("config.ini", 'retries = 7\nmotto = "naïve 日本語\\n"\ttab')
    session = opencode.session().queue(call("read", path="config.ini")).work(40, output_chars=8000)
    original = session.requests[1].outputs[0]
    assert session.requests[-1].outputs[0] == STUB
    opencode.project.write("config.ini", "retries = 0")

    for query in ("retries config.ini", "NAÏVE", "日本語"):
        answer = recalled(session, query=query)
        assert original in answer
        assert "s1.1 · step 1 · read · config.ini" in answer
        assert answer.startswith("<recalled-history>")
    assert original in session.cli("recall", "retries").stdout


def test_folded_and_squashed_text_is_found(opencode):
    session = folded(opencode, "parser", "lexer").work(4).squash("b0", "b1", "both")

    assert "Work on the parser." in recalled(session, query="work on the parser")
    assert "Summary of «lexer»" in recalled(session, query="summary lexer")


def test_an_edited_summary_is_found_in_its_new_words_also_after_squashes(opencode, monkeypatch):
    session = folded(opencode, "parser", "lexer", "checker")
    swap = "import pathlib, sys; pathlib.Path(sys.argv[2]).write_text(f'It listens on port {sys.argv[1]}.')"
    for port in ("one", "two"):
        monkeypatch.setitem(opencode.home.env, "EDITOR", f'"{sys.executable}" -c "{swap}" {port}')
        session.cli("edit", "b0")
    assert "port two" in recalled(session, query="listens port")

    before_squash = session.work(1).last_prompt
    session.squash("b0", "b1", "front").work(1).squash("b0", "b1", "all")
    found = session.cli("recall", "listens port").stdout
    assert found.startswith("--- b0.2 · step 2 · block · parser\nIt listens on port two.")
    assert "port one" not in found
    assert "Summary of «parser»" not in session.cli("recall", "summary parser").stdout
    assert "port two" in recalled(session, query="b0.2")
    assert "unsquash b0" in session.cli("restore", "b0.2", check=False).stderr

    session.undo(to=before_squash)
    assert session.cli("recall", "listens port").stdout.startswith("--- b0 ·")
    assert session.cli("recall", "front", check=False).returncode == 1


def test_a_long_output_is_bounded_and_paged(opencode):
    session = opencode.session().work(1, output_chars=40_000).work(4).fold()
    original = session.requests[1].outputs[0]

    pages = [recalled(session, query="s1.1", offset=offset) for offset in range(0, len(original), 12_000)]
    assert all(len(page) < 12_500 for page in pages)
    assert 'query "s1.1" with offset 12000' in pages[0]
    assert "".join(page.split("\n", 4)[4].removesuffix("\n</recalled-history>") for page in pages) == original


def test_it_never_holds_another_sessions_text_or_an_undone_step(opencode):
    other = opencode.session().work(6).fold()
    session = opencode.session().work(6).fold()
    undone = session.work(6).last_prompt
    session.fold()
    assert "MARK00013" in session.cli("recall", "MARK00013").stdout
    assert "MARK00001" in other.cli("recall", "MARK00001").stdout
    session.undo(to=undone)

    assert session.cli("recall", "MARK00013", check=False).returncode == 1
    assert recalled(session, query="MARK00013 MARK00001").startswith("Nothing hidden")


def test_a_few_words_find_one_output_among_thousands(opencode):
    session = opencode.import_history(History(2000)).work(1)

    assert "MARK01234" in recalled(session, query="the parser module_01234 file")[:400]


def test_a_query_stays_text(opencode):
    session = folded(opencode, "parser")

    assert recalled(session, query="'; -- % (*[ \\").startswith("Nothing hidden")
    assert "at most 1,000" in recalled(session, query="x" * 2000)


def test_text_that_was_cut_inside_a_character_is_folded_and_found(opencode):
    session = opencode.session().work(5, prompt="Half an emoji: \ud83d").work(4).fold("halves")

    assert "Half an emoji" in recalled(session, query="half emoji")
