import json
import sqlite3
import sys
from contextlib import closing

import pytest

from foldline.app.cli import main
from foldline.core.host import bridge
from foldline.core.host.versions import OLDEST_OPENCODE
from foldline.core.setup import config_checks
from foldline.demo.catalog import Model
from tests.harness.home import Home


@pytest.fixture
def home(tmp_path, monkeypatch):
    home = Home(tmp_path)
    home.env["PATH"] = ""
    for name, value in home.env.items():
        monkeypatch.setenv(name, value)
    home.config_file.unlink()
    monkeypatch.chdir(home.root)
    return home


@pytest.fixture
def doctor(capsys):
    return lambda: (main(["doctor"]), capsys.readouterr().out)


def restamp(home, old, new):
    home.bridge_file.write_bytes(home.bridge_file.read_bytes().replace(*(json.dumps(x).encode() for x in (old, new))))


def test_before_install_it_says_to_install(home, doctor):
    code, printed = doctor()
    assert code == 1
    assert "fail  The bridge is not installed.\n      Run `foldline install`." in printed
    assert not home.data_dir.exists()


def test_a_working_set_up_passes_and_names_doubtful_models(fresh_opencode):
    opencode = fresh_opencode(models=[Model("mock/200k"), Model("local/no-limit", context=0)])
    opencode.configure({"localModels": {"models": ["local/*"]}})
    opencode.session().prompt("Hello.").switch_model("local/no-limit").prompt("Hello.")

    printed = opencode.home.cli("doctor", cwd=opencode.project.path).stdout

    for line in (
        f"OpenCode {opencode.version}.",
        "OpenCode's store is readable",
        "The bridge is current",
        "Native auto-compaction is off" if opencode.major == 2 else "OpenCode 1.x needs no config",
    ):
        assert f"ok    {line}" in printed
    assert "the engine answers" in printed
    assert printed.count("\nwarn") == 1
    assert "No context limit is known for local/no-limit," in printed
    assert "not under localModels: mock/200k." in printed


@pytest.mark.skipif(sys.platform == "win32", reason="needs a shell script")
@pytest.mark.parametrize("version", ["1.18.20", "1.9.30", "0.15.3"])
def test_an_opencode_that_is_too_old_is_told_the_oldest_that_works(home, version):
    program = home.root / "opencode"
    program.write_text(f"#!/bin/sh\necho {version}\n")
    program.chmod(0o755)
    home.env["PATH"] = str(home.root)

    for command in (["doctor"], ["install", "--yes"]):
        done = home.cli(*command, check=False)
        assert done.returncode == 1
        assert f"{version} is too old for Foldline, which needs {OLDEST_OPENCODE} or later" in done.stdout + done.stderr
    assert not home.bridge_file.exists()


def test_a_bridge_whose_interpreter_is_gone(home, doctor):
    home.add_bridge()
    restamp(home, sys.executable, str(home.root / "old-venv" / "python"))
    code, printed = doctor()
    assert code == 1
    assert "which is gone.\n      Run `foldline install`." in printed


def test_an_outdated_bridge_needs_no_action(home, doctor):
    home.add_bridge()
    restamp(home, bridge.build(), "older")
    code, printed = doctor()
    assert code == 0
    assert "It updates itself" in printed


def test_a_store_from_a_newer_opencode(home, doctor):
    home.add_bridge()
    home.data_dir.mkdir(parents=True)
    with closing(sqlite3.connect(home.database)) as store:
        store.execute("CREATE TABLE session_v3 (id)")
    code, printed = doctor()
    assert code == 1
    assert "newer" in next(line for line in printed.splitlines() if line.startswith("fail"))


def test_files_that_do_not_parse_are_named(home, doctor):
    home.config_file.write_text('{\n"a": 1\n"b": 2}')
    settings = home.configure({"autoCompression": {"contextWindowRatio": 90}})
    _, printed = doctor()
    assert f"fail  {home.config_file}:3: cannot read" in printed
    assert f"warn  {settings}:3: autoCompression.contextWindowRatio is 90" in printed


def test_the_layer_that_turns_native_compaction_back_on_is_named(home, monkeypatch):
    home.update_config({"compaction": {"auto": False}})
    project = home.project()
    theirs = project.write("opencode.jsonc", '{\n  "compaction": {\n    "auto": true\n  }\n}')
    [finding] = config_checks.check_native_compaction(project.path / "src")
    assert finding.text == f"{theirs}:3 turns native auto-compaction on."

    monkeypatch.setenv("OPENCODE_CONFIG_CONTENT", '{"compaction": {"auto": false}}')
    [finding] = config_checks.check_native_compaction(project.path)
    assert finding.level == "ok"


@pytest.mark.parametrize(
    ("config", "rival"),
    [
        ({"plugin": ["opencode-context-compress@latest"]}, "opencode-context-compress"),
        ({"plugin": [["opencode-cache-compact", {"threshold": 68}]]}, "opencode-cache-compact"),
        ({"plugins": [{"package": "@tarquinen/opencode-dcp"}]}, "DCP"),
        ({"plugins": ["opencode-acp@1.0.0"]}, "ACP"),
        ({"plugins": ["file:///src/opencode-magic-context"]}, "Magic Context"),
    ],
)
def test_a_listed_context_plugin_is_named(home, config, rival):
    home.update_config(config)
    [finding] = config_checks.check_plugins(home.root)
    assert finding.text.startswith(f"{rival} also rewrites the context")
    assert finding.fix == f"Remove it: {home.config_file}:3"


def test_a_context_plugin_in_a_plugins_folder_is_named(home):
    project = home.project()
    path = project.write(".opencode/plugin/dcp.ts", "")
    project.write(".opencode/plugins/magic-context.js.disabled", "")
    assert [finding.fix for finding in config_checks.check_plugins(project.path)] == [f"Remove it: {path}"]


def test_other_plugins_are_welcome_unless_the_list_switches_the_bridge_off(home):
    home.update_config({"plugins": ["opencode-anthropic-auth", "-opencode-dcp"]})
    assert [finding.level for finding in config_checks.check_plugins(home.root)] == ["ok"]

    home.update_config({"plugins": ["-foldline"]})
    assert next(config_checks.check_plugins(home.root)).text == f"{home.config_file}:3 switches the bridge off."
