"""A project with an install of its own is renamed, moved or copied; and names that are not UTF-8."""

import os
import shutil
import subprocess
import sys

import pytest

from foldline.core.host import bridge
from foldline.demo.server import until
from tests.harness.home import Home
from tests.harness.project import Project

NOT_UTF_8 = os.fsdecode(b"caf\xe9") if sys.platform == "linux" else ""
any_bytes = pytest.mark.skipif(not NOT_UTF_8, reason="needs a system whose names are any bytes")


@pytest.fixture
def home(tmp_path):
    home = Home(tmp_path)
    (tools := tmp_path / "bin").mkdir()
    (tools / "git").symlink_to(shutil.which("git"))
    home.env["PATH"] = str(tools)  # with no OpenCode on it, install starts no server
    return home


def tree(folder):
    return {path.relative_to(folder): path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def repository(home, name="old"):
    (folder := home.root / name / "sub").mkdir(parents=True)
    subprocess.run(["git", "init", "-q"], cwd=folder.parent, check=True)
    return folder.parent


def run(home, command, project):
    home.cli(command, "--project", "--yes", cwd=project)


@pytest.mark.parametrize(
    ("installed", "was", "now", "again"),
    [("old", "old", "new", False), ("old/sub", "old", "new", False), ("old/sub", "old/sub", "old/lib", True)],
)
def test_uninstall_undoes_everything_after_a_rename(home, installed, was, now, again):
    before = tree(repository(home) / ".git")
    run(home, "install", home.root / installed)
    (home.root / was).rename(home.root / now)
    project, top = home.root / installed.replace(was, now), home.root / now.partition("/")[0]
    if again:
        run(home, "install", project)
        assert not subprocess.check_output(["git", "status", "--porcelain"], cwd=top)
    run(home, "uninstall", project)

    assert not (project / ".opencode").exists()
    assert tree(top / ".git") == before
    assert not list(home.state_dir.glob("installs/*"))


@pytest.mark.parametrize("order", [("old", "copy"), ("copy", "old")])
def test_a_copy_and_its_original_are_undone_one_by_one(home, order):
    before = tree(repository(home))
    run(home, "install", home.root / "old")
    shutil.copytree(home.root / "old", home.root / "copy")
    first, second = (home.root / name for name in order)
    installed = tree(second)

    run(home, "uninstall", first)
    assert (tree(first), tree(second)) == (before, installed)
    run(home, "uninstall", second)
    assert tree(second) == before


@pytest.mark.parametrize("knows_its_place", [True, False])
def test_a_moved_bridge_updates_itself_and_manages_sessions(fresh_opencode, knows_its_place):
    opencode = fresh_opencode(bridge=False)
    home, moved = opencode.home, opencode.home.root / "moved"
    run(home, "install", opencode.project.path)
    opencode.project.path.rename(moved)
    file = moved / ".opencode" / "plugins" / bridge.FILE_NAME
    older = file.read_text("utf-8").replace(bridge.build(), "older")
    file.write_text(older if knows_its_place else older.replace("INSTALL.path = currentPath()", ""), "utf-8")
    session = opencode.session(project=Project(moved)).work(4)

    until(lambda: bridge.stamp_of(file)["build"] == bridge.build(), "the bridge to update itself")
    if opencode.major == 1:
        opencode.restart()
    until(lambda: "compress" in session.next_request().tools and "bridge connected" in session.cli("status").stdout)
    assert session.fold("parser").next_request().block_topics == ["parser"]
    run(home, "uninstall", moved)
    assert {path.name for path in tree(moved / ".opencode")} <= {"node_modules", "package-lock.json"}  # those of 1.x


@any_bytes
@pytest.mark.parametrize("words", ["--session {} status", "split --session {}", "recall {}", "pin {}", "fold now {}"])
def test_an_argument_that_is_not_utf_8_is_one_line_of_error(home, words):
    done = home.cli(*words.format(NOT_UTF_8).split(), check=False)

    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert "'caf?' is not UTF-8" in done.stderr


@any_bytes
def test_a_directory_or_file_whose_name_is_not_utf_8_just_works(opencode, home):
    session = opencode.session().work(4).fold("parser")
    (opencode.project.path / ".git").mkdir(exist_ok=True)
    (below := opencode.project.path / NOT_UTF_8).mkdir()
    opencode.home.cli("export", NOT_UTF_8, cwd=below)
    assert "parser" in (below / NOT_UTF_8).read_text("utf-8")
    assert session.id in opencode.home.cli("status", cwd=below).stdout

    top = repository(home)
    (project := top / NOT_UTF_8).mkdir()
    before = tree(top)
    run(home, "install", project)
    run(home, "uninstall", project)
    assert tree(top) == before


@pytest.mark.skipif(sys.platform == "win32", reason="Windows keeps a directory that is in use")
def test_a_directory_that_is_gone_is_one_line_of_error(home):
    gone = home.project().path
    home.command = ("/bin/sh", "-c", f'{shutil.which("rm")} -r "$PWD" && exec "$@"', "sh", *home.command)
    done = home.cli("doctor", cwd=gone, check=False)

    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
