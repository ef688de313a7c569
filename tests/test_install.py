import json
import os
import sqlite3
import stat
import subprocess
import sys
from contextlib import closing

import psutil
import pytest

from foldline.core.disk import paths
from foldline.core.errors import FoldlineError
from foldline.core.host import bridge
from foldline.core.host.config import auto_compaction_layer
from foldline.core.setup.install import plan_global, plan_project
from foldline.core.setup.uninstall import plan_uninstall
from foldline.demo import binary
from tests.harness.home import Home

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX links, modes or terminals")


@pytest.fixture
def home(tmp_path, monkeypatch):
    """With no OpenCode on the PATH."""
    home = Home(tmp_path / "Zoë's home")
    for name, value in home.env.items():
        monkeypatch.setenv(name, value)
    home.env["PATH"] = ""
    home.bridge_file.parent.rmdir()
    home.config_file.unlink()
    return home


def install(project=None):
    plan = plan_project(project) if project else plan_global()
    plan.place_bridge()
    plan.switch_off_compaction()
    return plan


def uninstall(directory):
    plan_uninstall(directory, only_project=False).apply()


def is_off(directory):
    layer = auto_compaction_layer(directory)
    return layer is not None and layer.auto_compaction is False


def tree(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def git(folder, *arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.test"]
    return subprocess.check_output(["git", *identity, *arguments], cwd=folder, text=True)


@pytest.fixture
def repository(home):
    folder = home.root / "team répo"
    folder.mkdir()
    git(folder, "init", "-q")
    (folder / "opencode.json").write_text('{"compaction": {"auto": true}}')
    git(folder, "add", ".")
    git(folder, "commit", "-qm", "Start")
    return folder


REAL_FILES = {
    "none": {},
    "empty": {"opencode.json": ""},
    "only a comment": {"opencode.jsonc": "// later"},
    "empty object": {"opencode.json": "{}"},
    "comments": {"opencode.jsonc": '// a {\n{ /* b */\n  "model" /* c */ : "x//y" // d\n} // e'},
    "trailing commas": {"opencode.jsonc": '{\n  "$schema": "s",\n  "instructions": ["a",],\n}\n'},
    "tabs and CRLF": {"opencode.json": '{\r\n\t"model": "a/b"\r\n}\r\n'},
    "BOM and non-ASCII": {"opencode.json": '\ufeff{\n  "username": "Zoë 日本 🙂"\n}'},
    "commented out": {"opencode.jsonc": '{\n  // "compaction": { "auto": false },\n  "model": "a/b"\n}'},
    "other keys": {"opencode.json": '{\n  "compaction": {\n    "buffer": 9000\n  }\n}'},
    "on": {"opencode.json": '{"compaction": {"auto": true, "buffer": 9000}}'},
    "already off": {"opencode.json": '{"compaction": {"auto": false}}'},
    "an agent of that name": {"opencode.json": '{"agents": {"compaction": {"model": "a/b"}}}'},
    "both files": {"opencode.json": '{"model": "a/b"}', "opencode.jsonc": "{ /* mine */ }"},
    "both disagree": {
        "opencode.json": '{"compaction": {"auto": false}}',
        "opencode.jsonc": '{"compaction": {"auto": true}}',
    },
}


@pytest.mark.parametrize("files", REAL_FILES.values(), ids=REAL_FILES)
def test_install_twice_then_uninstall_restores_every_byte(home, files):
    for name, text in files.items():
        (home.config_dir / name).write_bytes(text.encode())
    before = tree(home.config_dir)

    install()
    installed = tree(home.config_dir)
    assert is_off(home.root)
    assert bridge.stamp_of(home.bridge_file)["python"] == sys.executable

    install()
    assert tree(home.config_dir) == installed

    uninstall(home.root)
    assert tree(home.config_dir) == before
    assert plan_uninstall(home.root, only_project=False) is None


def test_uninstall_keeps_what_was_added_to_a_file_that_install_made(home):
    install()
    home.update_config({"model": "a/b"})
    (home.bridge_file.parent / "mine.js").write_text("")

    uninstall(home.root)

    assert json.loads(home.config_file.read_text()) == {"model": "a/b"}
    assert [path.name for path in home.bridge_file.parent.iterdir()] == ["mine.js"]


def test_a_file_that_install_made_goes_though_opencode_1_has_added_its_schema(home):
    install()
    text = home.config_file.read_text()
    home.config_file.write_text(text.replace("{", '{\n  "$schema": "https://opencode.ai/config.json",', 1))
    uninstall(home.root)
    assert tree(home.config_dir) == {}


def test_a_setting_that_the_user_turned_on_between_installs_is_on_again(home):
    install()
    home.update_config({"compaction": {"auto": True}})
    theirs = home.config_file.read_bytes()

    install()
    assert is_off(home.root)
    uninstall(home.root)

    assert home.config_file.read_bytes() == theirs


def test_an_edit_made_while_install_waits_for_an_answer_is_not_lost(home):
    plan = plan_global()
    home.update_config({"model": "a/b"})
    plan.place_bridge()
    with pytest.raises(FoldlineError, match="changed in the meantime"):
        plan.switch_off_compaction()
    assert json.loads(home.config_file.read_text()) == {"model": "a/b"}


def test_no_api_key_is_copied(home):
    home.update_config({"providers": {"p": {"settings": {"apiKey": "sk-secret"}}}})
    install()
    [receipt] = [content for content in tree(home.data_dir).values() if content]
    assert b"sk-secret" not in receipt


@posix
def test_a_symlinked_config_stays_a_symlink_with_its_mode(home):
    target = home.root / "dotfiles.json"
    target.write_text("{}")
    target.chmod(0o640)
    home.config_file.symlink_to(target)

    install()
    assert home.config_file.is_symlink()
    assert "false" in target.read_text()

    uninstall(home.root)
    assert home.config_file.is_symlink()
    assert (target.read_text(), stat.S_IMODE(target.stat().st_mode)) == ("{}", 0o640)


def test_a_read_only_config_gets_the_line_to_add(home):
    home.config_file.write_text('{\n  "model": "a/b"\n}')
    home.config_file.chmod(0o444)

    printed = home.cli("install", "--yes").stdout

    assert 'after line 1, add "compaction": { "auto": false },' in printed
    assert home.config_file.read_text() == '{\n  "model": "a/b"\n}'
    assert home.bridge_file.exists()


def test_a_config_that_does_not_parse_is_left_alone(home):
    home.config_file.write_text('{\n  "model": "a/b"\n  "username": "me"\n}')
    before = tree(home.root)

    done = home.cli("install", "--yes", check=False)

    assert done.returncode == 1
    assert done.stderr.startswith(f"foldline: {home.config_file}:3: cannot read")
    assert tree(home.root) == before


def test_someone_elses_plugin_file_is_not_overwritten(home):
    home.bridge_file.parent.mkdir()
    home.bridge_file.write_text("export default {}")
    with pytest.raises(FoldlineError, match="not written by Foldline"):
        install()
    assert plan_uninstall(home.root, only_project=False) is None


def test_with_no_terminal_it_shows_the_changes_and_asks_for_yes(home):
    before = tree(home.root)

    done = home.cli("install", check=False)

    assert (done.returncode, tree(home.root)) == (1, before)
    assert "--yes" in done.stderr
    assert str(home.bridge_file) in done.stdout
    assert '"compaction": { "auto": false }' in done.stdout


@posix
@pytest.mark.parametrize(("answer", "removed"), [(b"y\n", True), (b"\n", False)])
def test_in_a_terminal_it_asks(home, answer, removed):
    install()
    keyboard, terminal = os.openpty()
    with os.fdopen(keyboard, "wb", buffering=0) as keys, os.fdopen(terminal) as stdin:
        keys.write(answer)
        subprocess.run([*home.command, "uninstall"], env=home.env, stdin=stdin, capture_output=True, timeout=60)
    assert home.bridge_file.exists() is not removed


def test_without_opencode_it_installs_and_says_what_it_could_not_check(home):
    assert "Could not check that OpenCode loads the bridge" in home.cli("install", "--yes").stdout
    assert is_off(home.root)
    assert "Foldline is uninstalled" in home.cli("uninstall", "--yes").stdout
    assert tree(home.config_dir) == {}


def test_with_opencode_it_confirms_the_bridge_and_leaves_nothing_behind(home):
    scratch = home.root / "scratch"
    scratch.mkdir()
    home.env |= {"PATH": str(binary.find().parent), "TMPDIR": str(scratch)}

    assert "ok    OpenCode loads the bridge" in home.cli("install", "--yes").stdout

    assert not home.database.exists()
    assert is_off(home.root) is (binary.major() == 2)
    assert [path for path in scratch.iterdir() if path.name.startswith("foldline-")] == []
    assert [p for p in psutil.process_iter(["cwd"]) if str(scratch) in (p.info["cwd"] or "")] == []


def test_an_engine_that_cannot_start_changes_nothing(home):
    launch = "import sys; sys.executable = 'gone'; from foldline.app.cli import main; sys.exit(main())"
    home.command = (sys.executable, "-c", launch)

    done = home.cli("install", "--yes", check=False)

    assert "The engine does not start" in done.stderr
    assert tree(home.config_dir) == {}


@pytest.mark.parametrize(("table", "advice"), [("session_v3", "upgrade Foldline")])
def test_under_an_unknown_store_nothing_changes(home, table, advice):
    home.data_dir.mkdir(parents=True)
    with closing(sqlite3.connect(paths.database())) as store:
        store.executescript(f"CREATE TABLE {table} (id); CREATE TABLE message (id)")
    before = tree(home.root)

    done = home.cli("install", "--yes", check=False)

    assert advice in done.stderr
    assert (done.returncode, tree(home.root)) == (1, before)


def test_uninstall_says_when_native_compaction_stays_off(home):
    home.update_config({"compaction": {"auto": False}})
    install()
    assert f"{home.config_file}:3 still turns" in home.cli("uninstall", "--yes").stdout


@pytest.mark.parametrize("inside", [".", "packages/[app] one"])
def test_a_project_install_leaves_nothing_to_commit(home, repository, inside):
    project = repository / inside
    project.mkdir(parents=True, exist_ok=True)
    before = tree(repository)

    install(project)
    install(project)

    assert is_off(project)
    assert not is_off(home.root)
    assert tree(home.config_dir) == {}
    assert git(repository, "--no-optional-locks", "status", "--porcelain") == ""
    uninstall(project / "src")
    assert tree(repository) == before


def test_a_project_install_never_edits_the_teams_config(repository):
    (repository / ".opencode").mkdir()
    for name in ("opencode.json", "opencode.jsonc"):
        (repository / ".opencode" / name).write_text("{}")
    git(repository, "add", ".")

    plan = install(repository)

    assert "Native auto-compaction stays on" in plan.notes[0]
    assert git(repository, "diff") == git(repository, "ls-files", "--others", "--exclude-standard") == ""


def test_a_project_that_becomes_a_repository_later_is_clean_too(home):
    project = home.project().path
    install(project)
    git(project, "init", "-q")
    assert git(project, "status", "--porcelain") == ""
    uninstall(project)
    assert tree(project / ".opencode") == {}


def test_each_worktree_has_its_own_install(home, repository):
    other = home.root / "worktree"
    git(repository, "worktree", "add", "-q", str(other))
    install(repository)
    install(other)

    uninstall(repository)

    assert is_off(other)
    assert git(other, "status", "--porcelain") == ""


def test_opencode_manages_only_the_project_that_has_the_bridge(fresh_opencode):
    opencode = fresh_opencode(bridge=False, start=False)
    opencode.home.cli("install", "--project", "--yes", cwd=opencode.project.path)
    opencode.start()

    assert "compress" in opencode.session().next_request().tools
    assert "compress" not in opencode.session(project=opencode.home.project()).next_request().tools
