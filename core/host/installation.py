"""What `install` and `doctor` do to OpenCode itself. Apart from `config`, since it is slow to import."""

from foldline.core.host.opencode2 import config_edit, probe

__all__ = ["config_edit", "probe"]
