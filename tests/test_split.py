import os
import shutil
import subprocess
import sys

import psutil
import pytest

from foldline.app.cli import main
from foldline.demo.server import until
from tests.harness.home import Home


def test_outside_a_multiplexer_it_says_what_to_do(monkeypatch, capsys):
    for name in ("TMUX", "ZELLIJ", "WEZTERM_PANE"):
        monkeypatch.delenv(name, raising=False)
    assert main(["split"]) == 1
    assert "Open a second terminal" in capsys.readouterr().err


@pytest.mark.skipif(not shutil.which("tmux"), reason="tmux is not installed")
@pytest.mark.parametrize("words", [("split", "--session", "ses_1"), ("--session", "ses_1", "split")])
def test_in_tmux_the_pane_opens_on_the_right_with_this_shells_session_and_data(tmp_path, words):
    home = Home(tmp_path)
    project = home.project("é #{b} $HOME;").path

    def tmux(*arguments):
        command = ["tmux", "-L", f"foldline-split-{os.getpid()}-{words[0]}", "-f", os.devnull, *arguments]
        return subprocess.check_output(command, env=home.env, text=True).strip()

    tmux("new-session", "-d", "-x", "160", "-y", "40", "cat")
    try:
        home.env["TMUX"] = tmux("display-message", "-p", "#{socket_path},#{pid},0")
        home.env["XDG_DATA_HOME"] = str(tmp_path / "only in this shell")
        home.cli(*words, cwd=project)

        old, new = (
            row.split() for row in tmux("list-panes", "-F", "#{pane_active} #{pane_width} #{pane_pid}").split("\n")
        )
        pane = psutil.Process(int(new[2]))
        until(lambda: pane.cmdline()[:1] == [sys.executable] or "python" in pane.name().lower())
        assert (old[0], new[1]) == ("1", "50")
        assert pane.cmdline()[-2:] == ["foldline.app", "--session=ses_1"]
        assert pane.cwd() == str(project)
        assert pane.environ()["XDG_DATA_HOME"] == home.env["XDG_DATA_HOME"]
    finally:
        tmux("kill-server")
