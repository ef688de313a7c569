"""What `install` and `doctor` do to OpenCode itself. Apart from `config`, since it is slow to import."""

from foldline.core.host import probe
from foldline.core.host.opencode1 import probe as probe1
from foldline.core.host.opencode2 import config_edit
from foldline.core.host.opencode2 import probe as probe2

__all__ = ["config_edit", "load_failure", "probe"]


def load_failure(binary: str, major: int) -> str | None:
    """Why OpenCode refuses the bridge, or None if it loads it. Raises `probe.Inconclusive` if there is no telling."""
    return probe1.load_failure(binary) if major == 1 else probe2.load_failure(binary)
