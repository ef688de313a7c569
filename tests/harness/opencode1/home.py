"""A throwaway home directory for 1.x."""

import json
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from foldline.core.host import bridge
from tests.harness.home import Home
from tests.harness.opencode1.config import translate
from tests.harness.project import Project

_LOCK = {"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}}


def skip_npm_install(config_dir: Path) -> None:
    """1.x runs npm in each config folder, unless the folder looks installed."""
    (config_dir / "node_modules").mkdir(parents=True, exist_ok=True)
    (config_dir / "package-lock.json").write_text(json.dumps(_LOCK), "utf-8")


class Home1(Home):
    def __init__(self, root: Path) -> None:
        super().__init__(root)
        self.env |= {"OPENCODE_DISABLE_DEFAULT_PLUGINS": "1", "OPENCODE_DISABLE_LSP_DOWNLOAD": "1"}
        self.store_dir = self.state_dir / "opencode1"
        self.update_config({"share": "disabled"})
        skip_npm_install(self.config_dir)

    def native_config(self, config: Mapping[str, Any]) -> dict[str, Any]:
        return translate(config)

    def add_bridge(self) -> None:
        self.bridge_file.write_bytes(bridge.render(self.bridge_file))
        shutil.copy(Path(__file__).with_name("idle.js"), self.bridge_file.parent)

    def project(self, name: str | None = None) -> Project:
        project = super().project(name)
        skip_npm_install(project.path / ".opencode")
        return project
