"""The settings and the model that a session's next request is made under."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

from foldline.core.policy.marks import Mark, PolicySet
from foldline.core.policy.model import Listing, Model, describe
from foldline.core.policy.overrides import Overrides
from foldline.core.policy.refusals import Trial
from foldline.core.policy.settings import Settings
from foldline.core.state.counts import GUESS_SECONDS, Guess
from foldline.core.state.session_state import State


@dataclass(frozen=True, slots=True)
class Terms:
    configured: Settings  # by compress.jsonc alone
    overrides: Overrides
    settings: Settings  # the two together
    listing: Listing
    model: Model  # as it is listed, within the limits that this session has guessed or is trying


def guess_for(state: State, model: str) -> Guess | None:
    guess = state.counts_of(model).guess
    return guess if guess and abs(time.time() - guess.time) < GUESS_SECONDS else None


def trial_for(state: State, model: str) -> Trial | None:
    return state.trying.trial if state.trying and state.trying.trial.model == model else None


def terms_of(
    configured: Settings, marks: Sequence[Mark], inherited: Overrides, listing: Listing, state: State
) -> Terms:
    overrides = next((mark.overrides for mark in reversed(marks) if isinstance(mark, PolicySet)), inherited)
    settings, trial = overrides.over(configured), trial_for(state, listing.key)
    lower = [bounds for bounds in (guess_for(state, listing.key), trial) if bounds]
    windows = [window for window in (listing.learnt_limit, *(bounds.window for bounds in lower)) if window]
    stubs = listing.refuses_clearing or bool(trial and trial.stubs)
    model = describe(replace(listing, learnt_limit=min(windows, default=0), refuses_clearing=stubs), settings.local)
    files = min((bounds.files for bounds in lower if bounds.files is not None), default=math.inf)
    return Terms(
        configured, overrides, settings, listing, replace(model, files=files, refused=bool(trial and trial.window))
    )
