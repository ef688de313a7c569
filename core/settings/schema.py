"""The keys of compress.jsonc. A field's name is its name in `Settings`; its alias is the key in the file."""

import json
from collections.abc import Iterator
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field
from pydantic.fields import FieldInfo

from foldline.core.policy.settings import Permission, Profile, Settings

_DEFAULT = Settings()
# JSON has one kind of number, so 1.5e5 is a whole one.
_Whole = Annotated[int, BeforeValidator(lambda n: int(n) if isinstance(n, float) and n.is_integer() else n)]


class _Section(BaseModel):
    model_config = ConfigDict(
        strict=True, allow_inf_nan=False, field_title_generator=lambda name, field: field.alias or name
    )


class AutoCompression(_Section):
    auto: bool = Field(_DEFAULT.auto, alias="enabled", description="Ask the agent for a fold when one is due.")
    ratio: float = Field(
        _DEFAULT.ratio,
        alias="contextWindowRatio",
        gt=0,
        le=1,
        description="A fold is due when the context reaches this share of the model's window.",
    )
    threshold: _Whole = Field(
        _DEFAULT.threshold,
        alias="tokenThreshold",
        gt=0,
        description="A fold is due when the context reaches this many tokens, if that comes first.",
    )
    protected_turns: _Whole = Field(
        _DEFAULT.protected_turns,
        alias="protectedTurns",
        ge=0,
        description="The same as the top-level `protectedTurns`, which wins if a file has both.",
    )


class Commands(_Section):
    commands: bool = Field(_DEFAULT.commands, alias="enabled", description="Offer `/compress` in OpenCode.")


class CompressTool(_Section):
    permission: Permission = Field(
        _DEFAULT.permission,
        description="Whether the agent may fold and squash. With `deny` the tools are gone and pruning goes on.",
    )


class Tools(_Section):
    compress: CompressTool = Field(default_factory=CompressTool.model_construct, description="The `compress` tool.")


class LocalModels(_Section):
    models: list[str] = Field(
        list(_DEFAULT.local.models),
        description="Globs over `provider/model`, such as `llama.cpp/*`. These models hand off in place of a fold.",
    )
    threshold: float = Field(
        _DEFAULT.local.threshold, ge=1, le=100, description="A handoff is due at this percentage of the window."
    )
    fallback_context_limit: _Whole = Field(
        _DEFAULT.local.fallback_context_limit,
        alias="fallbackContextLimit",
        gt=0,
        description="The window, in tokens, that is assumed for a local model with no known limit.",
    )
    summary_max_tokens: _Whole = Field(
        _DEFAULT.local.summary_max_tokens,
        alias="summaryMaxTokens",
        gt=0,
        description="The longest handoff summary, in tokens.",
    )
    auto_resume: bool = Field(
        _DEFAULT.local.auto_resume,
        alias="autoResume",
        description="Resume unfinished work after a handoff. A subagent always resumes.",
    )
    summary_prompt: str | None = Field(
        _DEFAULT.local.summary_prompt, alias="summaryPrompt", description="Replaces the prompt that asks for a handoff."
    )
    resume_prompt: str | None = Field(
        _DEFAULT.local.resume_prompt, alias="resumePrompt", description="Replaces the prompt that resumes the work."
    )


class SettingsFile(_Section):
    """Foldline's settings. Every key is optional."""

    model_config = ConfigDict(title="compress.jsonc")

    enabled: bool = Field(
        _DEFAULT.enabled,
        description="Manage sessions. When false, existing blocks are still sent, and OpenCode's own compaction "
        "is called on near the limit.",
    )
    debug: bool = Field(
        _DEFAULT.debug, description="Save snapshots of outgoing requests: the only log that holds conversation text."
    )
    daily_log: bool = Field(
        _DEFAULT.daily_log, alias="dailyLog", description="Log one line per action. Follows `debug` when unset."
    )
    protected_turns: _Whole = Field(
        _DEFAULT.protected_turns,
        alias="protectedTurns",
        ge=0,
        description="How many of the newest steps a fold keeps verbatim.",
    )
    auto_compression: AutoCompression = Field(
        default_factory=AutoCompression.model_construct, alias="autoCompression", description="When a fold is due."
    )
    commands: Commands = Field(default_factory=Commands.model_construct, description="The slash command.")
    tools: Tools = Field(default_factory=Tools.model_construct, description="The tools that the agent gets.")
    protected_files: list[str] = Field(
        list(_DEFAULT.protected_files),
        alias="protectedFilePatterns",
        description="Globs. Tool outputs about these files are never pruned.",
    )
    profile: Profile = Field(
        _DEFAULT.profile, description="`exact` prunes only old tool outputs; `lean` hides more, to save more."
    )
    local: LocalModels = Field(
        default_factory=LocalModels.model_construct,
        alias="localModels",
        description="Models for which prefill is the wait.",
    )

    def values(self) -> dict[str, Any]:
        """What the file sets, by its name in `Settings`, with `local.` before the names in `LocalModels`."""
        sections = {"auto_compression", "commands", "tools", "local"}
        return {
            **self.auto_compression.model_dump(exclude_unset=True),
            **self.commands.model_dump(exclude_unset=True),
            **self.tools.compress.model_dump(exclude_unset=True),
            **{f"local.{name}": value for name, value in self.local.model_dump(exclude_unset=True).items()},
            **self.model_dump(exclude_unset=True, exclude=sections),
        }


def all_keys(section: type[BaseModel] = SettingsFile) -> Iterator[tuple[tuple[str, ...], FieldInfo]]:
    """Every key by its path in the file, each section before the keys inside it."""
    for name, field in section.model_fields.items():
        key = field.alias or name
        yield (key,), field
        if isinstance(field.annotation, type) and issubclass(field.annotation, BaseModel):
            yield from (((key, *path), inner) for path, inner in all_keys(field.annotation))


def schema() -> str:
    """The text of compress.schema.json."""
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return json.dumps(dialect | SettingsFile.model_json_schema(), indent=2) + "\n"


def reference_table() -> str:
    """Every setting, as Markdown for the manual."""
    rows = [
        f"| `{'.'.join(path)}` | `{json.dumps(field.default)}` | {field.description} |"
        for path, field in all_keys()
        if not field.default_factory
    ]
    return "\n".join(["| Key | Default | Meaning |", "| --- | --- | --- |", *rows]) + "\n"


if __name__ == "__main__":
    print(schema(), end="")
