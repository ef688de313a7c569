import shutil
import subprocess

import pytest

from foldline.app.cli import main


@pytest.mark.skipif(not shutil.which("bash"), reason="bash is not installed")
@pytest.mark.parametrize(("typed", "offered"), [("doc", "doctor"), ("install --pro", "--project")])
def test_bash_completes_commands_and_their_options(capsys, typed, offered):
    assert main(["completion", "bash"]) == 0
    press_tab = (
        f"COMP_WORDS=(foldline {typed}); COMP_CWORD={len(typed.split())}; _shtab_foldline; echo ${{COMPREPLY[@]}}"
    )
    done = subprocess.run(["bash"], input=capsys.readouterr().out + press_tab, capture_output=True, text=True)
    assert done.stdout.split() == [offered]
