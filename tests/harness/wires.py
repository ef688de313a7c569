"""One model for each way in which OpenCode reaches a provider. They all fit in one throwaway OpenCode."""

from collections.abc import Iterable
from dataclasses import replace

from foldline.demo.catalog import Model
from tests.harness.catalog import CLAUDE_PRICES

WINDOWS = (32_000, 60_000, 128_000, 200_000)

_CLAUDE = Model("", prices=CLAUDE_PRICES, api="anthropic", binds_thinking=True)
_RESPONSES = Model("", api="responses", always_reasons=True, partial_reuse=False)
_OPENAI = replace(_RESPONSES, input=200_000)  # left out, it would be filled in from OpenCode's own list
_AWS = {"region": "us-east-1"}

_MODELS = {
    "chat": Model("mock/200k"),
    "anthropic": replace(_CLAUDE, name="anthropic/claude-opus-5-5"),
    # For the provider `openai`, with a login or a key, OpenCode opens a WebSocket and sends no cap on the reply.
    "responses-ws": replace(_OPENAI, name="openai/gpt-5.5"),
    "responses-http": replace(_RESPONSES, name="openai-http/gpt-5.5", settings={"transport": "http"}),
    "chatgpt": replace(_OPENAI, name="openai/gpt-5.6-luna", prices=None, refuses_cap=True),
    "checkpoints": replace(_OPENAI, name="openai/gpt-5.4", checkpoints=True),
    "gemini": Model("google/gemini-3-pro", api="gemini", always_reasons=True, partial_reuse=False),
    "converse": replace(_CLAUDE, name="bedrock/us.anthropic.claude-opus-5-5", api="converse", settings=_AWS),
    "vertex": replace(
        _CLAUDE,
        name="vertex/claude-opus-5-5@default",
        package="@ai-sdk/google-vertex/anthropic",
        settings={"apiKey": None, "accessToken": "scripted-key", "project": "scripted", "location": "global"},
    ),
    "mantle": replace(
        _CLAUDE, name="mantle/anthropic.claude-opus-5-5", package="@ai-sdk/amazon-bedrock/mantle", settings=_AWS
    ),
    "alias": replace(_CLAUDE, name="work/smart", model_id="claude-opus-5-5"),
    "openrouter": Model(
        "router/anthropic/claude-sonnet-4.6",
        prices=CLAUDE_PRICES,
        package="@openrouter/ai-sdk-provider",
        dialect="openrouter",
    ),
    "deepseek": Model("deepseek/deepseek-v4-pro", always_reasons=True),
    "kimi": Model("moonshotai/kimi-k2.6", always_reasons=True),
    "mistral": Model("mistral/devstral-medium-latest", package="@ai-sdk/mistral", dialect="mistral"),
    "strict": Model("local/ministral-3", prices=None, template="alternating"),
    "qwen": Model("local/qwen3.6", prices=None, template="recent-reasoning"),
    "copilot": Model(
        "github-copilot/gpt-4.1",
        prices=None,
        package="@ai-sdk/github-copilot",
        dialect="copilot",
        reads=("text", "image"),  # OpenCode cannot put a PDF on this wire
    ),
}
# They read images and PDFs even where the real model does not, so that any scenario runs on any wire.
WIRES = {name: replace(model, reads=model.reads or ("text", "image", "pdf")) for name, model in _MODELS.items()}


def wire(name: str, window: int | None = None) -> Model:
    """The wire's model. With another window it has another name in OpenCode, and the same id at the provider."""
    model = WIRES[name]
    if window is None or window == model.context:
        return model
    return replace(aliased(model, f"{window // 1000}k"), context=window, input=model.input and window)


def aliased(model: Model, suffix: str) -> Model:
    """The same model at the provider, under another name in OpenCode."""
    return replace(model, name=f"{model.name}-{suffix}", model_id=model.real_id)


def every_wire(windows: Iterable[int] = WINDOWS) -> list[Model]:
    """The `models` for a throwaway OpenCode: each wire as it is, and at each of `windows`."""
    sized = (wire(name, window) for window in (None, *windows) for name in WIRES)
    return list({model.name: model for model in sized}.values())
