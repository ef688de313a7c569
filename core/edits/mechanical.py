"""The block that the guard writes when no summary came in time."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import replace

from foldline.core import prompts
from foldline.core.edits.cuts import folding, new_block
from foldline.core.policy import fold
from foldline.core.policy.guard import Shed
from foldline.core.policy.tokens import clip, estimate
from foldline.core.policy.transcript import INTACT_TOOLS, Change, Entry, Kind, Recap
from foldline.core.session.session import Session
from foldline.core.state.cut import Cut

_GAP = "(More are left out here.)"


def mechanical_cut(session: Session, shed: Shed) -> Cut:
    context = session.context
    covered, _ = fold.split(context.entries, context.hidden.pinned, shed.span.last_step)
    earlier = context.blocks[-1].digest if context.blocks else None
    recap = _recap(session, covered, earlier or Recap(), shed.budget - 100)
    sections = {
        "The user's messages, verbatim": recap.requests,
        "Files touched": recap.files,
        "Commands run": recap.commands,
        "Latest todo list": (recap.todo,) if recap.todo else (),
    }
    lists = (f"## {title}\n" + "\n".join(f"- {line}" for line in lines) for title, lines in sections.items() if lines)
    summary = "\n\n".join((prompts.render("mechanical"), *lists))
    return folding(
        session, replace(new_block(session, Change.GUARD, shed.span, "Mechanical record", summary), digest=recap)
    )


def _recap(session: Session, covered: Sequence[Entry], earlier: Recap, budget: int) -> Recap:
    outputs = [output for entry in covered for output in entry.outputs]
    users = [entry for entry in covered if entry.kind is Kind.USER]
    passages = {passage.ref: passage for passage in session.composed.supplied.values()} | session.history.passages(
        users
    )
    share = budget * 3 // 5
    said = (clip(passages[user.ref].text, share // 2, prompts.render("clipped", ref=user.ref)) for user in users)
    requests = _within([*earlier.requests, *said], share)
    todo = clip(_todo(session, covered) or earlier.todo, budget // 8, "…")
    rest = budget - sum(map(_cost, (*requests, todo)))
    touched = {
        f"{output.path} ({'changed' if output.tool in INTACT_TOOLS else 'read'})": output.tool in INTACT_TOOLS
        for output in outputs
        if output.path
    }
    changed = {*earlier.changed, *(line for line, wrote in touched.items() if wrote)}
    # Changed files go last, where a list that is cut short keeps them.
    files = _within(sorted([*earlier.files, *touched], key=changed.__contains__), rest // 2)
    ran = [output.target for output in outputs if output.tool in ("shell", "bash")]
    commands = _within([*earlier.commands, *ran], rest - sum(map(_cost, files)))
    return Recap(requests, files, commands, todo, tuple(line for line in files if line in changed))


def _todo(session: Session, covered: Sequence[Entry]) -> str:
    steps = [entry for entry in covered if any(output.tool in ("todo", "todowrite") for output in entry.outputs)][-1:]
    passage = session.history.passages(steps).get(steps[0].ref) if steps else None
    lists = [call.input for call in passage.calls() if call.tool.startswith("todo")] if passage else []
    return json.dumps(lists[-1], ensure_ascii=False) if lists else ""


def _cost(line: str) -> int:
    return estimate(line) + 1


def _within(lines: Iterable[str], budget: int) -> tuple[str, ...]:
    """The first line, where the task and its rules usually are, and as many of the newest as fit."""
    first, *rest = list(dict.fromkeys(lines)) or [""]
    budget -= _cost(first) + _cost(_GAP)
    if not first or budget < 0:
        return ()
    newest: list[str] = []
    while rest and (budget := budget - _cost(rest[-1])) >= 0:
        newest.append(rest.pop())
    return tuple(dict.fromkeys((first, *([_GAP] if rest else ()), *reversed(newest))))
