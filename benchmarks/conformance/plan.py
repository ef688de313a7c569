"""Which scenarios there are, and on which wires each is played."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import cycle, islice
from pathlib import Path

from benchmarks.conformance import answers, cuts, guard, providers, refusals, sessions
from benchmarks.conformance.scenario import Group, Play, Scenario
from benchmarks.conformance.wordings import BUILT_IN, Wording
from foldline.demo import binary
from tests.harness import wires as harness
from tests.harness.faults import Failure
from tests.harness.opencode1.config import obstacle
from tests.harness.wires import wire

_ON_1 = binary.major() == 1
WIRES = {name: model for name, model in harness.WIRES.items() if not (_ON_1 and obstacle(model))}
_SMALL = 32_000
_SOCKETS = [name for name, model in WIRES.items() if model.provider == "openai"]
_HTTP = [name for name in WIRES if name not in _SOCKETS]
_PROTOCOLS = ("chat", "anthropic", "responses-ws", "gemini", "converse", "mistral", "strict")


def _refusal(name: str, play: Play, wire: str = "") -> Scenario:
    return Scenario(name, Group.REFUSAL, play, wire, own_model=True)


ON_EVERY_WIRE = (
    Scenario("prune", Group.PRUNE, cuts.prune),
    Scenario("fold-mid-turn", Group.FOLD, cuts.fold_in_mid_turn, window=_SMALL),
    Scenario("fold-first-step", Group.FOLD, cuts.fold_at_first_step),
    Scenario("fold-idle", Group.FOLD, cuts.fold_while_idle),
    Scenario("fold-fails-idle", Group.FOLD, cuts.fold_fails_while_idle),
    Scenario("fold-fails-mid-turn", Group.FOLD, cuts.fold_fails_in_mid_turn),
    Scenario("squash", Group.SQUASH, cuts.squash),
    Scenario("guard-prune", Group.GUARD, guard.prunes_early, window=_SMALL),
    Scenario("guard-clip", Group.GUARD, guard.clips_outputs, window=_SMALL),
    Scenario("guard-attached-images", Group.GUARD, guard.drops_attached_images, window=_SMALL),
    Scenario("guard-read-images", Group.GUARD, guard.drops_read_images, window=_SMALL),
    Scenario("guard-block", Group.GUARD, guard.writes_a_block, window=_SMALL),
    Scenario("guard-write", Group.GUARD, guard.meets_a_large_write, window=_SMALL),
    Scenario("guard-prompt", Group.GUARD, guard.clips_the_prompt, window=_SMALL),
    Scenario("pin-mid-turn", Group.PIN, cuts.pin_in_mid_turn),
    Scenario("handoff", Group.HANDOFF, cuts.handoff, window=_SMALL, local=True),
    Scenario("pin-idle", Group.PIN, cuts.pin_while_idle),
    Scenario("change-of-model", Group.SWITCH, cuts.change_of_model),
    Scenario("restart", Group.RESTART, cuts.restart),
    _refusal("overflow", partial(refusals.overflow, None)),
)
ON_EVERY_PROTOCOL = (
    Scenario("answer-to-fold", Group.ANSWER, answers.answer_like_a_summary, window=_SMALL),
    Scenario("answer-to-fold-subagent", Group.ANSWER, answers.answer_like_a_summary_in_subagent, window=_SMALL),
    Scenario("answer-to-handoff", Group.ANSWER, answers.answer_like_a_summary, window=_SMALL, local=True),
    Scenario("job-during-fold", Group.ANSWER, answers.job_ends_during_fold),
    Scenario("stopped-prompt", Group.ANSWER, answers.edit_after_stopped_prompt),
    Scenario("plan-mode", Group.ANSWER, answers.fold_at_first_step_of_plan),
    Scenario("rules-edited", Group.ANSWER, answers.rules_edited_before_guard, window=_SMALL, own_project=True),
    Scenario("rules-nested", Group.ANSWER, answers.nested_rules_in_three_tails, own_project=True),
    Scenario("fold-subagent", Group.FOLD, answers.fold_in_subagent, window=_SMALL),
    Scenario("handoff-subagent", Group.HANDOFF, answers.fold_in_subagent, window=_SMALL, local=True),
    _refusal("too-many-images", refusals.too_many_images),
)
ON_SOME_WIRES = (
    Scenario(
        "provider-checkpoint",
        Group.SWITCH,
        providers.fold_after_provider_checkpoint,
        "checkpoints",
        other=wire("gemini", _SMALL),
    ),
    Scenario("copilot-initiator", Group.FOLD, providers.copilot_bills_only_prompts, "copilot", window=_SMALL),
    *(
        replace(_refusal("silent-truncation", refusals.silent_truncation, name), window=131_072, local=local)
        for name, local in (("qwen", False), ("strict", True))
    ),
)


def everything(wordings: Sequence[Wording], exports: Sequence[Path], wires: Sequence[str]) -> list[Scenario]:
    """The real sessions are dealt to `wires`, so that any session can be played on any wire."""
    planned = [
        *(_on(name, scenario) for scenario in ON_EVERY_WIRE for name in WIRES),
        *(_on(name, scenario) for scenario in ON_EVERY_PROTOCOL for name in _PROTOCOLS),
        *ON_SOME_WIRES,
        *_of_wordings(wordings),
        *_of_exports(exports, wires),
    ]
    return list(filter(_can_be_played, planned))


def quick() -> list[Scenario]:
    """Each scenario once, with the wires taken in turn, and one wording of each kind."""
    planned = [
        *map(_on, cycle(WIRES), ON_EVERY_WIRE),
        *map(_on, cycle(_PROTOCOLS), ON_EVERY_PROTOCOL),
        *{scenario.name: scenario for scenario in ON_SOME_WIRES}.values(),
        *_of_wordings([BUILT_IN[0], BUILT_IN[-1]]),
    ]
    return list(filter(_can_be_played, planned))


def _can_be_played(scenario: Scenario) -> bool:
    """OpenCode 1.x has no background jobs and no WebSocket, and only a real login tells Copilot who prompted."""
    lacking = scenario.name in ("job-during-fold", "copilot-initiator") or "-websocket" in scenario.name
    if scenario.wire not in WIRES:
        return False
    # On these wires it asks again for ever after an error in a stream, so there is nothing to compare with.
    endless = "-stream" in scenario.name and WIRES[scenario.wire].api in ("responses", "gemini")
    return not (_ON_1 and (lacking or endless))


def _on(name: str, scenario: Scenario) -> Scenario:
    if name == "strict" and scenario.play is guard.drops_read_images:
        # OpenCode sends a tool's image as a user's message, which this template refuses, with Foldline or without.
        scenario = replace(scenario, must_finish=False)
    return replace(scenario, wire=name, other=wire(_partner(name)) if scenario.group is Group.SWITCH else None)


def _partner(name: str) -> str:
    """The next wire that speaks another API."""
    following = islice(cycle(WIRES), list(WIRES).index(name), None)
    return next(other for other in following if WIRES[other].api != WIRES[name].api)


def _of_wordings(wordings: Sequence[Wording]) -> Iterator[Scenario]:
    """A scenario is named after its wording's line in the file."""
    for row, wording in enumerate(wordings):
        for way, names, failure in (
            ("http", _HTTP, Failure(wording.body)),
            ("stream", _HTTP[::-1], Failure(wording.body, delivery="stream")),
            ("websocket", _SOCKETS, Failure(wording.body)),
        ):
            name, on = f"{row + 1}-{way}", names[row % len(names)]
            if wording.overflow:
                yield _refusal(f"overflow-{name}", partial(refusals.overflow, failure), on)
                yield _refusal(f"overflow-{name}-subagent", partial(refusals.overflow_in_subagent, failure), on)
            else:
                # The strict template refuses any prompt that follows a failed turn.
                scenario = _refusal(f"error-{name}", partial(refusals.other_error, failure), on)
                yield replace(scenario, must_finish=on != "strict")


def _of_exports(exports: Sequence[Path], wires: Sequence[str]) -> Iterator[Scenario]:
    """With fewer sessions than wires, the first sessions are played again."""
    for export, name in islice(zip(cycle(exports), cycle(wires)), max(len(exports), len(wires))):
        title = f"session-{export.name.partition('.json')[0]}"
        yield Scenario(
            title,
            Group.SESSION,
            partial(sessions.main_job, export),
            name,
            sessions.WINDOW,
            wire("chat", sessions.WINDOW),
            must_finish=False,
        )
