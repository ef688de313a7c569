"""A throwaway home directory, set up for OpenCode and Foldline."""

import json
import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from itertools import count
from pathlib import Path
from typing import Any

from foldline.core.errors import FoldlineError
from foldline.core.host import bridge
from foldline.demo.project import Project
from foldline.demo.reply import PATIENCE

# Nothing else is passed on, so that the user's API keys and OpenCode settings stay out.
_INHERITED = ("PATH", "LANG", "LC_ALL", "TERM", "COLORTERM", "TMPDIR", "TEMP", "SYSTEMROOT", "COMSPEC", "PATHEXT")
# Left on, these look for model servers on the user's machine.
_NO_DISCOVERY = [f"-opencode.provider.{name}" for name in ("lmstudio", "ollama", "vllm")]


def isolation(root: Path) -> dict[str, str]:
    """The variables that keep a process inside `root`."""
    return {
        "HOME": str(root),
        "USERPROFILE": str(root),
        "XDG_CONFIG_HOME": str(root / ".config"),
        "XDG_DATA_HOME": str(root / ".local" / "share"),
        "XDG_STATE_HOME": str(root / ".local" / "state"),
        "XDG_CACHE_HOME": str(root / ".cache"),
        "TIKTOKEN_CACHE_DIR": str(root / ".cache" / "tiktoken"),
        "FOLDLINE_OFFLINE": "1",
    }


class Home:
    def __init__(self, root: Path) -> None:
        self.root = root.resolve()
        self.env = {
            **{name: os.environ[name] for name in _INHERITED if name in os.environ},
            **isolation(self.root),
            "OPENCODE_DISABLE_MODELS_FETCH": "1",
            "OPENCODE_DISABLE_AUTOUPDATE": "1",
            "OPENCODE_DISABLE_FREE_MODELS": "1",
        }
        self.command: Sequence[str] = (sys.executable, "-m", "foldline.app")
        self.config_dir = Path(self.env["XDG_CONFIG_HOME"]) / "opencode"
        self.config_file = self.config_dir / "opencode.json"
        self.bridge_file = self.config_dir / "plugins" / bridge.FILE_NAME
        self._projects = count(1)
        self.bridge_file.parent.mkdir(parents=True, exist_ok=True)
        self.update_config({"plugins": []})

    def native_config(self, config: Mapping[str, Any]) -> dict[str, Any]:
        """These keys of opencode.json, as this home's OpenCode is to be given them."""
        return {**config, "plugins": [*config["plugins"], *_NO_DISCOVERY]} if "plugins" in config else {**config}

    def update_config(self, config: Mapping[str, Any]) -> None:
        """Sets top-level keys of opencode.json."""
        current = json.loads(self.config_file.read_bytes()) if self.config_file.exists() else {}
        self.config_file.write_text(json.dumps(current | self.native_config(config), indent=2), "utf-8")

    def add_bridge(self) -> None:
        self.bridge_file.write_bytes(bridge.render(self.bridge_file))
        self.update_config({"compaction": {"auto": False}})

    def project(self, name: str | None = None) -> Project:
        return Project(self.root / "projects" / (name or f"project-{next(self._projects)}"))

    def cli(
        self, *args: str, cwd: Path | None = None, check: bool = True, env: Mapping[str, str] | None = None
    ) -> subprocess.CompletedProcess[str]:
        """Runs `foldline` in this home."""
        done = subprocess.run(
            [*self.command, *args],
            env={**self.env, **(env or {})},
            cwd=cwd or self.root,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            timeout=PATIENCE,
            check=False,
        )
        if check and done.returncode:
            raise FoldlineError(f"`foldline {' '.join(args)}` failed: {(done.stderr or done.stdout).strip()}")
        return done
