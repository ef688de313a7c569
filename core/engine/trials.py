"""Runs the trial that follows a refusal, and keeps what it shows."""

import time
from dataclasses import replace

from foldline.core.engine.managed import Managed
from foldline.core.engine.protocol import Ended
from foldline.core.host.api import Action
from foldline.core.policy.refusals import Fallback, Lesson, Load, Refusal, Trial, lesson, next_trial
from foldline.core.policy.truncation import Plateau
from foldline.core.session.session import Session
from foldline.core.session.terms import guess_for
from foldline.core.state.counts import Counts, Guess
from foldline.core.state.session_state import Trying

_RESET = "`/compress auto reset` undoes this."


def try_again(managed: Managed, refusal: Refusal) -> bool:
    """Whether to make the request again. If not, the session is as it was before the first refusal."""
    session, state = managed.session, managed.session.state
    if (sent := state.sent) is None:
        return False
    trial, accepted = state.trying.trial if state.trying else Trial(sent.model, sent.load), _accepted(session)
    tighter = next_trial(trial, refusal, sent.load, accepted, session.scale.overhead)
    counts = {**state.counts, sent.model: replace(state.counts_of(sent.model), accepted=accepted)}
    managed.revise(trying=Trying(tighter) if tighter else None, counts=counts)
    if tighter is None and refusal.overflow and managed.session.context.steps and state.fallback is Fallback.UNUSED:
        managed.note(fallback=Fallback.WANTED)
    return tighter is not None


def _accepted(session: Session) -> Load:
    """In a session that Foldline has just adopted, the store tells what the model last took."""
    accepted, last = session.state.counts_of(session.model.key).accepted, session.history.last_response
    if accepted == Load() and last and not last.failed and last.model == session.model.key:
        return Load(min(last.usage.prompt, session.model.window))
    return accepted


def withdraw_if_stale(managed: Managed) -> None:
    """The session may have moved on without the trial's request ever being accepted."""
    session, trying = managed.session, managed.session.state.trying
    if trying and (trying.sent_at not in (None, session.history.last_seq) or trying.trial.model != session.model.key):
        managed.revise(trying=None)


def after_turn(managed: Managed, ended: Ended) -> list[Action]:
    """Recovers from an overflow that has failed the turn. A subagent's parent has had the error, and has moved on."""
    session = managed.session
    resumable = not session.info.parent and not session.state.turn.commanded
    if ended.overflow and resumable and session.settings.enabled and try_again(managed, ended.overflow):
        return session.host.resume(session.id, "Foldline: resuming with a smaller request.")
    stage = managed.session.state.fallback
    compacts = stage is Fallback.WANTED and resumable and ended.outcome == "failed"
    managed.revise(
        trying=None, fallback=Fallback.RUNNING if compacts else stage if stage is Fallback.UNUSED else Fallback.USED
    )
    if compacts:
        return session.host.compact_natively(session.id)
    if stage is Fallback.RUNNING and ended.outcome == "succeeded" and session.history.ends_at_checkpoint:
        return session.host.resume(session.id, "Foldline: resuming after OpenCode's own compaction.")
    return []


def settle(managed: Managed, answering: bool = False) -> None:
    """Keeps a trial whose request was accepted. `answering`: its response is still under way, and calls a tool."""
    trying = managed.session.state.trying
    if trying and trying.sent_at is not None:
        response = managed.session.history.response_after(trying.sent_at)
        if answering or (response and not response.failed):
            _keep(managed, trying)
    _notice_truncation(managed)


def _keep(managed: Managed, trying: Trying) -> None:
    managed.revise(trying=None)
    session, trial, sent = managed.session, trying.trial, managed.session.state.sent
    accepted = session.state.counts_of(trial.model).accepted | (replace(sent.load, tokens=0) if sent else Load())
    learnt = lesson(trial, accepted, session.scale.overhead, session.model.window)
    for marks, cut in trying.changes:
        managed.apply(marks, cut)
    if trial.model != session.model.key:
        return
    if accepted.tokens >= trial.refused.tokens:
        # It refused less than it once took. If it does so again, its limit has really changed.
        _set_counts(managed, replace(_counts(managed), accepted=replace(accepted, tokens=0)))
    _learn(managed, learnt)
    if trial.stubs:
        stop_clearing(managed)


def _learn(managed: Managed, learnt: Lesson) -> None:
    session, key = managed.session, managed.session.model.key
    if learnt.window and learnt.named:
        managed.learn(replace(session.terms.listing, learnt_limit=learnt.window))
    if (guessed := None if learnt.named else learnt.window) or learnt.files:
        old = guess_for(session.state, key) or Guess(0)
        guess = Guess(time.time(), guessed or old.window, learnt.files or old.files)
        _set_counts(managed, replace(_counts(managed), guess=guess))
    if learnt.window:
        managed.notify(f"Foldline: {key} refused a request for its size. Using a window of {learnt.window:,}. {_RESET}")
    if learnt.files:
        sending = f"Sending the newest {learnt.files} at most"
        managed.notify(f"Foldline: {key} refused a request for its images or documents. {sending}. {_RESET}")


def stop_clearing(managed: Managed) -> None:
    if managed.session.model.clears:
        managed.learn(replace(managed.session.terms.listing, refuses_clearing=True))


def _notice_truncation(managed: Managed) -> None:
    model, counts = managed.session.model, _counts(managed)
    if not counts.plateau.reached:
        return
    window = max(counts.plateau.peak, counts.accepted.tokens)
    # The large hosted models never truncate, but a plugin may have their server clear outputs, which looks the same.
    if not model.templated or window >= model.window * 0.95:
        _set_counts(managed, replace(counts, plateau=Plateau()))
        return
    # The readings counted only what the server kept.
    _set_counts(managed, replace(counts, plateau=Plateau(), reading=None), reading=None)
    told = (
        f"Foldline: {model.key} counts no more than {window:,} tokens however much it is sent, so it is cutting "
        "requests short. Raise the context size on its server."
    )
    if window > managed.session.scale.overhead:
        managed.learn(replace(managed.session.terms.listing, learnt_limit=window))
        told += f" Until then, using a window of {window:,}. {_RESET}"
    managed.notify(told)


def forget(managed: Managed) -> None:
    """All that refusals have taught about the session's model."""
    state = managed.session.state
    managed.note(counts={key: replace(counts, guess=None) for key, counts in state.counts.items()}, given_once=())
    managed.learn(replace(managed.session.terms.listing, learnt_limit=0, refuses_clearing=False))


def _counts(managed: Managed) -> Counts:
    return managed.session.state.counts_of(managed.session.model.key)


def _set_counts(managed: Managed, counts: Counts, **changes: object) -> None:
    managed.revise(counts={**managed.session.state.counts, managed.session.model.key: counts}, **changes)
