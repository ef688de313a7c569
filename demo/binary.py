"""Finds the OpenCode binary, installing the pinned version on first use."""

import os
import platform
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import platformdirs
from filelock import FileLock

from foldline.core.errors import FoldlineError

VERSION = "2.2.5"
# Both are taken at import, before a test or the demo replaces HOME: npm needs the user's own cache and settings.
USER_ENV = dict(os.environ)
_CACHE = platformdirs.user_cache_path("foldline")
_INSTALL_SECONDS = 900
_WAY_OUT = "set FOLDLINE_OPENCODE to the path of an OpenCode 2 binary"


def chosen_version(version: str | None = None) -> str:
    return version or USER_ENV.get("FOLDLINE_OPENCODE_VERSION") or VERSION


def major(version: str | None = None) -> int:
    return 1 if chosen_version(version).startswith("1.") else 2


def find(version: str | None = None) -> Path:
    """`FOLDLINE_OPENCODE` stands in for the version that the environment chooses, and for no other."""
    version = chosen_version(version)
    if version == chosen_version() and (chosen := USER_ENV.get("FOLDLINE_OPENCODE")):
        if not (found := shutil.which(chosen)):
            raise FoldlineError(f"FOLDLINE_OPENCODE is {chosen}, which is not a program. Correct it or unset it.")
        return Path(found).absolute()
    package = f"opencode-{_platform()}" if major(version) == 1 else f"@opencode/cli-{_platform()}"
    folder = _CACHE / f"opencode-{version}"
    if not folder.exists():
        _CACHE.mkdir(parents=True, exist_ok=True)
        with FileLock(_CACHE / "install.lock", timeout=_INSTALL_SECONDS):
            if not folder.exists():
                _install(f"{package}@{version}", folder)
    return folder / "node_modules" / package / "bin" / ("opencode.exe" if sys.platform == "win32" else "opencode")


def _platform() -> str:
    system = platform.system().lower()
    cpu = "arm64" if platform.machine().lower() in ("arm64", "aarch64") else "x64"
    musl = system == "linux" and platform.libc_ver()[0] != "glibc"
    return f"{system}-{cpu}{'-musl' if musl else ''}"


def _install(package: str, folder: Path) -> None:
    if not (npm := shutil.which("npm", path=USER_ENV.get("PATH"))):
        raise FoldlineError(f"npm is needed to fetch OpenCode. Install Node.js, or {_WAY_OUT}.")
    print(f"Installing {package} into {folder}", file=sys.stderr)
    with tempfile.TemporaryDirectory(dir=_CACHE) as scratch:
        draft = Path(scratch) / "draft"
        draft.mkdir()
        command = [npm, "install", "--prefix", str(draft), "--no-audit", "--no-fund", "--ignore-scripts", package]
        done = subprocess.run(command, env=USER_ENV, capture_output=True, text=True, check=False)
        if done.returncode:
            cause = " ".join(done.stderr.splitlines()[:2])
            raise FoldlineError(f"npm could not install {package} ({cause}). Try again, or {_WAY_OUT}.")
        draft.rename(folder)


if __name__ == "__main__":
    try:
        print(find())
    except FoldlineError as error:
        sys.exit(str(error))
