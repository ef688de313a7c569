"""Turns a context into edits of OpenCode's messages, and into a checkpoint."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import replace

from foldline.core import prompts
from foldline.core.engine.protocol import Caching, Committing, Edits, Shape, Stubs
from foldline.core.host.checkpoint import Checkpoint
from foldline.core.host.passages import Message, Passage
from foldline.core.policy import refs
from foldline.core.policy.context import Context
from foldline.core.policy.tokens import clip
from foldline.core.policy.transcript import INTACT_TOOLS, STUB, Entry, Hidden, Kind, Output, Status, files_within
from foldline.core.session.compose import Composed
from foldline.core.session.session import Revision, Session


def current(session: Session) -> Shape:
    return _shape(session, session.composed, session.revision)


def for_one_request(session: Session, composed: Composed, without: Sequence[str] = ()) -> Shape:
    return _shape(session, composed, None, without)


def committing(session: Session, without: Sequence[str] = ()) -> Committing:
    """With the result of the compaction that commits the cuts. The bridge adds the messages, as they are sent."""
    shape = _shape(session, session.composed, session.revision, without)
    cut, context = session.state.cuts[-1], session.context
    named = {entry.id: (entry.ref, entry.step) for entry in context.entries if entry.id}
    hidden = _once_edited(context, shape.edits)
    checkpoint = Checkpoint(cut.id, cut.change, cut.blocks, hidden, cut.folded_at, session.model.key, named)
    edits, head = {**dict(_stubs(context)), **shape.edits}, len(context.blocks)
    blocks, rest = (_plain_text(session, part, edits) for part in (context.entries[:head], context.entries[head:]))
    result = session.host.checkpoint_result(f"Foldline: {cut.note}", "\n\n".join(blocks), "\n\n".join(rest), checkpoint)
    return Committing(shape.revision, shape.base, shape.drop, shape.insert, shape.edits, result)


def update(session: Session, held: Revision | None) -> Shape | Stubs:
    """For a bridge that holds another revision. After a plain prune, that is only the new stubs."""
    if session.state.cuts:
        return committing(session)
    if held is None or held.composition != session.revision.composition:
        return current(session)
    return Stubs(session.revision, {} if session.context.clears else dict(_stubs(session.context, held.pruned_through)))


def _shape(session: Session, composed: Composed, revision: Revision | None, without: Sequence[str] = ()) -> Shape:
    context, base = composed.context, session.history.checkpoint
    kept = {entry.id for entry in context.entries if entry.id not in composed.supplied}
    insert: dict[str, list[Message]] = {}
    after = ""
    for entry in context.entries:
        if entry.id in composed.supplied:
            insert.setdefault(after, []).extend(composed.supplied[entry.id].messages)
        else:
            after = entry.id or after
    drop = [entry.id for entry in session.history.entries if entry.id and entry.id not in kept]
    if upgraded := session.history.upgraded:  # the bridge sees an ordinary summary there
        base, drop = None, [upgraded, *drop]
    return Shape(revision, base.id if base else "", [*drop, *without], insert, _edits(session, composed))


def _passages(session: Session, composed: Composed, entries: list[Entry]) -> Iterator[tuple[Entry, Passage]]:
    stored = session.history.passages(entry for entry in entries if entry.id not in composed.supplied)
    for entry in entries:
        if passage := composed.supplied.get(entry.id) or stored.get(entry.ref):
            yield entry, passage


def _edits(session: Session, composed: Composed) -> Edits:
    context, clips = composed.context, composed.context.hidden.clips
    edits: Edits = {}
    clipped = [entry for entry in context.entries if any(part.ref in clips for part in entry.parts)] if clips else []
    for entry, passage in _passages(session, composed, clipped):
        texts = {"body": passage.body, **{str(index): call.text for index, call in enumerate(passage.calls())}}
        for (key, text), part in zip(texts.items(), entry.parts, strict=True):
            pruned = isinstance(part, Output) and context.is_pruned(part, entry.step)
            if part.ref in clips and not (part is entry and entry.is_response) and (context.clears or not pruned):
                edits.setdefault(entry.id, {}).update(_clipped(key, text, part, clips[part.ref]))
    if not context.clears:
        for entry_id, stubs in _stubs(context):
            edits[entry_id] = edits.get(entry_id, {}) | stubs
    return edits


def _stubs(context: Context, after: int = 0) -> Iterator[tuple[str, dict[str, str]]]:
    for entry in context.entries[bisect_right(context.entries, after, key=lambda entry: entry.step) :]:
        if entry.step > context.hidden.pruned_through:
            return
        if stubs := {str(index): STUB for index, output in enumerate(entry.outputs) if context.prunable(output)}:
            yield entry.id, stubs


def _clipped(key: str, text: str, part: Entry | Output, tokens: int) -> dict[str, str]:
    kept = files_within(part, tokens)
    if kept < part.files:
        note = prompts.render("some-media", kept=kept, files=part.files) if kept else prompts.render("media")
        text = f"{text}\n{note}"
    if kept:
        return {key: text, f"{key}:files": str(kept)}
    return {key: clip(text, tokens, prompts.render("clipped", ref=refs.source(part.ref)))}


def _once_edited(context: Context, edits: Edits) -> Hidden:
    """What is hidden, once the messages themselves hold the stubs and clips."""
    shortened = dict(context.hidden.shortened)
    for entry in context.entries:
        for key, part in zip(("body", *map(str, range(len(entry.outputs)))), entry.parts, strict=True):
            if (text := edits.get(entry.id, {}).get(key)) is not None:
                shortened[part.ref] = Status.PRUNED if text == STUB else Status.CLIPPED
    # What the guard has shortened since it was restored must not come back whole.
    again = {refs.source(ref) for ref in context.hidden.clips}
    return replace(context.hidden, clips={}, restored=context.hidden.restored - again, shortened=shortened)


def _plain_text(session: Session, entries: list[Entry], edits: Edits) -> Iterator[str]:
    """What the session carries on from if Foldline is removed."""
    for entry, passage in _passages(session, session.composed, entries):
        changes = edits.get(entry.id, {})
        speaker = {Kind.USER: "[User]: ", Kind.STEP: "[Assistant]: "}.get(entry.kind, "")
        yield speaker + changes.get("body", passage.body)
        for index, call in enumerate(passage.calls()):
            yield f"[Result of {call.tool}]: {changes.get(str(index), call.text)}"


def caching_of(session: Session, pruned_from: Entry | None) -> Caching | None:
    """A prune reads the cache up to the old anchor, `pruned_from`, and writes it at the new one."""
    context = session.context
    if not session.model.anthropic_api or session.model.local:
        return None
    anchors = dict.fromkeys(entry.id for entry in (pruned_from, context.anchor) if entry)
    steps = (context.entries[index] for index in reversed(context.steps)) if context.clears else ()
    edge = next((step.id for step in steps if step.step <= context.hidden.pruned_through), "")
    return Caching(list(anchors), edge, sorted(INTACT_TOOLS))
