"""The results, as Markdown."""

from collections.abc import Sequence

from benchmarks.conformance.run import Outcome
from benchmarks.conformance.scenario import Group
from benchmarks.conformance.verdict import Verdict
from benchmarks.report import table
from tests.harness.wires import WIRES


def print_tried(verdicts: Sequence[Verdict]) -> None:
    groups = [group for group in Group if any(verdict.scenario.group is group for verdict in verdicts)]
    rows = []
    for name, model in WIRES.items():
        if own := [verdict for verdict in verdicts if verdict.scenario.wire == name]:
            cells = (_cell([verdict for verdict in own if verdict.scenario.group is group]) for group in groups)
            rows.append((name, f"`{model.name}`", *cells, str(sum(verdict.better for verdict in own))))
    table("What was tried on which wire", ("Wire", "Model", *groups, "Only plain OpenCode came to harm"), rows)
    print(
        "\nEach figure counts scenarios. None found a fault, unless the cell says so. A † marks one in which the same "
        "harm came with and without Foldline."
    )


def _cell(verdicts: Sequence[Verdict]) -> str:
    faulty = sum(bool(verdict.faults) for verdict in verdicts)
    count = f"**{faulty} of {len(verdicts)} faulty**" if faulty else str(len(verdicts) or "–")
    return count + "†" * sum(bool(verdict.shared) for verdict in verdicts)


def print_shared(verdicts: Sequence[Verdict]) -> None:
    rows = [
        (*_row(verdict, str(verdict.shared[0])), _sequel(verdict.plain), _sequel(verdict.managed))
        for verdict in verdicts
        if verdict.shared
    ]
    if rows:
        table("Harm on both sides", ("Scenario", "Wire", "The first harm", "Without Foldline", "With it"), rows)


def _sequel(outcome: Outcome) -> str:
    return "went on" if all(harm.kind.is_refusal for harm in outcome.harms) else "lost work"


def print_faults(verdicts: Sequence[Verdict]) -> None:
    if rows := [_row(verdict, "; ".join(verdict.faults)) for verdict in verdicts if verdict.faults]:
        table("Faults", ("Scenario", "Wire", "With Foldline"), rows)


def _row(verdict: Verdict, words: str) -> tuple[str, str, str]:
    return verdict.scenario.name, verdict.scenario.wire, words


def print_trace(verdict: Verdict) -> None:
    print(f"\n### {verdict.scenario.name} on {verdict.scenario.wire}")
    for side, outcome in (("Without", verdict.plain), ("With", verdict.managed)):
        lines = [*outcome.trace, *map(str, outcome.harms), *(f"so: {what}" for what in outcome.shown)]
        print(f"\n{side} Foldline:\n\n```", *lines, "```", sep="\n")
