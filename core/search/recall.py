"""Searches what is hidden from the model, straight from OpenCode's store: there is no index to go stale."""

import heapq
import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from foldline.core.errors import FoldlineError
from foldline.core.host.rows import Response, Row
from foldline.core.policy import refs
from foldline.core.policy.refs import RefKind, label
from foldline.core.policy.transcript import OWN_TOOLS, Kind, Status
from foldline.core.policy.wording import one_line
from foldline.core.session.merged import merged_blocks
from foldline.core.session.originals import Original, block_original, originals_in
from foldline.core.session.session import Session

MAX_QUERY = 1_000
ANSWER_CHARS = 12_000
NO_MATCH = "Nothing hidden in this session matches. Try other words: a file name, an error text, an identifier."
_MAX_TERMS = 12
_CANDIDATES = 60
_WORD = re.compile(r"\w+(?:[-./:]\w+)*")
_HIDDEN = (Status.PRUNED, Status.CLIPPED)


@dataclass(frozen=True, slots=True)
class Match:
    original: Original
    score: float
    at: int  # where in its text the query fits best


def original_of(session: Session, ref: str) -> Original:
    """The text behind any ref that a search gives."""
    merged = merged_blocks(session).get(ref) if refs.kind_of(ref) is RefKind.BLOCK else None
    return block_original(ref, merged) if merged else session.original(ref)


def search(session: Session, query: str, limit: int = 8) -> list[Match]:
    """The best first. A ref such as `s12.1` finds just that."""
    query = query.strip()
    if not query or len(query) > MAX_QUERY:
        raise FoldlineError(f"A query is a few words, or a ref such as s12.1, of at most {MAX_QUERY:,} characters.")
    if refs.parse(query):
        try:
            return [Match(original_of(session, query), 1, 0)]
        except FoldlineError:
            pass  # a word that only looks like a ref, such as u8 or s3
    phrase = query.lower()
    terms = list(dict.fromkeys(_WORD.findall(phrase)))[:_MAX_TERMS] or [phrase]
    matches = _ranked(session, terms, phrase)
    parts = list(dict.fromkeys(re.findall(r"[^\W_]+", phrase)))[:_MAX_TERMS]
    if not matches and parts and parts != terms:
        matches = _ranked(session, parts, phrase)
    return matches[:limit]


def _ranked(session: Session, terms: Sequence[str], phrase: str) -> list[Match]:
    shown = _shown(session)
    rows, weights = _scan(session, terms, phrase, shown)
    blocks = {label(index): block for index, block in enumerate(session.context.blocks)} | merged_blocks(session)
    topics, found = {block.topic for block in blocks.values()}, list[Original]()
    for _, seq, ref, step in rows:
        if (row := session.host.row(session.id, seq)) and not _drafts(row, ref, step, topics):
            originals = list(originals_in(row, ref, step))
            # An earlier search would match its own query.
            searched = any(original.source == "recall" for original in originals)
            found += (original for original in originals[searched:] if original.source != "recall")
    hidden = [original for original in found if original.ref not in shown]
    hidden += (block_original(ref, block) for ref, block in blocks.items())
    matches = (_score(original, weights, phrase) for original in hidden)
    return sorted((match for match in matches if match.score), key=lambda match: (-match.score, -match.original.seq))


def _drafts(row: Row, ref: str, step: int, topics: set[str]) -> bool:
    """Whether this step wrote a block with one of these topics. The block speaks for it, since it may be edited."""
    calls = passage.calls() if isinstance(row, Response) and (passage := row.passage(ref, step)) else []
    return len(calls) == 1 and calls[0].tool in OWN_TOOLS and one_line(calls[0].argument("topic")) in topics


def _shown(session: Session) -> dict[str, bool]:
    """The refs that the model sees verbatim, each with whether that holds for all of its outputs too."""
    context, shown = session.context, dict[str, bool]()
    for entry in context.entries:
        outputs = [output.ref for output in entry.outputs if context.status(entry, output) not in _HIDDEN]
        shown |= dict.fromkeys(outputs, True)
        if context.status(entry) not in _HIDDEN:
            shown[refs.source(entry.ref)] = len(outputs) == len(entry.outputs) and entry.kind is not Kind.COPY
    return shown


def _scan(
    session: Session, terms: Sequence[str], phrase: str, shown: dict[str, bool]
) -> tuple[list[tuple[float, int, str, int]], dict[str, float]]:
    """The rows most likely to match, and how telling each term is."""
    counts, hits = dict.fromkeys(RefKind, 0), []
    for seq, kind, present, exact in session.host.scan(session.id, terms, phrase, session.history.last_seq + 1):
        counts[kind] += 1
        if present and not shown.get(ref := refs.name(kind, counts[kind])):
            hits.append((present, exact and len(present) == len(terms), seq, ref, counts[RefKind.STEP]))
    frequency = Counter(term for present, *_ in hits for term in present)
    weights = {term: math.log(1 + (sum(counts.values()) + 1) / (frequency[term] or 1)) for term in terms}
    scored = (
        (sum(weights[term] for term in present) * (1.5 if exact else 1), seq, ref, step)
        for present, exact, seq, ref, step in hits
    )
    return heapq.nlargest(_CANDIDATES, scored), weights


def _score(original: Original, weights: dict[str, float], phrase: str) -> Match:
    text, target = original.text.lower(), f"{original.source} {original.target}".lower()
    present = {term: weight for term, weight in weights.items() if term in text or term in target}
    if not present:
        return Match(original, 0, 0)
    words = sum(
        weight for term, weight in present.items() if re.search(rf"{re.escape(term)}(?!\w)", f"{target} {text}")
    )
    score = (sum(present.values()) + words / 2) * (1.5 if phrase in text or phrase in target else 1)
    rarest = max((term for term in present if term in text), key=present.__getitem__, default="")
    # A call that names a file is less use than what came back.
    return Match(
        original, score / (2 if original.source == "assistant" else 1), text.find(phrase if phrase in text else rarest)
    )


def excerpts(matches: Sequence[Match], offset: int | None = None, size: int = ANSWER_CHARS) -> str:
    """The best matches as exact text, in about `size` characters at most. With `offset`, a page of the first."""
    near = [match for match in matches[:5] if match.score >= 0.6 * matches[0].score]
    return "\n\n".join(_excerpts(near if offset is None else near[:1], offset, size))


def _excerpts(matches: Sequence[Match], offset: int | None, size: int) -> Iterator[str]:
    for number, match in enumerate(matches, 1):
        text, later = match.original.text, len(matches) - number
        share = size - min(later * 600, size // 4)
        start = min(max(offset, 0), len(text)) if offset is not None else _start(text, match.at, share)
        end = min(start + share, len(text))
        heading = f"--- {match.original.heading}"
        if end - start < len(text):
            heading += f" · characters {start}–{end} of {len(text)}"
            heading += f' · for more, query "{match.original.ref}" with offset {end if end < len(text) else 0}'
        size -= end - start
        yield f"{heading}\n{text[start:end]}"


def _start(text: str, at: int, share: int) -> int:
    start = min(max(at - share // 3, 0), max(len(text) - share, 0))
    line = text.find("\n", start, at) + 1
    return line if start and line else start
