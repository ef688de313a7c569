"""What the provider's count of a response says about a session's size and savings."""

from dataclasses import replace

from msgspec import structs

from foldline.core.host.rows import Response
from foldline.core.policy.context import Context
from foldline.core.policy.model import Model
from foldline.core.policy.refs import RefKind
from foldline.core.policy.size import USUAL_PREAMBLE, Reading, Scale
from foldline.core.policy.transcript import OWN_TOOLS, Kind
from foldline.core.policy.truncation import Plateau
from foldline.core.session.compose import Composed
from foldline.core.session.history import History
from foldline.core.session.sources import Sources
from foldline.core.state.counts import Counts
from foldline.core.state.session_state import Sent, State

_ENTRIES_OF_A_STEP = 16  # at most: the step, and the prompts and notes after it


def with_response(state: State, history: History, context: Context, model: Model) -> State:
    """The state once the response to its newest request is counted, if that has come."""
    sent = state.sent
    response = history.response_after(sent.seq) if sent else None
    if sent is None or response is None or response.failed:
        return state
    usage, counts = response.usage, state.counts_of(sent.model)
    reading = Reading(sent.model, sent.step, usage.prompt, sent.estimate, sent.checkpoint)
    # A provider that runs tools itself reports the sum of its rounds.
    inflated = response.provider_tools or usage.prompt > max(model.window, 2 * sent.estimate)
    believed = reading.credible and not inflated
    accepted = counts.accepted | replace(sent.load, tokens=usage.prompt if believed else 0)
    if believed:
        counts = Counts(reading, accepted, _plateau(counts, sent, reading, context), counts.guess)
    return structs.replace(
        state,
        sent=None,
        tokenized=1,
        reading=reading if believed else state.reading,
        counts={**state.counts, sent.model: counts if believed else replace(counts, accepted=accepted)},
        tally=state.tally.answered(usage, model, summary=sent.asking and OWN_TOOLS.issuperset(response.tools)),
    )


def _plateau(counts: Counts, sent: Sent, reading: Reading, context: Context) -> Plateau:
    before = counts.reading
    if before is None or not sent.only_adds or before.step + 1 != sent.step:
        return Plateau()
    new = [entry for entry in context.entries[-_ENTRIES_OF_A_STEP:] if entry.step == before.step]
    prompts = sum(context.body(entry) - entry.media for entry in new if entry.kind is Kind.USER)
    outputs = sum(context.shown(output, entry.step) for entry in new for output in entry.outputs if not output.media)
    return counts.plateau.after(before.reported, reading.reported, prompts + outputs, bool(prompts))


def scale_of(state: State, sources: Sources, composed: Composed, model: str) -> Scale:
    own = state.counts_of(model).reading or state.reading
    preamble, reading = (state.preamble, own) if state.preamble else _from_the_store(sources, composed)
    scale = Scale.calibrated(preamble, reading, model, composed.checkpoint)
    return scale if state.tokenized == 1 else replace(scale, tokenized=state.tokenized)


def _from_the_store(sources: Sources, composed: Composed) -> tuple[int, Reading | None]:
    """Before Foldline has shaped a request, the stored usage stands in, unless the history is far larger than that."""
    first, last, context = (
        sources.host.nth(sources.info.id, RefKind.STEP, 1),
        sources.history.last_response,
        composed.context,
    )
    opening = first.usage.prompt if isinstance(first, Response) else 0
    preamble = opening if 2_000 <= opening <= 60_000 else USUAL_PREAMBLE
    if last is None or not context.steps:
        return preamble, None
    before = preamble + context.offsets[context.steps[-1]]
    reading = Reading(last.model, context.last_step, last.usage.prompt, before, composed.checkpoint)
    return preamble, reading if reading.reported >= before / 2 else None
