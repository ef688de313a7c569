"""Runs the trial that follows a refusal, and keeps what it shows."""

import time
from contextlib import suppress
from dataclasses import replace

from foldline.core.engine import changes
from foldline.core.host.passages import usage_of
from foldline.core.policy.model import Listing
from foldline.core.policy.refusals import Lesson, Load, Refusal, Trial, lesson, next_trial
from foldline.core.policy.truncation import Plateau
from foldline.core.session.session import Session
from foldline.core.state import models
from foldline.core.state.counts import Guess
from foldline.core.state.session_state import Trying

_RESET = "`/compress auto reset` undoes this."


def try_again(session: Session, refusal: Refusal) -> bool:
    """Whether to make the request again. If not, the session is as it was before the first refusal."""
    state, sent = session.state, session.state.sent
    if sent is None:
        return False
    trial = state.trying.trial if state.trying else Trial(sent.model, sent.load)
    tighter = next_trial(trial, refusal, sent.load, _accepted(session), session.scale.overhead)
    state.trying = Trying(tighter) if tighter else None
    session.recompose()
    if tighter is None and refusal.overflow and session.context.steps and state.fallback == "unused":
        state.fallback = "wanted"
    return tighter is not None


def _accepted(session: Session) -> Load:
    """In a session that Foldline has just adopted, the store tells what the model last took."""
    counts, last = session.state.counts_of(session.model.key), session.history.last_response
    if counts.accepted == Load() and last and "error" not in last.data and session.history.model == session.model.key:
        counts.accepted = Load(min(usage_of(last).prompt, session.model.window))
    return counts.accepted


def withdraw(session: Session) -> None:
    """Puts back whatever a trial has hidden."""
    if session.state.trying:
        session.state.trying = None
        session.recompose()


def settle(session: Session, answering: bool = False) -> None:
    """Keeps a trial whose request was accepted. `answering`: its response is still under way, and calls a tool."""
    trying = session.state.trying
    if trying and trying.sent_at is not None:
        row = session.history.response_after(trying.sent_at)
        if answering or (row and "error" not in row.data):
            _keep(session, trying)
    _notice_truncation(session)


def _keep(session: Session, trying: Trying) -> None:
    state, trial = session.state, trying.trial
    counts = state.counts_of(trial.model)
    withdraw(session)
    accepted = counts.accepted | (replace(state.sent.load, tokens=0) if state.sent else Load())
    learnt = lesson(trial, accepted, session.scale.overhead, session.model.window)
    for marks, cut in trying.changes:
        changes.apply(session, marks, cut)
    if accepted.tokens >= trial.refused.tokens:
        # It refused less than it once took. If it does so again, its limit has really changed.
        counts.accepted = replace(accepted, tokens=0)
    if trial.model == session.model.key:
        _learn(session, learnt)
        if trial.stubs:
            stop_clearing(session)


def _learn(session: Session, learnt: Lesson) -> None:
    model, counts = session.model, session.state.counts_of(session.model.key)
    if learnt.window and learnt.named:
        _remember(session, replace(session.listing, learnt_limit=learnt.window))
    if learnt.files is not None or (learnt.window and not learnt.named):
        old = session.guess or Guess(0)
        counts.guess = Guess(time.time(), (not learnt.named and learnt.window) or old.window, learnt.files or old.files)
        session.recompose()
    if learnt.window:
        said = f"refused a request for its size. Using a window of {learnt.window:,}"
        changes.notify(session, f"Foldline: {model.key} {said}. {_RESET}")
    if learnt.files:
        said = f"refused a request for its images or documents. Sending the newest {learnt.files} at most"
        changes.notify(session, f"Foldline: {model.key} {said}. {_RESET}")


def stop_clearing(session: Session) -> None:
    if session.model.clears:
        _remember(session, replace(session.listing, refuses_clearing=True))


def _notice_truncation(session: Session) -> None:
    model, counts = session.model, session.state.counts.get(session.model.key)
    if counts is None or not counts.plateau.reached:
        return
    window, counts.plateau = max(counts.plateau.peak, counts.accepted.tokens), Plateau()
    # The large hosted models never truncate, but a plugin may have their server clear outputs, which looks the same.
    if not model.templated or window >= model.window * 0.95:
        return
    counts.reading = session.state.reading = None  # they counted only what the server kept
    told = (
        f"Foldline: {model.key} counts no more than {window:,} tokens however much it is sent, so it is cutting "
        "requests short. Raise the context size on its server."
    )
    if window > session.scale.overhead:
        _remember(session, replace(session.listing, learnt_limit=window))
        told += f" Until then, using a window of {window:,}. {_RESET}"
    changes.notify(session, told)


def forget(session: Session) -> None:
    """All that refusals have taught about the session's model."""
    for counts in session.state.counts.values():
        counts.guess = None
    session.state.told.clear()
    _remember(session, replace(session.listing, learnt_limit=0, refuses_clearing=False))


def _remember(session: Session, listing: Listing) -> None:
    if listing != session.listing:
        with suppress(OSError):
            models.remember(listing)
    session.refresh(listing)
