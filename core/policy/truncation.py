"""Notices a server that cuts requests down to its real window and says nothing: its counts stop growing."""

from dataclasses import dataclass

_STALLS = 2
_LEAST_GROWTH = 200  # tokens. Less than this is lost in the estimate's error


@dataclass(frozen=True, slots=True)
class Plateau:
    """The highest count since the history was last made smaller."""

    peak: int = 0
    stalls: int = 0  # requests since then that grew while their count did not

    @property
    def reached(self) -> bool:
        return self.stalls >= _STALLS

    def after(self, before: int, reported: int, added: float, prompted: bool) -> "Plateau":
        """Takes in the count of a request that only added to the one counted as `before`.

        `added` is the size of the new outputs and prompts. It leaves out the model's own reasoning, which a provider
        need not keep. A provider may also drop all earlier reasoning once it is `prompted` anew, and count far less.
        """
        peak = self.peak if self.stalls else max(self.peak, before)
        if reported > peak * 1.02:
            return Plateau(reported)
        fell = reported < before * 0.995
        stalled = added >= _LEAST_GROWTH and reported - before < added / 4 and not (prompted and fell)
        # A server that makes room by halves falls that far. One that leaves cached tokens out falls further.
        return Plateau(peak, self.stalls + (stalled and reported >= 0.45 * peak))
