import json
import subprocess
from urllib.parse import urlencode

import pytest

from foldline.core.disk import paths
from foldline.core.host import config as opencode_config
from foldline.core.host.config import ConfiguredModel, configured_model
from tests.harness.opencode1.home import skip_npm_install


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())


@pytest.mark.only_on(2, reason="1.x does not list its layers")
def test_layers_are_those_that_opencode_reads_in_its_order(fresh_opencode, tmp_path, monkeypatch):
    root = tmp_path.resolve()
    inner = root / "outer" / "inner"
    env = {
        "OPENCODE_CONFIG_DIR": str(root / "custom"),
        "SNAPSHOTS": "false",
        "OPENCODE_CONFIG": str(root / "explicit.json"),
        "OPENCODE_CONFIG_CONTENT": '{"plugins": ["-opencode.provider.*"]}',
    }
    for name, value in env.items():
        monkeypatch.setenv(name, value)
    for folder in (root / "custom", inner, inner / ".opencode", inner.parent, inner.parent / ".opencode"):
        write(folder / "opencode.json", '\ufeff{"username": "a", /* b */ }')
        write(folder / "opencode.jsonc", '{"compaction": {"buffer": 1}, "snapshots": {env:SNAPSHOTS}}')
    write(root / "explicit.json", "{}")
    write(inner / "opencode.json", "{bare: 1}")
    write(inner / "opencode.jsonc", "{,}")
    opencode = fresh_opencode(bridge=False, env=env)
    monkeypatch.setenv("XDG_CONFIG_HOME", opencode.home.env["XDG_CONFIG_HOME"])

    entries = opencode.api("GET", "config?" + urlencode({"location[directory]": inner}))

    theirs = [entry.get("path", str(opencode_config.INLINE)) for entry in entries if entry["type"] == "document"]
    assert [str(layer.path) for layer in opencode_config.layers(inner) if not layer.problem] == theirs


@pytest.mark.only_on(1, reason="it has an order of its own")
def test_layers_on_1_are_those_that_it_merges(fresh_opencode, monkeypatch):
    opencode = fresh_opencode(bridge=False, start=False)
    home, inner = opencode.home, opencode.home.project("top/inner")
    top, custom = inner.path.parent, home.root / "custom"
    subprocess.run(["git", "init", "-q"], cwd=top, check=True)
    home.env |= {"OPENCODE_CONFIG_DIR": str(custom), "OPENCODE_CONFIG": str(home.root / "explicit.json")}
    hidden = [folder / ".opencode" for folder in (inner.path, top, top.parent, home.root)]
    files = [folder / "opencode.jsonc" for folder in (home.config_dir, custom, inner.path, top, top.parent, *hidden)]
    for path in (*files, home.root / "explicit.json"):
        write(path, json.dumps({"instructions": [str(path)]}))  # these lists are joined in order
    write(home.config_dir / "config.json", '{"username": "oldest"}')
    for folder in (custom, *hidden):
        skip_npm_install(folder)
    for name, value in (home.env | {"FOLDLINE_OPENCODE_MAJOR": "1"}).items():
        monkeypatch.setenv(name, value)
    opencode.start()

    theirs, ours = opencode.api("GET", "config", project=inner), opencode_config.layers(inner.path)

    assert [name for layer in ours for name in layer.values.get("instructions", ())] == theirs["instructions"]
    assert ours[0].values["username"] == theirs["username"]


def test_a_model_is_merged_from_both_spellings_without_its_key(tmp_path):
    old = {"limit": {"context": 100, "output": 10}, "cost": {"input": 3, "cache_read": 0.3}}
    new = {"limit": {"context": 200}, "cost": [{"output": 15, "cache": {"write": 3.75}}]}
    provider = {"options": {"apiKey": "sk-secret"}, "models": {"m": old}}
    write(paths.config_dir() / "opencode.json", json.dumps({"provider": {"p": provider}}))
    write(tmp_path / "opencode.jsonc", json.dumps({"providers": {"p": {"models": {"m": new}}}}))

    assert configured_model(tmp_path, "p", "m") == ConfiguredModel(200, None, 10, 3, 15, 0.3, 3.75)
    assert configured_model(tmp_path, "p", "other") is None
    assert "sk-secret" not in repr(opencode_config.layers(tmp_path))


@pytest.mark.parametrize("model", ["3", '{"limit": {"context": "big"}, "cost": []}', '{"limit": {"context": 1e999}}'])
def test_nonsense_in_a_model_is_passed_over(tmp_path, model):
    write(tmp_path / "opencode.json", '{"providers": {"p": {"models": {"m": ' + model + "}}}}")
    assert configured_model(tmp_path, "p", "m") is None
