import os
from contextlib import ExitStack

import pytest

from foldline.demo.home import isolation
from foldline.demo.opencode import throwaway


@pytest.fixture(scope="session", autouse=True)
def _away_from_the_user(tmp_path_factory):
    """Covers fixtures that outlive a test."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("OPENCODE_", "TIKTOKEN_"))]:
            patch.delenv(name)
        for name, value in isolation(tmp_path_factory.mktemp("home")).items():
            patch.setenv(name, value)
        yield


@pytest.fixture(autouse=True)
def _own_home(tmp_path_factory, monkeypatch):
    for name, value in isolation(tmp_path_factory.mktemp("home")).items():
        monkeypatch.setenv(name, value)


@pytest.fixture(scope="session")
def _shared_opencode(tmp_path_factory):
    with throwaway(tmp_path_factory.mktemp("opencode")) as opencode:
        yield opencode


@pytest.fixture
def opencode(_shared_opencode):
    """This worker's OpenCode, with Foldline, and a project of the test's own. Don't restart it or change its home."""
    shared = _shared_opencode
    shared.project = shared.home.project()
    yield shared
    for session in shared.api("GET", "session/active"):
        shared.api("POST", f"session/{session}/interrupt")
    shared.model.scripts.clear()


@pytest.fixture
def fresh_opencode(tmp_path_factory):
    """Starts an OpenCode for this test alone. Takes the options of `throwaway`."""
    with ExitStack() as running:
        yield lambda **options: running.enter_context(throwaway(tmp_path_factory.mktemp("opencode"), **options))
