"""opencode.json, translated from OpenCode 2's keys to those of 1.x."""

from collections.abc import Iterable, Mapping
from typing import Any

from foldline.demo.catalog import Model
from tests.harness.opencode1.tools import TO_1

Json = dict[str, Any]

_UNUSABLE_PACKAGES = {
    "@ai-sdk/google-vertex/anthropic": "1.x asks Google for a token before each request to Vertex",
    "@ai-sdk/amazon-bedrock/mantle": "the Mantle package of 1.x does not speak Anthropic's API",
}


def obstacle(model: Model) -> str | None:
    """Why 1.x cannot use this model, if it cannot."""
    if model.checkpoints:
        return "1.x never leaves its compaction to the provider"
    if model.refuses_cap:
        return "without a real ChatGPT login, 1.x sends the cap on the reply that this wire refuses"
    return _UNUSABLE_PACKAGES.get(model.package or "")


def translate(config: Mapping[str, Any]) -> Json:
    """Keys that are the same on both versions, or already in the form of 1.x, pass through."""
    translated: Json = {}
    for key, value in config.items():
        match key:
            case "providers":
                usable = {name: entry for name, entry in value.items() if _package(entry) not in _UNUSABLE_PACKAGES}
                translated["provider"] = {name: _provider(entry) for name, entry in usable.items()}
                translated["enabled_providers"] = list(usable)
            case "permissions":
                translated["permission"] = _permission(value)
            case "agents":
                translated["agent"] = {name: translate(agent) for name, agent in value.items()}
            case "plugins":
                translated["plugin"] = [name for name in value if not name.startswith("-")]
            case "compaction":
                translated[key] = _compaction(value)
            case _:
                translated[{"system": "prompt", "commands": "command", "snapshots": "snapshot"}.get(key, key)] = value
    return translated


def _package(provider: Json) -> str:
    return str(provider.get("package", "")).removeprefix("aisdk:")


def _provider(entry: Json) -> Json:
    models = {name: _model(listing) for name, listing in entry.get("models", {}).items()}
    return _present(npm=_package(entry) or None, options=entry.get("settings"), models=models)


def _model(listing: Json) -> Json:
    cost = listing.get("cost")
    if cost is not None:
        prices = cost or {"input": 0, "output": 0, "cache": {"read": 0, "write": 0}}
        cache = {f"cache_{kind}": price for kind, price in prices.get("cache", {}).items()}
        cost = {"input": prices["input"], "output": prices["output"], **cache}
    reads = listing.get("capabilities", {}).get("input", ["text", "image"])
    return _present(
        id=listing.get("modelID"),
        status="active",  # 1.x drops a model that its own list calls deprecated
        limit=listing.get("limit"),
        cost=cost,
        headers=listing.get("headers"),
        modalities={"input": reads, "output": ["text"]},
    )


def _permission(rules: Iterable[Json]) -> Json:
    permission: Json = {}
    for rule in rules:
        permission.setdefault(TO_1.tool(rule["action"]), {})[rule["resource"]] = rule["effect"]
    # Some permissions take no patterns.
    return {action: effects["*"] if list(effects) == ["*"] else effects for action, effects in permission.items()}


def _compaction(settings: Json) -> Json:
    same = {key: value for key, value in settings.items() if key not in ("buffer", "keep")}
    kept = settings.get("keep", {}).get("tokens")
    return same | _present(reserved=settings.get("buffer"), preserve_recent_tokens=kept)


def _present(**fields: object) -> Json:
    return {name: value for name, value in fields.items() if value is not None}
