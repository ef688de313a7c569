"""Keeps a project install out of the team's repository."""

import os
import re
import subprocess
from pathlib import Path

from foldline.core.errors import FoldlineError


def is_tracked(project: Path, path: Path) -> bool:
    return _in_repository(project) and bool(_git(project, "--literal-pathspecs", "ls-files", "--", str(path)))


def would_commit(project: Path, path: Path) -> bool:
    """Whether `git add` would pick up this untracked file. A `!` rule in .gitignore outranks our exclusion."""
    untracked = ("--literal-pathspecs", "ls-files", "--others", "--exclude-standard", "--", str(path))
    return _in_repository(project) and bool(_git(project, *untracked))


def exclusions(project: Path, files: list[Path]) -> tuple[Path, list[str]]:
    """An ignore file that is never committed, and the lines in it that hide `files`, which lie in `.opencode`."""
    if _in_repository(project):
        ignore_file = (project / _git(project, "rev-parse", "--git-path", "info/exclude")).resolve()
        prefix = _git(project, "rev-parse", "--show-prefix")
        names = [prefix + file.relative_to(project).as_posix() for file in files]
    else:  # in case it becomes a repository later
        ignore_file = project / ".opencode" / ".gitignore"
        names = [file.relative_to(ignore_file.parent).as_posix() for file in (*files, ignore_file)]
    return ignore_file, ["/" + re.sub(r"[\\*?\[]", r"\\\g<0>", name) for name in names]


def _in_repository(project: Path) -> bool:
    return any((folder / ".git").exists() for folder in (project, *project.parents))


def _git(project: Path, *arguments: str) -> str:
    try:
        done = subprocess.run(["git", *arguments], cwd=project, capture_output=True, stdin=subprocess.DEVNULL)
    except OSError as error:
        raise FoldlineError("git is needed to keep Foldline out of this repository. Put it on the PATH.") from error
    if done.returncode:
        reason = os.fsdecode(done.stderr).partition("\n")[0]
        raise FoldlineError(f"git cannot read this repository ({reason}). Fix that, and run this again.")
    return os.fsdecode(done.stdout).rstrip("\r\n")
