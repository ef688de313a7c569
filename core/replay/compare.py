"""One session under each policy."""

from dataclasses import dataclass, replace
from typing import get_args

from foldline.core.host.api import Host, SessionInfo
from foldline.core.policy.model import Model, Tariff
from foldline.core.policy.settings import Profile, Settings
from foldline.core.replay.playback import Outcome, Playback
from foldline.core.replay.policies import NATIVE_RATIO, managed, native
from foldline.core.replay.recording import Recording, Tick, read_recording

PASSES = 4  # over each step: one to read it, and one for each policy
_WRITE_PREMIUM = 1.25  # of the providers that report cache writes


@dataclass(frozen=True, slots=True)
class Comparison:
    info: SessionInfo
    model: Model  # as it was replayed
    settings: Settings
    outcomes: tuple[Outcome, ...]

    @property
    def steps(self) -> int:
        return len(self.outcomes[0].sizes)


def what_if(host: Host, session_id: str, settings: Settings, model: Model) -> tuple[Outcome, ...]:
    """The outcomes under native compaction, `exact` and `lean`, in that order."""
    return compare(host, host.session(session_id), settings, model).outcomes


def compare(
    host: Host,
    info: SessionInfo,
    settings: Settings,
    model: Model,
    own_steps_only: bool = False,
    tick: Tick = lambda: None,
) -> Comparison:
    """With `own_steps_only`, what a fork copied from its parent is played but not counted."""
    recording = read_recording(host, info, tick)
    model, unbilled = _completed(model, recording), recording.inherited if own_steps_only else 0
    outcomes = [Playback(recording, model, settings, unbilled).play("native", native, tick)]
    for profile in get_args(Profile):
        playback = Playback(recording, model, replace(settings, profile=profile), unbilled)
        outcomes.append(playback.play(profile, managed, tick))
    return Comparison(info, model, settings, tuple(outcomes))


def _completed(model: Model, recording: Recording) -> Model:
    """Before the bridge has reported a model's limits and prices, the session's own usage is the best guide."""
    if model.assumed:
        largest = max((event.usage.prompt for event in recording.events), default=0)
        model = replace(model, window=max(model.window, round(largest / NATIVE_RATIO)))
    return model if model.tariff.priced or model.local else replace(model, tariff=_charged(model.tariff, recording))


def _charged(tariff: Tariff, recording: Recording) -> Tariff:
    """The usual ratios between prices, at the level that gives the cost that OpenCode recorded."""
    paid = [event for event in recording.events if event.dollars > 0]
    if any(event.usage.write for event in paid):
        tariff = replace(tariff, write=_WRITE_PREMIUM * tariff.input)
    units = sum(event.usage.cost(tariff) for event in paid)
    if not units:
        return tariff
    price = sum(event.dollars for event in paid) / units
    return replace(
        tariff,
        input=price * tariff.input,
        output=price * tariff.output,
        read=price * tariff.read,
        write=price * tariff.write,
        priced=True,
    )
