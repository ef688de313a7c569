"""The pane and the demo as processes, in a real terminal."""

import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil
import pytest
from helpers import folded

from foldline.demo import binary
from foldline.demo.server import until

FOLDLINE = (sys.executable, "-m", "foldline.app")
COLOUR = re.compile(r"\x1b\[(?:[0-9;]*;)?(?:[34][0-8]|9[0-7]|10[0-7])[;m]")
STUCK_PANE = """
import pathlib, time
from foldline.app.cli import main
from foldline.app.pane.reader import Reader

for name in ("count_exactly", "aside"):
    setattr(Reader, name, lambda *_, name=name: (pathlib.Path(__file__).with_name(name).touch(), time.sleep(60)))
main([])
"""


class Tmux:
    def __init__(self, socket):
        self._tmux = ("tmux", "-u", "-f", os.devnull, "-S", socket)

    def __call__(self, *args, env=None):
        return subprocess.run([*self._tmux, *args], env=env, capture_output=True, encoding="utf-8", check=False).stdout

    def start(self, command, env, cwd):
        self("new-session", "-d", "-x", "60", "-y", "40", "-c", str(cwd), f"exec {shlex.join(command)}", env=env)

    def press(self, *keys):
        self("send-keys", *keys)

    def sees(self, *phrases, timeout=30):
        try:
            until(lambda: all(phrase in self("capture-pane", "-p") for phrase in phrases), timeout=timeout)
        except TimeoutError:
            pytest.fail(f"No {phrases} in:\n{self('capture-pane', '-p')}")

    @property
    def process(self):
        return psutil.Process(int(self("display-message", "-p", "#{pane_pid}")))


@pytest.fixture
def tmux():
    if not shutil.which("tmux"):
        pytest.skip("tmux is not installed")
    with tempfile.TemporaryDirectory() as folder:  # pytest's own is too long for a socket
        terminal = Tmux(str(Path(folder, "socket")))
        yield terminal
        terminal("kill-server")


@pytest.fixture
def demo_env(tmp_path):
    return {**os.environ, "FOLDLINE_OPENCODE": str(binary.find()), "TMPDIR": str(tmp_path)}


def running(processes):
    return [process for process in processes if process.is_running() and process.status() != psutil.STATUS_ZOMBIE]


def test_keys_fold_squash_and_switch_auto_off_in_60_columns(opencode, tmux):
    session = folded(opencode, "lexer", "parser").work(6)
    session.script.topics.extend(["checker", "middle"])
    tmux.start(FOLDLINE, opencode.home.env, opencode.project.path)
    tmux.sees("b1 parser", "%", "auto on")

    tmux.press("f", "keep the paths", "Enter")
    tmux.sees("fold done", "b2 checker")
    assert "keep the paths" in session.asks("fold")[-1].last_text
    assert session.wait().next_request().block_topics == ["lexer", "parser", "checker"]

    tmux.press("g", "j", "v", "j", "s", "Enter")
    tmux.sees("squash done", "b1 middle")
    assert session.wait().next_request().block_topics == ["lexer", "middle"]

    tmux.press("a")
    tmux.sees("auto off", "auto done")
    opencode.configure({"autoCompression": {"tokenThreshold": 15_000}})
    asked = len(session.asks())
    assert session.work(8, text_chars=8_000).requests[-1].tokens > 15_000
    assert len(session.asks()) == asked

    tmux.press("a")
    tmux.sees("auto on", "due now")
    assert session.next_request().ask.kind == "fold"


def test_the_editor_gets_the_terminal_and_no_color_is_honoured(opencode, tmux, tmp_path):
    editor = tmp_path / "editor.py"
    editor.write_text("import sys; line = input('Add: '); open(sys.argv[1], 'a').write(line)")
    session = folded(opencode, "lexer")
    env = {**opencode.home.env, "NO_COLOR": "1", "EDITOR": shlex.join([sys.executable, str(editor)])}
    tmux.start(FOLDLINE, env, opencode.project.path)
    tmux.sees("Summary of «lexer»")
    assert not COLOUR.search(tmux("capture-pane", "-p", "-e"))

    tmux.press("e")
    tmux.sees("Add:")
    tmux.press("Never push.", "Enter")
    tmux.sees("Replace the summary of b0")
    tmux.press("Enter")
    tmux.sees("edit done")
    assert "Never push." in session.wait().next_request().text

    pane = tmux.process
    tmux.press("q")
    until(lambda: not running([pane]), "the pane to close")


def test_quitting_waits_for_neither_the_vocabulary_nor_a_replay(opencode, tmux, tmp_path):
    script = tmp_path / "stuck.py"
    script.write_text(STUCK_PANE)
    opencode.session().work(2)
    tmux.start([sys.executable, str(script)], opencode.home.env, opencode.project.path)
    tmux.sees("auto on")
    tmux.press("p")
    until(lambda: (tmp_path / "count_exactly").exists() and (tmp_path / "aside").exists(), "both to be stuck")

    pane = tmux.process
    tmux.press("C-c")
    until(lambda: not running([pane]), "the pane to close", 10)


def test_without_a_terminal_the_pane_points_to_status():
    done = subprocess.run(FOLDLINE, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)

    assert done.returncode == 1
    assert "foldline status" in done.stderr


def test_start_up_imports_nothing_that_first_paint_can_do_without():
    code = "import sys, foldline.app.commands.pane, foldline.app.pane.app; print(*sys.modules)"
    modules = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())

    assert "textual.app" in modules
    assert not modules & {"tiktoken", "pydantic", "plotille", "watchfiles", "rich.markdown", "foldline.core.replay"}


def test_without_a_terminal_the_demo_tells_what_happened(demo_env, tmp_path):
    done = subprocess.run([*FOLDLINE, "demo"], env=demo_env, stdin=subprocess.DEVNULL, capture_output=True, check=False)

    assert done.returncode == 0, done.stderr
    assert set(re.findall(r"^  (\w+) .* → ", done.stdout.decode(), re.MULTILINE)) == {"prune", "fold", "squash"}
    assert not list(tmp_path.glob("foldline-*"))


@pytest.mark.parametrize("ending", ["Ctrl-C", "SIGTERM", "hang-up"])
def test_the_demo_takes_keys_and_leaves_nothing_behind(tmux, demo_env, tmp_path, ending):
    tmux.start([*FOLDLINE, "demo"], demo_env, tmp_path)
    tmux.sees("Rate limits for the orders API", "✓ bridge", timeout=90)
    tmux.press("a")
    tmux.sees("auto off")
    demo = tmux.process
    started = [demo, *demo.children(recursive=True)]

    if ending == "Ctrl-C":
        tmux.press("C-c")
    elif ending == "SIGTERM":
        demo.send_signal(signal.SIGTERM)
    else:
        tmux("kill-server")

    assert len(started) >= 4  # with the pane, OpenCode and the engine
    until(lambda: not running(started), "every process to end")
    assert not list(tmp_path.glob("foldline-*"))
