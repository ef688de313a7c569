"""The scenarios in which the provider says no, or should have."""

from benchmarks.conformance.run import Run
from foldline.demo.reply import Reply
from tests.harness.faults import Failure, Faults
from tests.harness.script import Script

_REAL_LIMIT = 38_000  # the fourth step of `_outgrowing` passes it, in a subagent too
_TRUNCATES_AT = 32_000


def _outgrowing(run: Run) -> list[Reply]:
    return [*run.steps(4, output_chars=40_000), *run.steps(1)]


def overflow(failure: Failure | None, run: Run) -> None:
    """The real limit is far below the listed one. With no `failure`, it is refused in the wire's own words."""
    run.session.inject(Faults(real_limit=_REAL_LIMIT, overflow=failure))
    requests = run.turn(_outgrowing(run))
    largest = max((request.tokens for request in requests if not request.refused), default=0)
    run.expect("a request was refused for its size", lambda: any(request.ground == "size" for request in requests))
    run.expect("the window is not below what was accepted", lambda: run.session.status()["limit_tokens"] >= largest)
    run.turn()


def overflow_in_subagent(failure: Failure | None, run: Run) -> None:
    requests = run.delegate(Script(faults=Faults(real_limit=_REAL_LIMIT, overflow=failure)), _outgrowing(run))
    run.expect("a request was refused for its size", lambda: any(request.ground == "size" for request in requests))


def other_error(failure: Failure, run: Run) -> None:
    """At about 18,000 tokens, every request of one turn is refused for something else than its size."""
    before = run.turn(run.steps(3, output_chars=15_000))
    run.session.inject(Faults(failure=failure))
    run.begin()
    endings = run.abandon()
    run.session.inject(Faults())
    words = failure.error["message"]
    run.expect("the user saw the error, once", lambda: endings == ["failed"] and words in run.session.errors[-1])
    after = run.turn()
    run.expect("the history is as before", lambda: after[0].extends(before[-1]) and not run.blocks())
    run.expect("the window is as before", lambda: run.session.status()["limit_tokens"] == run.model.limit)


def too_many_images(run: Run) -> None:
    run.session.inject(Faults(max_images=20))
    turns = [run.turn(files=[run.project.image() for _ in range(8)]) for _ in range(4)]
    run.expect("a request was refused for its images", lambda: run.session.refused)
    run.expect("the newest images were seen", lambda: all(requests[-1].images >= 8 for requests in turns))
    run.expect("the window is as before", lambda: run.session.status()["limit_tokens"] == run.model.limit)


def silent_truncation(run: Run) -> None:
    run.session.inject(Faults(truncates_at=_TRUNCATES_AT))
    requests = run.turn(run.steps(14, output_chars=12_000))
    after = run.turn(run.steps(1))
    run.expect("the server cut a request short", lambda: any(request.usage.truncated for request in requests))
    run.expect("the real window is used", lambda: run.session.status()["limit_tokens"] <= _TRUNCATES_AT)
    run.expect("requests fit again", lambda: not after[-1].usage.truncated)
    run.expect("the user was told", lambda: any(f"{_TRUNCATES_AT:,}" in notice for notice in run.session.notices))
