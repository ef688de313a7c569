"""OpenCode's own configuration, which can be read and changed before it has any store."""

from foldline.core.host.opencode2.config import (
    FILE_NAMES,
    Layer,
    auto_compaction_layer,
    config_dirs,
    global_dir,
    layers,
    layers_in,
    project_config_disabled,
)

__all__ = [
    "FILE_NAMES",
    "Layer",
    "auto_compaction_layer",
    "config_dirs",
    "global_dir",
    "layers",
    "layers_in",
    "project_config_disabled",
]
