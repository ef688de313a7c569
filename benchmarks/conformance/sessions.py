"""The main job, on a real session."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.conformance.evidence import pruned
from benchmarks.conformance.run import Run
from foldline.core.errors import FoldlineError

WINDOW = 128_000


def find_exports(folder: Path) -> list[Path]:
    if not (exports := sorted([*folder.glob("*.json"), *folder.glob("*.json.xz")])):
        raise FoldlineError(f"{folder} has no exported sessions. They are named *.json or *.json.xz.")
    return exports


def main_job(export: Path, run: Run) -> Iterator[None]:
    """Some wires refuse what another agent left in a history, such as a blank text.

    The user then works on with the other model, and comes back after the fold.
    """
    run.session = run.opencode.import_file(export, run.model.name, run.project, new_ids=True)
    run.turn(run.steps(2))
    if detour := "failed" in run.session.outcomes:
        run.session.switch_model(run.other.name)
    run.turn(run.steps(11, output_chars=4000))
    if run.managed:
        run.session.cli("prune", check=False)  # it fails if Foldline has just pruned by itself
    requests = run.turn(run.steps(2))
    run.expect("old outputs were pruned", lambda: pruned(requests))
    run.session.script.topics.append("the real session")
    run.foldline("fold")
    if detour:
        run.session.switch_model(run.model.name)
    before = run.turn(run.steps(2))
    run.expect("it was folded", lambda: "the real session" in before[-1].block_topics and not before[-1].refused)
    yield
    after = run.turn(run.steps(2))
    run.expect("the restart changed nothing", lambda: after[0].extends(before[-1]) and not after[-1].refused)
