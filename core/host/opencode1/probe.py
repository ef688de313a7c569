"""Tries the bridge on OpenCode 1.x, which lists no plugins, but prints its config as they have left it."""

import json
import re
import subprocess

from foldline.core.host import bridge
from foldline.core.host.probe import Inconclusive, place_bridge, run, throwaway

_INSTALLED = {"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}}
_ERROR = re.compile(rf'{re.escape(bridge.FILE_NAME)}.*\berror="?(.*?)"?$', re.MULTILINE)


def load_failure(binary: str) -> str | None:
    """Why OpenCode refuses the bridge, or None if it loads it. Raises `Inconclusive` if there is no telling."""
    with throwaway() as (home, environment):
        config_dir = place_bridge(home)
        # Otherwise OpenCode would first run npm there.
        (config_dir / "node_modules").mkdir()
        (config_dir / "package-lock.json").write_text(json.dumps(_INSTALLED), "utf-8")
        # It loads the plugins in ~/.opencode whatever the other variables say.
        environment |= {"HOME": str(home), "USERPROFILE": str(home), "OPENCODE_DISABLE_DEFAULT_PLUGINS": "1"}
        try:
            done = run([binary, "debug", "config", "--print-logs"], cwd=home, env=environment)
            if "compress" in json.loads(done.stdout).get("command", {}):
                return None
        except (OSError, ValueError, subprocess.TimeoutExpired) as error:
            raise Inconclusive("`opencode debug config` did not answer as expected") from error
    if logged := _ERROR.search(done.stderr):
        return logged[1]
    raise Inconclusive("`opencode debug config` showed no sign of it, and no error")
