"""A whole session step by step, as the provider counted it: for the chart, the hit rate and the bill."""

from collections import defaultdict
from dataclasses import dataclass, field

from foldline.core.host.rows import Charge
from foldline.core.policy.marks import Guarded, PolicySet, Pruned
from foldline.core.policy.transcript import Change
from foldline.core.session.session import Session

_FOLDS = (None, Change.FOLD, Change.HANDOFF)  # None is OpenCode's own compaction


@dataclass(frozen=True, slots=True)
class Course:
    sizes: tuple[int, ...] = ()  # of each step's request
    events: dict[str, list[int]] = field(default_factory=dict)  # fold, squash, prune, guard, miss: after which steps
    trims: tuple[Pruned | Guarded, ...] = ()  # what prunes and the guard did
    hit_rate: float | None = None
    spent: float = 0


class Series:
    """Reads each row once. What a fork copied is drawn, but counted only for its parent."""

    def __init__(self, session: Session) -> None:
        self._copied = session.host.forked_at(session.info)
        self._reset()

    def _reset(self) -> None:
        self._seqs: set[int] = set()
        self._last = -1
        self._sizes: list[int] = []
        self._cuts: list[tuple[Change | None, int]] = []
        self._misses: list[int] = []
        self._prompt = self._cached = 0
        self._spent = 0.0
        self._built: object = None

    def course(self, session: Session) -> Course:
        last = session.history.last_seq
        if last < self._last or (self._last >= 0 and not session.host.has_row(session.id, self._last)):
            self._reset()
        if (last, len(session.sources.marks)) != self._built or self._last < last:
            for charge in session.host.charges(session.id, self._last, last + 1):
                self._take(charge)
            self._built, self._course = (last, len(session.sources.marks)), self._build(session)
        return self._course

    def _take(self, charge: Charge) -> None:
        seq, kind, usage, cost, change = charge
        self._last = seq
        self._seqs.add(seq)
        prompt, read = usage.prompt, usage.read
        if kind == "step":
            before = self._sizes[-1] if self._sizes else 0
            if self._cached and read < min(before, prompt) / 2:
                self._misses.append(len(self._sizes))
            self._sizes.append(prompt or before)  # a failed step reports nothing
        elif kind == "checkpoint":
            self._cuts.append((change, len(self._sizes)))
        if seq > self._copied or not self._copied:
            self._prompt, self._cached = self._prompt + prompt, self._cached + read
            self._spent += cost

    def _build(self, session: Session) -> Course:
        marks = [mark for mark in session.sources.marks if mark.seq in self._seqs and not isinstance(mark, PolicySet)]
        events = defaultdict[str, list[int]](list)
        for change, step in self._cuts:
            if change in (*_FOLDS, Change.SQUASH):
                events["fold" if change in _FOLDS else "squash"].append(step)
        trims = tuple(mark for mark in marks if isinstance(mark, Pruned | Guarded))
        for mark in trims:
            events[mark.kind].append(mark.step)
        # A rewrite that Foldline or the user caused is not a miss.
        meant = {mark.step for mark in marks} | {step for _, step in self._cuts}
        events["miss"] = [step for step in self._misses if step not in meant]
        hit_rate = self._cached / self._prompt if self._prompt else None
        return Course(tuple(self._sizes), dict(events), trims, hit_rate, self._spent)
