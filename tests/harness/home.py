"""A throwaway home, with the places in it that tests look at."""

from collections.abc import Mapping
from pathlib import Path

from foldline.demo import home
from tests.harness.project import Project, write_settings


class Home(home.Home):
    def __init__(self, root: Path) -> None:
        super().__init__(root)
        self.data_dir = Path(self.env["XDG_DATA_HOME"]) / "opencode"
        self.database = self.data_dir / "opencode.db"
        self.compress_dir = self.data_dir / "storage" / "plugin" / "compress"
        self.state_dir = self.compress_dir / "foldline"
        self.store_dir = self.state_dir  # the part of it that is about this version's sessions

    def project(self, name: str | None = None) -> Project:
        return Project(super().project(name).path)

    def configure(self, settings: Mapping[str, object] | str) -> Path:
        """Writes the global compress.jsonc."""
        return write_settings(self.config_dir, settings)
