import os
from contextlib import ExitStack

import pytest

from foldline.demo import binary
from foldline.demo.home import isolation
from tests.harness.catalog import MODELS
from tests.harness.opencode import throwaway
from tests.harness.provider import ScriptedModel
from tests.harness.wires import every_wire

VOCABULARY_HOST = "openaipublic"


@pytest.hookimpl(tryfirst=True)  # before `-m` selects
def pytest_collection_modifyitems(items):
    for item in items:
        if {"opencode", "fresh_opencode"} & set(item.fixturenames):
            item.add_marker(pytest.mark.end_to_end)
        for marker in item.iter_markers("only_on"):
            [major], reason = marker.args, marker.kwargs["reason"]
            item.add_marker(pytest.mark.skipif(binary.major() != major, reason=f"Only on OpenCode {major}: {reason}"))


def _check_no_download(model):
    tried = [host for host in model.server.blocked if VOCABULARY_HOST in host]
    assert not tried, "Something tried to download tiktoken's vocabulary, though FOLDLINE_OFFLINE is set."


@pytest.fixture(scope="session", autouse=True)
def _away_from_the_user(tmp_path_factory):
    """No test has the user's home or the network. One that runs pip or npm gives it `demo.binary.USER_ENV`."""
    with pytest.MonkeyPatch.context() as patch, ScriptedModel() as model:
        for name in [name for name in os.environ if name.startswith("OPENCODE_")]:
            patch.delenv(name)
        for name, value in (isolation(tmp_path_factory.mktemp("home")) | model.server.dead_end).items():
            patch.setenv(name, value)
        yield
    _check_no_download(model)


@pytest.fixture(autouse=True)
def _own_home(tmp_path_factory, monkeypatch):
    for name, value in isolation(tmp_path_factory.mktemp("home")).items():
        monkeypatch.setenv(name, value)


@pytest.fixture(scope="session")
def _shared_opencode(tmp_path_factory):
    with throwaway(tmp_path_factory.mktemp("opencode"), models=[*MODELS, *every_wire([32_000, 60_000])]) as opencode:
        yield opencode
    _check_no_download(opencode.model)


@pytest.fixture
def opencode(_shared_opencode):
    """This worker's OpenCode, with Foldline, and a project of the test's own. Don't restart it or change its home."""
    shared = _shared_opencode
    shared.project = shared.home.project()
    yield shared
    shared.interrupt_all()
    shared.model.scripts.clear()


@pytest.fixture
def fresh_opencode(tmp_path_factory):
    """Starts an OpenCode for this test alone. Takes the options of `throwaway`."""
    with ExitStack() as running:
        yield lambda **options: running.enter_context(throwaway(tmp_path_factory.mktemp("opencode"), **options))
