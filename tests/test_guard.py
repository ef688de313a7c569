import base64
import random
import re
from dataclasses import replace

import pytest
from helpers import PNG, finished, folded, told

from foldline.demo.catalog import Model
from foldline.demo.loopback import Response
from foldline.demo.reply import Call, Reply, call
from foldline.demo.script import compress
from tests.harness.history import History
from tests.harness.script import ignore


@pytest.mark.parametrize("auto", [True, False])
def test_a_model_that_never_folds_finishes_in_a_small_window(opencode, auto):
    opencode.configure({"autoCompression": {"enabled": auto}})
    project, session = opencode.project, opencode.session("mock/32k").on(fold=ignore)
    session.queue(*project.steps(30, 4000, 2000), *project.steps(1, 50_000, parallel=6), *project.steps(29, 4000, 2000))
    session.prompt("Rename the flag, and never push.")

    requests = session.requests
    assert finished(session)
    assert all("Rename the flag, and never push." in request.text for request in requests)
    assert {marker for request in requests for marker in request.markers} == set(project.markers)
    assert bool(session.asks()) == auto
    rewrites = [requests.index(request) for request in session.rewrites]
    assert len(rewrites) <= len(requests) / 3
    [block] = session.status()["blocks"]
    assert "src/module_00001.txt (read)" in block["summary"]


def test_a_step_larger_than_the_window_shows_each_outputs_start_and_end(opencode):
    session = opencode.session("mock/32k").work(1, output_chars=45_000, parallel=6)

    outputs = session.requests[-1].outputs
    assert finished(session)
    for number, output in enumerate(outputs, 1):
        assert f"MARK{number:05}" in output[:200]
        assert f'recall with the query "s1.{number}"' in output
        assert (
            output.rstrip().endswith((opencode.project.path / f"src/module_{number:05}.txt").read_text()[-20:].strip())
            or "End of file" in output[-100:]
        )
    assert session.next_request().extends(session.requests[-2])


def test_the_mechanical_block_holds_the_users_words_files_and_commands(opencode):
    session = opencode.session("mock/32k").on(fold=ignore)
    session.queue(call("write", path="notes.md", content="x"), call("shell", command="echo checked"))
    session.prompt("Use tabs, never spaces.").work(40, output_chars=200, text_chars=4000)

    [block] = session.status()["blocks"]
    assert all(words in block["summary"] for words in ("Use tabs, never spaces.", "notes.md (changed)", "echo checked"))
    assert block["summary"] in session.requests[-1].text


def test_a_history_too_large_for_the_summary_request_is_made_to_fit(opencode):
    session = opencode.import_history(History(200, text_chars=3000, steps_per_turn=20), "mock/32k").work(1)

    assert finished(session)
    assert session.requests[0].ask.kind == "fold"
    assert [block["origin"] for block in session.status()["blocks"]] == ["guard", "fold"]
    assert "Work on part 1." in session.requests[-1].text


def test_a_switch_to_a_much_smaller_model_fits_at_once(opencode):
    session = opencode.session().on(fold=lambda _: compress("large", "word " * 18_000)).work(4).fold()
    session.on(fold=ignore).work(45, output_chars=2000, text_chars=11_000)
    assert session.requests[-1].tokens > 140_000

    assert session.switch_model("mock/32k").next_request("Now the tests.").tokens < 28_000
    assert finished(session.work(3))


def test_a_prompt_larger_than_the_window_is_clipped_and_can_be_recalled(opencode):
    session = opencode.session("mock/32k").prompt("START " + "word " * 100_000 + "END")

    text = session.requests[0].text
    assert finished(session)
    assert text.startswith("START")
    assert text.endswith("END")
    assert 'recall with the query "u1"' in text


def test_the_lower_limit_counts_and_a_missing_one_is_assumed(opencode):
    session = opencode.session("mock/input-40k").on(fold=ignore).work(20, output_chars=4000, text_chars=6000)
    assert finished(session)
    assert session.status()["limit_tokens"] == 40_000

    status = opencode.session("mock/no-limit").work(1).status()
    assert (status["limit_tokens"], status["limit_assumed"]) == (131_072, True)


def test_a_limit_that_opencode_makes_up_is_not_believed(fresh_opencode):
    opencode = fresh_opencode(models=[Model("mock/bare")], start=False)
    providers = opencode.model.providers()
    providers["mock"]["models"]["bare"] = {}
    opencode.home.update_config({"providers": providers})
    opencode.start()

    assert opencode.session().work(1).status()["limit_tokens"] == 131_072


@pytest.mark.parametrize("model", ["mock/overstated", "mock/overstated-vague"])
def test_a_lower_limit_is_learnt_from_a_refusal_and_the_turn_goes_on(opencode, model):
    session = opencode.session(model).work(40, output_chars=200, text_chars=12_000)

    assert len(session.refused) == 1
    assert session.outcomes == ["succeeded"]
    assert not session.script.queue
    assert 50_000 < session.status()["limit_tokens"] <= 60_000
    assert told(session, "refused a request") == 1


def test_a_threshold_below_the_system_prompt_causes_one_message_and_no_fold(opencode):
    opencode.configure({"autoCompression": {"tokenThreshold": 3000}})
    session = opencode.session().work(8).work(8)

    assert not session.asks()
    assert told(session, "system prompt and tools alone") == 1


def test_summaries_that_are_too_long_get_bounded_attempts_and_then_the_guard(opencode):
    session = opencode.session("mock/32k").on(fold=lambda _: compress("long", "word " * 16_000))
    session.work(30, output_chars=200, text_chars=4000)

    assert finished(session)
    assert 1 <= len(session.asks("fold")) <= 6
    assert {block["origin"] for block in session.status()["blocks"]} == {"guard"}


def dense(kind, lines):
    noise = random.Random(1)
    line = {
        "cjk": lambda: "".join(chr(noise.randrange(0x4E00, 0x9FA5)) for _ in range(60)),
        "hex": lambda: noise.randbytes(60).hex(),
        "base64": lambda: base64.b64encode(noise.randbytes(90)).decode(),
    }[kind]
    return "\n".join(line() for _ in range(lines))


@pytest.mark.parametrize("kind", ["cjk", "hex", "base64"])
def test_dense_text_is_not_underestimated(opencode, kind):
    opencode.project.write("dense.txt", dense(kind, 130))
    reads = [Reply(calls=(Call("read", {"path": "dense.txt"}),) * 3)] * 3
    session = opencode.session("mock/32k").on(fold=ignore).work(2).queue(*reads).prompt("Read it.")

    assert finished(session)


def test_old_images_are_dropped_and_the_newest_is_seen(opencode):
    image = opencode.project.write("shot.png", PNG)
    session = opencode.session("mock/32k").on(fold=ignore)
    for number in range(12):
        assert session.prompt(f"Look at {number}.", files=[image, image]).requests[-1].images >= 2

    assert finished(session)
    assert "image or document was removed" in session.requests[-1].text
    assert "Look at 0." in session.requests[-1].text


def test_the_guard_spares_a_pin(opencode):
    session = folded(opencode, "first", model="mock/32k").on(fold=ignore)
    session.cli("pin", "s4.1")
    session.work(40, output_chars=4000, text_chars=3000)

    assert finished(session)
    assert all("MARK00004" in request.markers for request in session.requests[6:])


@pytest.fixture
def interfere(opencode, monkeypatch):
    """Lets a test stand between OpenCode and the scripted model, as a proxy would."""
    respond = opencode.model.server.respond
    return lambda proxy: monkeypatch.setattr(
        opencode.model.server, "respond", lambda incoming: proxy(incoming, respond)
    )


def test_a_limit_in_bytes_drops_the_media_and_leaves_the_window_alone(opencode, interfere):
    too_large = Response(413, "text/html", "<h1>413 Request Entity Too Large</h1>")
    interfere(lambda incoming, respond: too_large if len(incoming.body) > 1_000_000 else respond(incoming))
    image = opencode.project.write("shot.png", PNG + bytes(1_500_000))
    session = opencode.session("mock/60k").prompt("What is in this?", files=[image])

    assert session.outcomes == ["succeeded"]
    assert "What is in this?" in session.requests[-1].text
    assert session.status()["limit_tokens"] == 60_000


def test_a_spent_quota_is_not_taken_for_a_full_window(opencode, interfere):
    session = opencode.session("mock/1m").work(6)
    spent = Response(400, "application/json", '{"error": {"message": "Your monthly token limit is 50000."}}')
    interfere(lambda *_: spent)

    assert session.prompt("Go on.").outcomes == ["succeeded", "failed"]
    assert session.status()["limit_tokens"] == 1_000_000


def test_one_inflated_count_from_the_provider_hides_nothing(opencode, interfere):
    def inflated(incoming, respond):
        response = respond(incoming)
        return replace(response, body=re.sub(r'"prompt_tokens": \d+', '"prompt_tokens": 243000', response.body))

    session = opencode.session().work(5)
    interfere(inflated)

    assert not session.work(3).rewrites
    assert not session.asks()
