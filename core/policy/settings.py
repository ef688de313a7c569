"""The settings in force for one session, with their defaults."""

from dataclasses import dataclass
from typing import Literal

Profile = Literal["exact", "lean"]
Permission = Literal["allow", "ask", "deny"]


@dataclass(frozen=True, slots=True)
class LocalModels:
    models: tuple[str, ...] = ()
    threshold: float = 68
    fallback_context_limit: int = 131_072
    summary_max_tokens: int = 1_200
    auto_resume: bool = True
    summary_prompt: str | None = None
    resume_prompt: str | None = None


@dataclass(frozen=True, slots=True)
class Settings:
    enabled: bool = True
    debug: bool = False
    daily_log: bool = False
    protected_turns: int = 3
    auto: bool = True
    ratio: float = 0.9
    threshold: int = 432_000
    commands: bool = True
    permission: Permission = "allow"
    protected_files: tuple[str, ...] = ()
    profile: Profile = "exact"
    local: LocalModels = LocalModels()
