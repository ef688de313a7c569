"""One session under each policy."""

from collections.abc import Iterator
from dataclasses import replace

from foldline.core.policy.model import Model, Tariff
from foldline.core.policy.settings import Settings
from foldline.core.replay.playback import Outcome, Playback
from foldline.core.replay.policies import NATIVE_RATIO, managed, native
from foldline.core.replay.recording import Recording, read_recording
from foldline.core.store.database import Database

POLICIES = ("native", "exact", "lean")
CAVEAT = "This is an estimate. It assumes that the agent would have acted the same under each policy."
_WRITE_PREMIUM = 1.25  # of the providers that report cache writes


def what_if(database: Database, session_id: str, settings: Settings, model: Model) -> tuple[Outcome, ...]:
    """The outcomes under native compaction, `exact` and `lean`, in that order."""
    recording = read_recording(database, database.session(session_id))
    return tuple(outcomes(recording, settings, completed(model, recording)))


def outcomes(recording: Recording, settings: Settings, model: Model, unbilled: int = 0) -> Iterator[Outcome]:
    """The first `unbilled` steps are played but not counted."""
    yield Playback(recording, model, settings, unbilled).play("native", native)
    yield Playback(recording, model, replace(settings, profile="exact"), unbilled).play("exact", managed)
    yield Playback(recording, model, replace(settings, profile="lean"), unbilled).play("lean", managed)


def completed(model: Model, recording: Recording) -> Model:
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
