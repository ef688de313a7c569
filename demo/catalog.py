"""The models that a throwaway OpenCode is told about, and how each really behaves."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

UNLISTED_LIMIT = 131_072
NAME_HEADER = "x-scripted-model"  # tells apart models that have the same id at the provider

Api = Literal["openai", "anthropic", "responses", "gemini", "converse"]
_PACKAGES: dict[Api, str] = {
    "openai": "@ai-sdk/openai-compatible",
    "anthropic": "@ai-sdk/anthropic",
    "responses": "@ai-sdk/openai",
    "gemini": "@ai-sdk/google",
    "converse": "@ai-sdk/amazon-bedrock",
}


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
    api: Api = "openai"
    real_limit: int | None = None  # where it refuses, if not at the listed limit
    names_limit: bool = True  # whether a refusal for size gives the numbers
    partial_reuse: bool = True  # where there are no markers; if false, a change rewrites all after the system prompt
    binds_thinking: bool = False
    gateway: bool = False  # refuses `context_management`
    reads: tuple[str, ...] = ()  # the kinds of input; by default, what OpenCode lists, or text and images
    model_id: str | None = None  # its id at the provider, if the name is an alias
    package: str | None = None  # if not the usual one for its API
    settings: Mapping[str, str | None] = field(default_factory=dict, hash=False)  # the provider's; None removes one
    dialect: Literal["openrouter", "mistral", "copilot"] | None = None  # of chat completions
    template: Literal["alternating", "recent-reasoning"] | None = None  # of a local server
    always_reasons: bool = False  # on every step with calls, and it wants that reasoning back
    refuses_cap: bool = False  # `max_output_tokens`, as on a ChatGPT login
    checkpoints: bool = False  # OpenCode leaves its compaction to the provider

    @property
    def provider(self) -> str:
        return self.name.partition("/")[0]

    @property
    def id(self) -> str:
        return self.name.partition("/")[2]

    @property
    def real_id(self) -> str:
        return self.model_id or self.id

    @property
    def limit(self) -> int:
        return self.real_limit or min(filter(None, (self.context, self.input)), default=UNLISTED_LIMIT)

    def listing(self) -> dict[str, Any]:
        """Its entry in opencode.json."""
        entry: dict[str, Any] = {"limit": {"context": self.context, "output": self.output}}
        if self.input:
            entry["limit"]["input"] = self.input
        entry["cost"] = []  # left out, it would be filled in from OpenCode's own list
        if prices := self.prices:
            cache = {"read": prices.read, "write": prices.write}
            entry["cost"] = {"input": prices.input, "output": prices.output, "cache": cache}
        if self.reads:
            entry["capabilities"] = {"input": list(self.reads)}
        if self.model_id:
            entry |= {"modelID": self.model_id, "headers": {NAME_HEADER: self.name}}
        if self.checkpoints:
            entry["settings"] = {"compaction": {"type": "native"}}
        return entry

    def provider_listing(self, url: str) -> dict[str, Any]:
        """Its provider's entry in opencode.json, with no models yet."""
        settings = {"baseURL": f"{url}/{self.provider}/v1", "apiKey": "scripted-key", **self.settings}
        return {
            "package": f"aisdk:{self.package or _PACKAGES[self.api]}",
            "settings": {key: value for key, value in settings.items() if value is not None},
            "models": {},
        }


def reference(name: str) -> dict[str, str]:
    """A model as OpenCode's API names it."""
    model = Model(name)
    return {"providerID": model.provider, "id": model.id}
