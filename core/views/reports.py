"""A session in words, for `foldline status` and `/compress`."""

from dataclasses import asdict

from foldline.core.disk import records
from foldline.core.policy.describe import describe_policy
from foldline.core.policy.fold import steps_of
from foldline.core.policy.tally import Tally
from foldline.core.policy.wording import dollars, one_line, plural, tokens
from foldline.core.state.journal import sessions_dir
from foldline.core.state.session_state import State
from foldline.core.views.view import View

_PARTS = {
    "system": "System and tools",
    "blocks": "Blocks",
    "conversation": "Conversation",
    "fresh": "Fresh and kept outputs",
    "prunable": "Prunable outputs",
}


def percent(view: View) -> int:
    return round(100 * view.figures.tokens / view.figures.limits.window)


def context_report(view: View) -> str:
    figures, limits = view.figures, view.figures.limits
    about, assumed = "" if view.reported else "about ", " (limit assumed)" if view.model.assumed else ""
    ahead = (
        f", in about {plural(figures.steps_to_fold, 'step')}" if figures.steps_to_fold and view.settings.auto else ""
    )
    lines = [f"Context: {about}{figures.tokens:,} of {limits.window:,} tokens{assumed}, {percent(view)}%"]
    lines += (f"  {_PARTS[name]}: {size:,}" for name, size in asdict(figures.parts).items())
    if pending := figures.pending.tokens:
        rent = f", {dollars(figures.pending.rent)} a request" if view.model.tariff.priced else ""
        lines.append(f"Next prune: {tokens(pending)} tokens{rent}, {figures.pending.progress:.0%} of the way there")
    lines.append(f"Next fold: at {limits.fold_at:,} tokens{ahead}" if view.settings.auto else "Next fold: when you ask")
    lines.append(
        describe_policy(view.settings, view.model) if view.settings.enabled else "Foldline is switched off here."
    )
    lines += (
        f"{shown.label} {one_line(shown.block.topic)}: {steps_of(shown.block)}, "
        f"{tokens(shown.block.tokens_before)} → {tokens(shown.tokens)} tokens"
        for shown in view.blocks
    )
    return "\n".join((*lines, *view.problems))


def stats_report(view: View) -> str:
    states = records.read_all(sessions_dir(), State, exclude=f"{view.info.id}.json")
    total = sum((state.tally for state in states), view.tally)
    return "\n".join(
        (
            f"This session: {_saved(view.tally)}, {plural(len(view.blocks), 'block')}",
            f"All {plural(len(states) + 1, 'session')}: {_saved(total)}",
            "Money is net of cache rewrites and summaries, against sending the same history unmanaged.",
        )
    )


def _saved(tally: Tally) -> str:
    hits = "" if tally.hit_rate is None else f", {tally.hit_rate:.0%} cache hits"
    return (
        f"{dollars(tally.dollars)} saved, {tokens(tally.hidden)} tokens hidden, {tokens(tally.tokens)} not sent{hits}"
    )
