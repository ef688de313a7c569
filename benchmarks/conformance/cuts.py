"""The scenarios in which Foldline changes the history in its usual ways."""

from collections.abc import Iterator
from dataclasses import replace

from benchmarks.conformance.evidence import asks, pruned
from benchmarks.conformance.run import Run
from foldline.demo.reply import Gate, Reply
from foldline.demo.script import compress
from tests.harness.faults import Failure, Faults

_PINNED = "The deploy key is rotated on the first Monday of each month."
_NO_CREDIT = Failure('{"error": {"message": "Your credit balance is too low.", "type": "invalid_request_error"}}')


def long_task(run: Run) -> list[Reply]:
    """Too much for a window of 32,000 tokens, in the model's own words, which no prune removes."""
    return run.steps(12, output_chars=400, text_chars=8000)


def make_fold_due(run: Run) -> None:
    run.turn(run.steps(6, text_chars=5000))
    run.foldline("auto", "threshold", "13000")


def prune(run: Run) -> None:
    requests = run.turn([*run.steps(1, 40_000, parallel=2), *run.steps(12, 200)])
    after = run.turn(run.steps(1))
    run.expect("old outputs were pruned in mid-turn", lambda: pruned(requests))
    run.expect("they stayed pruned", lambda: pruned(after))
    if run.model.api == "anthropic":
        run.expect("all thinking was kept", lambda: not any(sent.usage.dropped_thinking for sent in requests + after))


def fold_in_mid_turn(run: Run) -> None:
    requests = run.turn(long_task(run))
    run.expect("a fold came between two steps", lambda: asks(requests[1:]) and requests[-1].block_topics)
    run.turn(run.steps(1))


def fold_at_first_step(run: Run) -> None:
    make_fold_due(run)
    requests = run.turn(run.steps(1))
    run.expect("the turn began with a fold", lambda: asks(requests[:1]) and requests[-1].block_topics)
    run.turn()


def fold_while_idle(run: Run) -> None:
    run.turn(run.steps(4, parallel=2))
    run.foldline("fold")
    requests = run.turn(run.steps(1))
    run.expect("the block replaced old steps", lambda: requests[0].block_topics and len(requests[0].markers) < 8)


def fold_fails_while_idle(run: Run) -> None:
    """The model sends an empty summary; then it only talks; then the provider refuses."""
    run.turn(run.steps(4))
    for reply, faults in (
        (compress("empty", summary=" "), Faults()),
        (Reply("I would rather not."), Faults()),
        (compress("unheard"), Faults(failure=_NO_CREDIT)),
    ):
        _fail_to_fold(run, reply, faults)
        requests = run.turn(run.steps(1))
    run.expect("nothing was hidden", lambda: len(requests[-1].markers) == 7 and not run.blocks())


def _fail_to_fold(run: Run, reply: Reply, faults: Faults) -> None:
    if run.managed:
        seen = len(run.session.asks())
        done = run.session.on(fold=lambda _: reply).inject(faults).cli("fold", check=False)
        run.settle()
        run.session.inject(Faults())
        run.expect("the fold was asked for, and failed", lambda: done.returncode and run.session.asks()[seen:])


def fold_fails_in_mid_turn(run: Run) -> None:
    make_fold_due(run)
    run.session.on(fold=lambda _: compress("empty", summary=" "))
    requests = run.turn(run.steps(2))
    run.expect("the fold was asked for, and failed", lambda: asks(requests) and not run.blocks())
    run.turn()


def squash(run: Run) -> None:
    for _ in range(2):
        run.turn(run.steps(3))
        run.foldline("fold")
    run.foldline("squash", "b0", "b1")
    requests = run.turn(run.steps(1))
    run.expect("one block replaced two", lambda: requests[0].block_topics == ["squash 3"])


def handoff(run: Run) -> None:
    requests = run.turn(run.steps(7, output_chars=12_000))
    asked = asks(requests, "handoff")
    run.expect("it handed off in mid-turn, and resumed", lambda: asked and requests[-1].block_topics)
    if run.model.template:
        run.expect(
            "the turn so far was cached", lambda: asked[0].cached >= requests[requests.index(asked[0]) - 1].tokens - 1
        )
    run.turn(run.steps(1))


def _fold_first_turn(run: Run) -> None:
    """Its first output has the words `_PINNED`."""
    run.turn([Reply(calls=(run.project.reading(run.project.write(f"{run.session.id}.txt", _PINNED)),))])
    run.turn(run.steps(3))
    run.foldline("fold")


def pin_while_idle(run: Run) -> None:
    _fold_first_turn(run)
    before = run.turn()
    run.foldline("pin", "s1.1")
    run.foldline("pin", "u1")
    after = run.turn(run.steps(1))
    prompt = run.turns[0].cue
    run.expect("the folded output came back", lambda: _PINNED not in before[-1].text and _PINNED in after[0].text)
    run.expect("the folded message came back", lambda: prompt not in before[-1].text and prompt in after[0].text)


def pin_in_mid_turn(run: Run) -> None:
    _fold_first_turn(run)
    gate, (first, second, third) = Gate(), run.steps(3)
    run.begin([first, replace(second, before=gate), third])
    with gate:
        if run.managed:
            run.session.cli("pin", "s1.1")
    requests = run.finish()
    run.expect("the folded output came back", lambda: _PINNED not in requests[0].text and _PINNED in requests[-1].text)
    run.turn()


def change_of_model(run: Run) -> None:
    """The tail of each fold has steps that the other model signed."""
    run.turn(run.steps(4, parallel=2))
    run.foldline("fold")
    run.session.switch_model(run.other.name)
    away = run.turn(run.steps(1))
    run.foldline("fold")
    run.session.switch_model(run.model.name)
    back = run.turn(run.steps(1))
    run.expect("the other model got the block", lambda: away[0].model == run.other and away[0].block_topics)
    run.expect("the first got both", lambda: back[0].model == run.model and len(back[0].block_topics) == 2)


def restart(run: Run) -> Iterator[None]:
    run.turn(run.steps(4))
    run.foldline("fold")
    before = run.turn([*run.steps(1, 40_000, parallel=2), *run.steps(12, 200)])
    yield
    after = run.turn(run.steps(1))
    run.expect("the block and the prune were kept", lambda: after[0].block_topics and pruned(after[:1]))
    run.expect("the request extends the one before", lambda: after[0].extends(before[-1]))
