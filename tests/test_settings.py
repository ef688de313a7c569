import json
import subprocess
import sys
from importlib.resources import files

import pytest

from foldline.core.disk import paths
from foldline.core.policy.settings import LocalModels, Settings
from foldline.core.settings import schema as settings_model
from foldline.core.settings.load import load_settings, settings_files


@pytest.fixture
def project(tmp_path):
    (tmp_path / ".opencode").mkdir()
    return tmp_path


def write(folder, content, name="compress.jsonc"):
    folder.mkdir(parents=True, exist_ok=True)
    text = content if isinstance(content, str | bytes) else json.dumps(content, indent=2)
    (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return folder / name


def load(project, content):
    write(project / ".opencode", content)
    return load_settings(project)


def in_a_new_process(project):
    """The tail's size, and the slow libraries that reading it took."""
    code = (
        "import json, pathlib, sys; from foldline.core.settings.load import load_settings;"
        "turns = load_settings(pathlib.Path.cwd()).settings.protected_turns;"
        "print(json.dumps([turns, [name for name in ('json5', 'pydantic') if name in sys.modules]]))"
    )
    return json.loads(subprocess.check_output([sys.executable, "-c", code], cwd=project))


def test_every_key_is_read(project):
    loaded = load(
        project,
        {
            "enabled": False,
            "debug": True,
            "dailyLog": False,
            "protectedTurns": 5,
            "autoCompression": {"enabled": False, "contextWindowRatio": 1, "tokenThreshold": 1.5e5},
            "commands": {"enabled": False},
            "tools": {"compress": {"permission": "deny"}},
            "protectedFilePatterns": ["*.md"],
            "profile": "lean",
            "localModels": {
                "models": ["llama.cpp/*"],
                "threshold": 50,
                "fallbackContextLimit": 8192,
                "summaryMaxTokens": 600,
                "autoResume": False,
                "summaryPrompt": "Résumé, s'il te plaît",
                "resumePrompt": "See https://example.test // not a comment",
            },
        },
    )

    local = LocalModels(
        ("llama.cpp/*",), 50, 8192, 600, False, "Résumé, s'il te plaît", "See https://example.test // not a comment"
    )
    assert loaded.settings == Settings(
        False, True, False, 5, False, 1, 150_000, False, "deny", ("*.md",), "lean", local
    )
    assert loaded.problems == ()


def test_later_layers_win_key_by_key(project, monkeypatch):
    monkeypatch.setenv("OPENCODE_CONFIG_DIR", str(project / "custom"))
    write(paths.config_dir(), {"protectedTurns": 1, "autoCompression": {"tokenThreshold": 1, "enabled": False}})
    write(project / "custom", {"protectedTurns": 2, "autoCompression": {"tokenThreshold": 2}}, "compress.json")
    write(project / ".opencode", {"autoCompression": {"protectedTurns": 9}})

    settings = load_settings(project / "src" / "deep").settings

    assert (settings.auto, settings.threshold, settings.protected_turns) == (False, 2, 9)


def test_only_the_nearest_project_directory_counts_even_if_it_is_new(project):
    inner = project / "inner"
    write(project / ".opencode", {"debug": True})
    assert load_settings(inner).settings.debug

    path = write(inner / ".opencode", {"profile": "lean"})

    assert load_settings(inner).settings == Settings(profile="lean")
    assert path in settings_files(inner)


def test_the_daily_log_follows_debug_unless_some_layer_sets_it(project):
    assert load(project, {"debug": True}).settings.daily_log
    write(paths.config_dir(), {"dailyLog": False})
    assert not load_settings(project).settings.daily_log


def test_an_edit_applies_at_once_and_no_edit_gives_the_same_object(project):
    first = load(project, {"protectedTurns": 4})
    assert load_settings(project) is first
    assert load(project, {"protectedTurns": 5}).settings.protected_turns == 5
    (project / ".opencode" / "compress.jsonc").unlink()
    assert load_settings(project).settings == Settings()


@pytest.mark.parametrize(
    "text",
    [
        '\ufeff{"protectedTurns": 7}',
        '{\r\n\t"protectedTurns": 7, // très bien 日本語\r\n}\r\n',
        '/* a */ { /* b */ "protectedTurns" /* c */ : /* d */ 7 /* e */ } // f',
        '{\n  // "protectedTurns": 1,\n  "protectedTurns": 7\n}',
        "{protectedTurns: 7, profile: 'exact'}",
        '{"protectedTurns": 7, "autoCompression": {"protectedTurns": 2}}',
    ],
)
def test_files_as_people_write_them(project, text):
    loaded = load(project, text)
    assert (loaded.settings, loaded.problems) == (Settings(protected_turns=7), ())


@pytest.mark.parametrize("text", ["", "\ufeff", " \n", "// nothing yet\n", "{}"])
def test_an_empty_file_means_the_defaults(project, text):
    loaded = load(project, text)
    assert (loaded.settings, loaded.problems) == (Settings(), ())


def test_retired_keys_pass_in_silence(project):
    retired = {
        "$schema": "compress.schema.json",
        "notification": "off",
        "notificationType": "toast",
        "goalMode": True,
        "personas": {},
        "commands": {"protectedTools": []},
        "tools": {"settings": {"protectedTools": []}, "compress": {"showCompression": True}, "compress_map": {}},
    }
    loaded = load(project, retired)
    assert (loaded.settings, loaded.problems) == (Settings(), ())


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ({"protectedTruns": 1}, "protectedTurns"),
        ({"auto_compression": {}}, "autoCompression"),
        ({"commands": {"Enabled": False}}, "commands.enabled"),
        ({"tokenThreshold": 1}, "autoCompression.tokenThreshold"),
        ({"commands.enabled": False}, '"commands": { "enabled": … }'),
    ],
)
def test_a_likely_typo_is_pointed_out_and_the_rest_applies(project, written, meant):
    loaded = load(project, {"profile": "lean", **written})
    [problem] = loaded.problems
    assert problem.endswith(f"is not a setting, so it is ignored. Did you mean {meant}?")
    assert loaded.settings == Settings(profile="lean")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            {"debug": True, "autoCompression": {"contextWindowRatio": 90}},
            "4: autoCompression.contextWindowRatio is 90, but must be above 0 and at most 1. Did you mean 0.9?",
        ),
        ({"localModels": {"threshold": 0.68}}, "3: localModels.threshold is 0.68, but must be at least 1"),
        ({"protectedTurns": "4"}, '2: protectedTurns is "4", but must be a whole number. Did you mean 4?'),
        ({"protectedTurns": True}, "2: protectedTurns is true, but must be a whole number. For now"),
        ({"profile": "\x1b[2J"}, '2: profile is "\\u001b[2J", but must be "exact" or "lean".'),
        ({"protectedFilePatterns": ["a", 1]}, "4: protectedFilePatterns[1] is 1, but must be text in quotes."),
        ({"commands": False}, '2: commands is false, but must be an object in { }. Did you mean {"enabled": false}?'),
        ('{\r\n"debug": true\r\n"enabled": true}', "3: cannot read '\"enabled\": true}'. Look for a missing comma"),
        ('{\n"debug": true,\n', "2: the file ends too early."),
        ("[]", "1: the file must hold one object."),
        ("{}".encode("utf-16"), "1: this is not UTF-8 text."),
    ],
)
def test_a_broken_file_is_explained_and_keeps_its_last_good_settings(project, content, message):
    load(project, {"protectedTurns": 8})

    loaded = load(project, content)

    [problem] = loaded.problems
    assert problem.startswith(f"{project / '.opencode' / 'compress.jsonc'}:{message}")
    assert loaded.settings == Settings(protected_turns=8)


def test_a_save_that_empties_the_file_first_does_not_lose_the_last_good_settings(project):
    paths.data_dir().mkdir(parents=True)
    load(project, {"protectedTurns": 8})
    load(project, "")
    assert load(project, "{oops").settings.protected_turns == 8


def test_the_last_good_settings_outlive_the_process(project):
    paths.data_dir().mkdir(parents=True)
    load(project, {"protectedTurns": 8})
    assert in_a_new_process(project) == [8, []]

    write(project / ".opencode", "{oops")

    assert in_a_new_process(project)[0] == 8


def test_without_a_file_no_slow_library_is_imported(project):
    assert in_a_new_process(project) == [Settings().protected_turns, []]


@pytest.mark.parametrize("damage", ['{"format": 1, "lay', '{"format": 2, "layer": {"new": 1}}', "[]"])
def test_a_damaged_last_good_copy_does_no_harm(project, damage):
    paths.data_dir().mkdir(parents=True)
    load(project, {"protectedTurns": 8})
    [copy] = (paths.state_dir() / "settings").iterdir()
    copy.write_text(damage)
    assert load(project, {"protectedTurns": 6}).settings.protected_turns == 6


def test_reading_needs_no_data_directory_and_makes_none(project):
    assert load(project, {"debug": True}).settings.debug
    assert not paths.data_dir().exists()

    write(paths.data_dir(), "a file where a directory should be", "storage")
    assert load(project, {"profile": "lean"}).settings.profile == "lean"


def test_the_schema_is_current():
    shipped = (files("foldline.core.settings") / "compress.schema.json").read_text("utf-8")
    advice = "python -m foldline.core.settings.schema > core/settings/compress.schema.json"
    assert json.loads(shipped) == json.loads(settings_model.schema()), advice


def test_every_key_is_described():
    assert [path for path, field in settings_model.all_keys() if not field.description] == []
    assert "| `autoCompression.tokenThreshold` | `432000` | A fold is due" in settings_model.reference_table()
