"""Installs Foldline as a user would, far from the checkout, and has it manage a session on the real OpenCode."""

import os
import shutil
import site
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from foldline.core.host import bridge
from foldline.demo.server import until

CHECKOUT = Path(__file__).parents[1]
STUB = "[Output pruned to save context.]"
SITE_PACKAGES = "import sysconfig; print(sysconfig.get_path('purelib'))"

pytestmark = pytest.mark.skipif(not (CHECKOUT / ".git").exists(), reason="needs a git checkout")


def run(*command, cwd=None):
    done = subprocess.run([str(word) for word in command], cwd=cwd, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


class Environment:
    """A new virtual environment that is not on the PATH. It borrows the dependencies, so nothing is downloaded."""

    def __init__(self, root):
        self.root = root
        run(sys.executable, "-m", "venv", "--without-pip", self.root)
        self.packages = Path(run(self.program("python"), "-X", "utf8", "-c", SITE_PACKAGES).strip())
        # A directory named in a .pth file has its own .pth files ignored, so the checkout stays out of reach.
        (self.packages / "borrowed.pth").write_text("\n".join(site.getsitepackages()), "utf-8")

    def program(self, name):
        return self.root / ("Scripts" if os.name == "nt" else "bin") / name

    def install(self, source):
        offline = ("--no-deps", "--no-index", "--no-build-isolation", "--no-cache-dir", "--no-compile")
        run(self.program("python"), "-m", "pip", "install", "--force-reinstall", *offline, source, cwd=self.root)


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The checkout as it is now, committed to a repository of its own."""
    copy = tmp_path_factory.mktemp("source") / "foldline"
    names = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=CHECKOUT).split("\0")
    for name in names:
        if name and os.path.lexists(CHECKOUT / name):
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / name, copy / name, follow_symlinks=False)
    run("git", "init", "-q", cwd=copy)
    run("git", "add", ".", cwd=copy)
    run("git", "-c", "user.name=Test", "-c", "user.email=test@example.test", "commit", "-qm", "Copy", cwd=copy)
    return copy


def build_wheel(source, folder):
    """`build` makes the sdist, and then the wheel from that."""
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, source)
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def wheel(repository, tmp_path_factory):
    return build_wheel(repository, tmp_path_factory.mktemp("dist"))


@pytest.fixture
def git_url(repository):
    return f"git+{repository.as_uri()}"


@pytest.fixture
def environment(tmp_path):
    return Environment(tmp_path / "mes outils à Zoë")


def files_in(folder):
    return {path.relative_to(folder) for path in folder.rglob("*") if path.is_file()}


def set_up(opencode, environment):
    opencode.home.command = [str(environment.program("foldline"))]
    opencode.home.cli("install", "--yes")
    opencode.project = opencode.home.project("projet d'été")
    opencode.start()


def test_the_wheel_holds_only_what_the_demo_loads_and_none_of_the_harness(wheel, environment):
    with zipfile.ZipFile(wheel) as archive:
        sources = {name: archive.read(name).decode() for name in archive.namelist() if name.endswith(".py")}
    assert [name for name, text in sources.items() if "harness/" in name or "tests.harness" in text] == []

    environment.install(wheel)
    # wsproto is among the borrowed packages, but a user does not have it.
    code = "import sys; sys.modules['wsproto'] = None; import foldline.demo.show; print(*sys.modules)"
    loaded = run(environment.program("python"), "-I", "-c", code, cwd=environment.root).split()
    shipped = {f"foldline.demo.{Path(name).stem}" for name in sources if name.startswith("foldline/demo/")}
    assert shipped - set(loaded) == {"foldline.demo.__init__"}


@pytest.mark.parametrize("source", ["wheel", "git_url"])
def test_an_installed_foldline_prunes_and_folds(request, source, repository, environment, fresh_opencode):
    environment.install(request.getfixturevalue(source))
    package = environment.packages / "foldline"
    for folder in ("app", "bridge", "core", "demo", "styles", "widgets"):
        assert files_in(package / folder) == files_in(repository / folder)
    assert (package / "core" / "settings" / "compress.schema.json").is_file()

    opencode = fresh_opencode(bridge=False, start=False)
    set_up(opencode, environment)
    session = opencode.session("mock/60k").work(steps=50, output_chars=3000, text_chars=2500)

    assert (session.outcomes, session.refused, session.native_summaries) == (["succeeded"], [], [])
    assert any(STUB in sent.outputs for sent in session.requests)
    assert session.requests[-1].block_topics == [block["topic"] for block in session.status()["blocks"]] != []
    [engine] = opencode.engines()
    assert Path(engine.cmdline()[0]).parent == environment.program("python").parent


@pytest.mark.only_on(2, reason="1.x never reloads a plugin")
def test_an_upgrade_under_a_running_opencode_needs_no_step(repository, wheel, environment, fresh_opencode, tmp_path):
    environment.install(wheel)
    opencode = fresh_opencode(bridge=False, start=False)
    set_up(opencode, environment)
    session = opencode.session().work(steps=6).fold("before")
    old = bridge.stamp_of(opencode.home.bridge_file)["build"]

    newer = shutil.copytree(repository, tmp_path / "newer", symlinks=True)
    for name, line in {"bridge/plugin.js": "// Newer.", "core/engine/__init__.py": "# Newer."}.items():
        with (newer / name).open("a", encoding="utf-8") as file:
            file.write(f"\n{line}\n")
    environment.install(build_wheel(newer, tmp_path / "dist"))

    assert session.next_request().block_topics == ["before"]
    until(lambda: bridge.stamp_of(opencode.home.bridge_file)["build"] != old, "the bridge to update itself")
    assert session.work(steps=6).fold("after").next_request().block_topics == ["before", "after"]
    assert set(session.outcomes) <= {"succeeded", "interrupted"}
