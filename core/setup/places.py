"""Where a bridge is installed: for every project, or for one."""

from pathlib import Path

from foldline.core.host import bridge
from foldline.core.host import config as opencode_config


def global_bridge() -> Path:
    return _bridge_in(opencode_config.global_dir())


def project_bridge(project: Path) -> Path:
    return _bridge_in(project / ".opencode")


def bridges(directory: Path) -> list[Path]:
    """The bridges that OpenCode finds from `directory`. It loads the first."""
    return [path for folder in opencode_config.config_dirs(directory) if bridge.stamp_of(path := _bridge_in(folder))]


def _bridge_in(config_dir: Path) -> Path:
    return config_dir / "plugins" / bridge.FILE_NAME
