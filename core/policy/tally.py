"""What a session has saved so far."""

from dataclasses import dataclass, replace

from foldline.core.policy.model import Model, Tariff


@dataclass(frozen=True, slots=True)
class Usage:
    """A provider's count for one response. `input` leaves out the cached tokens."""

    input: int = 0
    output: int = 0
    read: int = 0
    write: int = 0

    @property
    def prompt(self) -> int:
        return self.input + self.read + self.write

    def cost(self, tariff: Tariff) -> float:
        uncached = self.input * tariff.input + self.write * tariff.write
        return uncached + self.read * tariff.read + self.output * tariff.output


@dataclass(frozen=True, slots=True)
class Tally:
    """Savings are against sending the same history unmanaged, up to the window, from a warm cache."""

    prompt: int = 0  # tokens sent
    cached: int = 0  # those of them that were read from the cache
    hidden: int = 0  # tokens that the next request leaves out
    tokens: int = 0  # not sent, summed over requests
    dollars: float = 0  # net of rewrites and summaries

    @property
    def hit_rate(self) -> float | None:
        return self.cached / self.prompt if self.prompt else None

    def answered(self, usage: Usage, model: Model, summary: bool) -> "Tally":
        counted = replace(self, prompt=self.prompt + usage.prompt, cached=self.cached + usage.read)
        if summary:
            return counted._paid(usage.cost(model.tariff), model.tariff)
        spared = max(min(self.hidden, model.window - usage.prompt), 0)
        return replace(counted, tokens=self.tokens + spared)._paid(-spared * model.tariff.read, model.tariff)

    def changed(self, freed: int, rewritten: int, tariff: Tariff) -> "Tally":
        return replace(self, hidden=max(self.hidden + freed, 0))._paid(tariff.rewrite_cost(rewritten), tariff)

    def reset(self) -> "Tally":
        """After a native compaction, which an unmanaged session would have had too."""
        return replace(self, hidden=0)

    def _paid(self, amount: float, tariff: Tariff) -> "Tally":
        return replace(self, dollars=self.dollars - amount) if tariff.priced else self

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(
            self.prompt + other.prompt,
            self.cached + other.cached,
            self.hidden + other.hidden,
            self.tokens + other.tokens,
            self.dollars + other.dollars,
        )
