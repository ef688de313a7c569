"""The models that a throwaway OpenCode is told about, and how each really behaves."""

from dataclasses import dataclass
from typing import Any, Literal

UNLISTED_LIMIT = 131_072


@dataclass(frozen=True)
class Prices:
    """Dollars per million tokens. With no `write` price, uncached tokens cost `input`."""

    input: float = 3
    output: float = 15
    read: float = 0.3
    write: float = 0


@dataclass(frozen=True)
class Model:
    name: str  # provider/model
    context: int = 200_000
    input: int | None = None
    output: int = 4096
    prices: Prices | None = Prices()
    api: Literal["openai", "anthropic"] = "openai"
    real_limit: int | None = None  # where it refuses, if not at the listed limit
    names_limit: bool = True  # whether a refusal for size gives the numbers
    partial_reuse: bool = True  # OpenAI only; if false, a change rewrites all after the system prompt
    binds_thinking: bool = False
    gateway: bool = False  # refuses `context_management`

    @property
    def provider(self) -> str:
        return self.name.partition("/")[0]

    @property
    def id(self) -> str:
        return self.name.partition("/")[2]

    @property
    def limit(self) -> int:
        return self.real_limit or min(filter(None, (self.context, self.input)), default=UNLISTED_LIMIT)

    def listing(self) -> dict[str, Any]:
        """Its entry in opencode.json."""
        entry: dict[str, Any] = {"limit": {"context": self.context, "output": self.output}}
        if self.input:
            entry["limit"]["input"] = self.input
        if prices := self.prices:
            cache = {"read": prices.read, "write": prices.write}
            entry["cost"] = {"input": prices.input, "output": prices.output, "cache": cache}
        return entry


def reference(name: str) -> dict[str, str]:
    """A model as OpenCode's API names it."""
    model = Model(name)
    return {"providerID": model.provider, "id": model.id}


_CLAUDE = Prices(write=3.75)

# The first is the default.
MODELS = (
    Model("mock/200k"),
    Model("mock/60k", context=60_000),
    Model("mock/32k", context=32_000),
    Model("mock/1m", context=1_000_000),
    Model("mock/input-40k", input=40_000),
    Model("mock/no-limit", context=0),
    Model("mock/unpriced", prices=None),
    Model("mock/overstated", real_limit=60_000),
    Model("mock/overstated-vague", real_limit=60_000, names_limit=False),
    Model("local/32k", context=32_000, prices=None),
    Model("local/no-limit", context=0, prices=None),
    Model("anthropic/claude-opus-5-5", prices=_CLAUDE, api="anthropic", binds_thinking=True),
    Model("anthropic/claude-sonnet-4-5", prices=_CLAUDE, api="anthropic"),
    Model("gateway/claude-opus-5-5", prices=_CLAUDE, api="anthropic", binds_thinking=True, gateway=True),
)
