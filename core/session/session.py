"""One session at one moment. The engine, the pane and the CLI all see it through this, and nothing here changes it."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from foldline.core.host.api import Host, SessionInfo
from foldline.core.policy.context import Context
from foldline.core.policy.marks import Mark
from foldline.core.policy.model import Model
from foldline.core.policy.settings import Settings
from foldline.core.policy.size import Limits, Scale
from foldline.core.session.compose import Composed, compose
from foldline.core.session.history import History
from foldline.core.session.originals import Original
from foldline.core.session.sources import Sources
from foldline.core.session.terms import Terms
from foldline.core.state.cut import Cut
from foldline.core.state.session_state import State


class Revision(NamedTuple):
    """Changes whenever the context does, other than by new entries at its end."""

    composition: str = ""  # changes with anything but a prune
    pruned_through: int = 0


@dataclass(frozen=True, slots=True)
class Session:
    """It holds until its `SessionReader` next reads, since the history and the context grow in place."""

    sources: Sources
    terms: Terms
    composed: Composed
    revision: Revision
    state: State
    scale: Scale
    limits: Limits
    problems: tuple[str, ...]  # with the settings or with Foldline's own files

    @property
    def id(self) -> str:
        return self.sources.info.id

    @property
    def info(self) -> SessionInfo:
        return self.sources.info

    @property
    def host(self) -> Host:
        return self.sources.host

    @property
    def history(self) -> History:
        return self.sources.history

    @property
    def settings(self) -> Settings:
        return self.terms.settings

    @property
    def model(self) -> Model:
        return self.terms.model

    @property
    def context(self) -> Context:
        return self.composed.context

    @property
    def size(self) -> int:
        """Of the next request, in the provider's tokens."""
        return self.scale.size(self.composed.context)

    @property
    def requested(self) -> float:
        """When the cache was last renewed, or 0."""
        last = self.history.last_response
        return self.state.requested or (last.time if last else 0)

    @property
    def now(self) -> tuple[int, int, float]:
        """The row, step and time of a mark that is made now."""
        return self.history.last_seq, self.history.step, time.time()

    def count(self, text: str) -> int:
        return self.sources.count(text)

    def original(self, ref: str) -> Original:
        return self.sources.original(ref, self.context.blocks)

    def with_changes(self, marks: Sequence[Mark] = (), cut: Cut | None = None) -> Composed:
        """The context as it would be with these added."""
        return compose(self.sources, self.context, marks, [cut] if cut else [])
