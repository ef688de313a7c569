"""`foldline status`."""

import argparse
import json
from dataclasses import asdict

from foldline.app.target import add_session, open_session, show
from foldline.core.policy.describe import fold_ratio
from foldline.core.policy.wording import one_line, plural, printable, tokens
from foldline.core.state import engines
from foldline.core.views import reports
from foldline.core.views.view import View, view_of


def add_arguments(parser: argparse.ArgumentParser) -> None:
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--json", action="store_true", help="for scripts")
    form.add_argument("--line", action="store_true", help="one short line, for a status bar")
    add_session(parser)


def run(args: argparse.Namespace) -> None:
    view = view_of(open_session(args))
    if args.json:
        print(json.dumps(_record(view), indent=2))
    elif args.line:
        show(_line(view))
    else:
        bridge = "bridge connected" if engines.connected(view.info.directory) else "bridge not connected"
        title = f"{one_line(view.info.title)} ({view.info.id}), {view.model.key or 'no model yet'}, {bridge}"
        show(printable(f"{title}\n{reports.context_report(view)}"))


def _line(view: View) -> str:
    """Figures only: a status bar would read a `#` in a title as a format."""
    figures, percent = view.figures, reports.percent(view)
    filled = min(round(percent / 20), 5)
    about, assumed = "" if view.reported else "~", "?" if view.model.assumed else ""
    size = f"{about}{tokens(figures.tokens)}/{tokens(figures.limits.window)}{assumed}"
    blocks = plural(len(view.blocks), "block") if view.blocks else ""
    words = (f"{'▰' * filled}{'▱' * (5 - filled)} {percent}% {size}", blocks, "" if view.settings.auto else "auto off")
    return " · ".join(filter(None, words))


def _record(view: View) -> dict[str, object]:
    figures, settings = view.figures, view.settings
    return {
        "session": view.info.id,
        "title": view.info.title,
        "model": view.model.key,
        "context_tokens": figures.tokens,
        "context_reported": view.reported,
        "limit_tokens": figures.limits.window,
        "limit_assumed": view.model.assumed,
        "fold_at_tokens": figures.limits.fold_at,
        "steps_to_fold": figures.steps_to_fold,
        "parts": asdict(figures.parts),
        "pending_prune_tokens": figures.pending.tokens,
        "prune_progress": round(figures.pending.progress, 3),
        "saved_dollars": round(view.tally.dollars, 6) if view.model.tariff.priced else None,
        "saved_tokens": view.tally.tokens,
        "cache_hit_rate": view.tally.hit_rate,
        "enabled": settings.enabled,
        "auto": settings.auto,
        "threshold": settings.threshold,
        "ratio": round(fold_ratio(settings, view.model), 6),
        "profile": settings.profile,
        "problems": view.problems,
        "blocks": [
            {
                "label": shown.label,
                "topic": shown.block.topic,
                "summary": shown.block.summary,
                "origin": shown.block.origin,
                "first_step": shown.block.first_step,
                "last_step": shown.block.last_step,
                "tokens_before": shown.block.tokens_before,
                "tokens": shown.tokens,
            }
            for shown in view.blocks
        ],
    }
