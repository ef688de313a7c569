"""The real OpenCode, of either version, in a throwaway home."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from foldline.demo import binary
from foldline.demo.catalog import Model
from tests.harness.catalog import MODELS
from tests.harness.opencode1.opencode import OpenCode1
from tests.harness.opencode2 import OpenCode

__all__ = ["OpenCode", "throwaway"]


@contextmanager
def throwaway(
    root: Path | None = None, *, version: str | None = None, models: Iterable[Model] = MODELS, **options: Any
) -> Iterator[OpenCode]:
    """Takes the options of `OpenCode.throwaway`. By default the version is `FOLDLINE_OPENCODE_VERSION`'s."""
    kind = OpenCode1 if binary.major(version) == 1 else OpenCode
    with kind.throwaway(root, version=version, models=models, **options) as opencode:
        yield opencode
