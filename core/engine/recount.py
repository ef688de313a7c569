"""Has a real tokenizer count new text where a cut would hang on the estimate's error."""

from foldline.core.disk import vocabulary
from foldline.core.engine.managed import Managed
from foldline.core.policy.size import MOST_OVERESTIMATE
from foldline.core.policy.tokens import estimate

_WORTH_IT = 0.1  # of the window. The error in less than this only moves a cut by a step or so


def sharpen(managed: Managed) -> None:
    session = managed.session
    context, scale, limits = session.context, session.scale, session.limits
    first = scale.first_uncounted(context)
    uncounted = context.tokens_from(first)
    if uncounted < _WORTH_IT * limits.window or session.state.tokenized != 1 or session.model.refused:
        return
    size = scale.size(context)
    least = size - uncounted * (1 - 1 / MOST_OVERESTIMATE)
    if not any(least <= edge < size for edge in (limits.fold_at, limits.ceiling)):
        return
    entries, texts = context.entries[first:], list[str]()
    passages = session.history.passages(entries)
    for entry in entries:
        if passage := passages.get(entry.ref):
            outputs = zip(passage.calls(), entry.outputs, strict=True)
            texts += (
                passage.body,
                *(call.text for call, output in outputs if not context.is_pruned(output, entry.step)),
            )
    text = "\n".join(texts)
    if counted := vocabulary.count_once(text):
        estimated = estimate(text)
        share = min(estimated / uncounted, 1)  # the rest is images, documents and reasoning
        managed.revise(tokenized=1 - share + share * counted / estimated)
