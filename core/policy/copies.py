"""What must be sent again as a message of its own, because it cannot be verbatim where it stood."""

from foldline.core.policy import refs
from foldline.core.policy.context import Context
from foldline.core.policy.transcript import Entry, Kind

HEADING_TOKENS = 60  # of the line that says what a copy repeats


def missing(context: Context) -> list[str]:
    """Refs that are pinned, restored or protected, and that the request does not hold whole."""
    hidden = context.hidden
    wanted = set(hidden.pinned | hidden.restored)
    if not wanted and not (context.clears and context.protected_files):
        return []
    present = set()
    for entry in context.entries:
        present.add(entry.ref)
        for output in entry.outputs:
            if not context.is_pruned(output, entry.step):
                present.add(output.ref)
            elif context.spares(output):
                wanted.add(output.ref)
    present -= {ref for ref in hidden.shortened if refs.source(ref) in hidden.restored}
    return sorted(wanted - set(map(refs.source, present)))


def pruned(context: Context, through: int) -> Context:
    """The context after a prune, with stand-ins for the copies that the prune calls for.

    A server that clears outputs cannot spare a single one.
    """
    after = context.pruned(through)
    if after.clears and (lost := set(missing(after))):
        for output in [output for entry in after.entries for output in entry.outputs if output.ref in lost]:
            ref, tokens = refs.copy_ref(output.ref), output.tokens + HEADING_TOKENS
            after.append(Entry(ref, Kind.COPY, after.last_step, tokens, output.media, id=ref, files=output.files))
    return after
