"""What fits is sent whole, and an estimate alone costs the user nothing."""

import json
import random
from pathlib import Path

import pytest
from helpers import PNG, finished, folded, slash, topics

from foldline.core.policy.transcript import STUB
from foldline.demo.catalog import Model
from foldline.demo.reply import Call, Reply
from tests.harness.script import ignore
from tests.harness.wires import wire

VOCABULARY = Path(__file__).parents[2] / "shared" / "tiktoken-cache"
RUSSIAN = "Разбор строки начинается с первого знака, и каждая ошибка сохраняет своё место в исходном тексте. "
OVERESTIMATED = "getElementById "  # both the scripted model and o200k count far less than the estimate


def test_a_long_russian_prompt_is_verbatim(opencode):
    prompt = RUSSIAN * 2400
    session = opencode.session().work(3, prompt=prompt)

    assert all(prompt in request.text for request in session.requests)
    assert finished(session)


def test_a_prompt_that_only_the_estimate_finds_too_large_is_sent_whole(opencode):
    prompt = "Q1 " * 20_000
    session = opencode.session("mock/32k").work(2).prompt(prompt)

    request = next(request for request in session.requests if "Q1" in request.text)
    assert prompt in request.text
    assert request.markers == opencode.project.markers
    assert finished(session)


def test_such_a_prompt_is_clipped_once_the_provider_has_refused_it(opencode):
    session = opencode.session("mock/32k").prompt("START " + "word " * 25_000 + "END")

    assert [bool(request.refused) for request in session.requests] == [True, False]
    assert 'recall with the query "u1"' in session.requests[-1].text
    assert session.outcomes == ["succeeded"]
    assert session.status()["limit_tokens"] == 32_000


@pytest.mark.skipif(not VOCABULARY.is_dir(), reason="tiktoken's vocabulary is not beside this checkout")
def test_the_tokenizer_decides_where_a_cut_would_hang_on_the_estimate(fresh_opencode, opencode):
    def clipped(opencode):
        opencode.project.write("wide.txt", "\n".join([OVERESTIMATED * 60] * 40))
        reading = Reply(calls=(Call("read", {"path": "wide.txt"}),) * 4)
        return "Clipped" in opencode.session("mock/60k").on(fold=ignore).queue(reading).prompt("Go.").requests[-1].text

    assert clipped(opencode)
    assert not clipped(fresh_opencode(env={"TIKTOKEN_CACHE_DIR": str(VOCABULARY)}))


def test_two_short_pdfs_of_many_bytes_are_seen(opencode):
    pdf = b"%PDF-1.4\n1 0 obj\n<< /Type /Page >>\nendobj\n%" + random.Random(0).randbytes(1_500_000).hex().encode()
    files = [opencode.project.write(name, pdf) for name in ("a.pdf", "b.pdf")]
    session = opencode.session(wire("anthropic").name).queue(*opencode.project.steps(2)).prompt("Read.", files=files)

    assert [request.pdfs for request in session.requests] == [2, 2, 2]


def test_a_prompt_on_another_model_and_back_causes_no_cut(opencode):
    session = opencode.session("mock/60k").work(7, output_chars=100, text_chars=22_000)
    assert session.requests[-1].tokens > 0.73 * 60_000

    session.switch_model(wire("anthropic", 60_000).name).prompt("And you?").switch_model("mock/60k").prompt("And you?")
    assert not session.asks()
    assert not topics(session)
    assert session.requests[-1].extends(session.requests[-3])
    assert session.status()["context_tokens"] == pytest.approx(session.requests[-1].tokens, rel=0.01)


@pytest.mark.parametrize("how", ["read", "attached"])
def test_of_too_many_new_images_those_that_fit_are_seen(opencode, how):
    image, session = opencode.project.write("shot.png", PNG), folded(opencode, "parser", model="mock/60k")
    if how == "read":
        session.queue(Reply(calls=(Call("read", {"path": "shot.png"}),) * 30)).prompt("Compare.")
    else:
        session.prompt("Compare.", files=[image] * 60)

    assert session.requests[-1].images >= (20 if how == "read" else 10)
    assert session.requests[-1].block_topics[0] == "parser"
    assert session.outcomes[-1] == "succeeded"
    assert len(session.refused) == (how == "attached")  # the user's own request is first tried whole


@pytest.mark.parametrize("ref", ["u1", "s1.1"])
@pytest.mark.parametrize("when", ["before", "after"])
def test_a_pinned_image_stays_through_folds(opencode, ref, when):
    image, session = opencode.project.write("shot.png", PNG), opencode.session()
    session.queue(Reply(calls=(Call("read", {"path": "shot.png"}),))).prompt("Match this.", files=[image]).work(4)
    if when == "after":
        assert session.fold().next_request().images == 0
    session.cli("pin", ref)

    assert session.next_request().images == (1 if when == "after" else 2)
    assert session.work(4).fold().work(4).fold().next_request().images == 1
    assert finished(session)


def test_a_checkpoint_is_about_the_size_of_what_is_sent(opencode):
    session = opencode.session("mock/input-40k")
    session.work(30, output_chars=100, text_chars=6000, prompt="START " + "word " * 1_000_000 + "END")

    checkpoints = session.messages("compaction")
    assert len(checkpoints) >= 3
    assert all(len(json.dumps(checkpoint)) < 400_000 for checkpoint in checkpoints)
    assert all("START" in request.text and "END" in request.text for request in session.requests)
    assert finished(session)


def test_an_output_that_a_checkpoint_holds_as_a_stub_can_be_restored(opencode):
    opencode.configure({"protectedTurns": 20})
    session = opencode.session().work(24, output_chars=8000).fold()
    assert "MARK00008" not in json.dumps(session.messages("compaction"))
    assert session.next_request().outputs[0] == STUB

    session.cli("restore", "s8.1")
    assert session.next_request().markers.count("MARK00008") == 1
    assert "sees s8.1 already" in session.cli("restore", "s8.1", check=False).stderr


@pytest.mark.only_on(2, reason="1.x has no blobs")
def test_files_that_opencode_keeps_as_blobs_are_sized(fresh_opencode):
    opencode = fresh_opencode(models=[Model("mock/200k")], config={"experimental": {"media_blob": True}})
    notes = opencode.project.write("notes.txt", "some plain words " * 2500)
    session = opencode.session().prompt("Read.", files=[notes])

    assert "media:" in opencode.home.database.with_name("opencode.db-wal").read_text("latin-1")
    assert session.status()["parts"]["conversation"] > 8_000


def test_an_export_has_the_users_pins_prunes_and_policy(opencode, fresh_opencode, tmp_path):
    session = folded(opencode, "parser").work(14)
    session.cli("pin", "s1.1")
    session.cli("prune")
    session.cli("restore", "s6.1")
    slash(session, "auto threshold 99k")
    (tmp_path / "export.json").write_text(json.dumps(session.export()))
    moved = fresh_opencode().import_file(tmp_path / "export.json")

    assert sorted(moved.next_request().markers) == sorted(session.next_request().markers)
    assert moved.status()["threshold"] == 99_000
