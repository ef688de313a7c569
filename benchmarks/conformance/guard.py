"""One scenario for each of the guard's steps. The model ignores every request to fold, in a window of 32,000."""

from benchmarks.conformance.cuts import long_task
from benchmarks.conformance.evidence import has, pruned
from benchmarks.conformance.run import Run
from foldline.demo.project import file_text
from foldline.demo.reply import Reply
from foldline.demo.script import Step
from tests.harness.faults import Faults
from tests.harness.request import Request
from tests.harness.script import ignore


def prunes_early(run: Run) -> None:
    run.session.on(fold=ignore)
    requests = run.turn(run.steps(7, output_chars=16_000))
    run.expect("outputs were pruned before they were stale", lambda: pruned(requests))
    run.turn()


def clips_outputs(run: Run) -> None:
    run.session.on(fold=ignore)
    requests = run.turn([*run.steps(1, 45_000, parallel=4), *run.steps(1)])
    run.expect("each output kept its start", lambda: len(requests[1].markers) == 4)
    run.expect("each says how to recall the rest", lambda: all("recall" in output for output in requests[1].outputs))
    run.turn()


def drops_attached_images(run: Run) -> None:
    run.session.on(fold=ignore)
    turns = [run.turn(files=[run.project.image() for _ in range(5)]) for _ in range(4)]
    run.expect("old images were dropped", lambda: turns[-1][-1].images < 20)
    run.expect("the newest were seen", lambda: all(requests[-1].images >= 5 for requests in turns))


def drops_read_images(run: Run) -> None:
    run.session.on(fold=ignore)
    looking = Reply(calls=tuple(run.project.reading(run.project.image()) for _ in range(20)))
    requests = run.turn([looking, *run.steps(1)])
    run.expect("the images that fit were sent", lambda: 0 < requests[1].images < 20)
    run.turn()


def writes_a_block(run: Run) -> None:
    run.session.on(fold=ignore)
    run.turn(run.steps(1))
    run.turn(long_task(run))
    run.expect("a mechanical block was written", lambda: run.blocks() == ["guard"])
    run.turn()


def meets_a_large_write(run: Run) -> None:
    """The first fits once older steps have gone. The second is larger than the window."""
    run.session.on(fold=ignore)
    writes = [_writing(run, 40_000), *run.steps(1), _writing(run, 140_000)]
    requests = run.turn([*run.steps(6, 400, text_chars=8000), *writes, *run.steps(1)])
    sizes = [len(call.text) for request in requests for call in request.calls if call.name in ("write", "patch")]
    run.expect("each write was whole or gone", lambda: sizes and min(sizes) > 35_000)
    run.expect("a mechanical block was written", lambda: "guard" in run.blocks())
    run.turn()


def _writing(run: Run, chars: int) -> Step:
    def step(request: Request) -> Reply:
        return Reply("Writing it.", (run.project.writing(file_text(0, chars), request.tools),), "It is a long file.")

    return step


def clips_the_prompt(run: Run) -> None:
    """An estimate alone must not clip it, so the provider is allowed to refuse it once."""
    run.session.on(fold=ignore).inject(Faults(real_limit=run.model.limit))
    run.turn(run.steps(1))
    requests = run.turn(run.steps(1), prompt=f"{file_text(0, 200_000)} THE-END")
    run.expect("the prompt kept its start and its end", lambda: has(requests[-1], run.turns[-1].cue, "THE-END"))
    run.turn()
    run.expect("it was refused once at most", lambda: len(run.session.refused) <= 1)
