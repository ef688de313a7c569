"""Times the pane in a real terminal, beside opencode-monitor, on an 8,000-step session among 500 others."""

import argparse
import fcntl
import os
import pty
import re
import sqlite3
import struct
import subprocess
import sys
import termios
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from statistics import median

import psutil

from benchmarks.report import Figure, number, report
from benchmarks.rig import OUTPUT_CHARS, ROOMY, TOOLS
from foldline.demo import binary
from foldline.demo.server import until
from tests.harness.history import History
from tests.harness.opencode import OpenCode, throwaway
from tests.harness.session import Session

STEPS, OTHERS = 8_000, 500
MONITOR = "opencode-monitor==1.0.5"
_TABLE, _ORDER, _STEP = {
    1: ("message", "time_created", "data ->> 'role' = 'assistant' AND data ->> 'summary' IS NULL"),
    2: ("session_message", "seq", "type = 'assistant'"),
}[binary.major()]
_GAUGE, _MONITOR_FIGURES = r"Context \d+%", r"Tokens"
_STYLES = re.compile(r"\x1b\[[0-9;]*m")
_SETTLE, _SAMPLE = 8, 10  # seconds


class Terminal:
    """A program on a pseudo-terminal, with the time at which each piece of its output came."""

    def __init__(self, command: Sequence[str], env: Mapping[str, str], cwd: Path) -> None:
        self._keyboard, screen = pty.openpty()
        fcntl.ioctl(screen, termios.TIOCSWINSZ, struct.pack("4H", 40, 60, 0, 0))
        self._output: list[tuple[float, str]] = []
        self.started = time.time()
        env = {**env, "TERM": "xterm-256color", "COLORTERM": "truecolor"}
        self.process = psutil.Popen(command, stdin=screen, stdout=screen, stderr=screen, env=env, cwd=cwd)
        os.close(screen)
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _read(self) -> None:
        with suppress(OSError):
            while data := os.read(self._keyboard, 1 << 20):
                self._output.append((time.time(), data.decode(errors="replace")))

    def shown(self, pattern: str, since: float) -> float:
        """When `pattern` was first drawn after `since`."""

        def found() -> float | None:
            text = ""
            for at, piece in [one for one in self._output if one[0] >= since]:
                text = _STYLES.sub("", text[-500:] + piece)
                if re.search(pattern, text):
                    return at
            return None

        return until(found, f"{pattern!r} on the screen", 90)

    def press(self, key: str, pattern: str) -> float:
        """Milliseconds until its effect is drawn."""
        time.sleep(0.4)
        pressed = time.time()
        os.write(self._keyboard, key.encode())
        return (self.shown(pattern, pressed) - pressed) * 1000

    def cpu_percent(self) -> float:
        before = sum(self.process.cpu_times()[:2])
        time.sleep(_SAMPLE)
        return (sum(self.process.cpu_times()[:2]) - before) / _SAMPLE * 100

    def close(self) -> None:
        self.process.kill()
        self.process.wait()
        self._reader.join()
        os.close(self._keyboard)


def install_monitor() -> Path:
    folder = TOOLS / "opencode-monitor"
    if not (folder / "bin" / "ocmonitor").exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([folder / "bin" / "pip", "install", "--quiet", MONITOR], check=True, stdout=sys.stderr)
    return folder / "bin" / "ocmonitor"


def at_rest(command: Sequence[str], pattern: str, env: Mapping[str, str], cwd: Path) -> tuple[float, float, float]:
    """Seconds to real figures, then idle CPU and memory."""
    launches = []
    for last in (False, False, True):
        with closing(Terminal(command, env, cwd)) as terminal:
            launches.append(terminal.shown(pattern, 0) - terminal.started)
            if last:
                time.sleep(_SETTLE)
                cpu, memory = terminal.cpu_percent(), terminal.process.memory_info().rss / 1e6
    return median(launches), cpu, memory


def resting_figures(state: str, opencode: OpenCode, env: Mapping[str, str], rival: Sequence[float]) -> Iterator[Figure]:
    own = at_rest(opencode.home.command, _GAUGE, env, opencode.project.path)
    measures = (("Launch to a gauge with real figures", " s", 1.0), ("Idle CPU", "%", 1), ("Memory", " MB", 170))
    for (name, unit, target), value, other in zip(measures, own, rival, strict=True):
        detail = f"opencode-monitor: {number(other)}{unit}" if other else ""
        yield Figure(f"{name}, {state}", value, unit, target, detail=detail)


def step_delays(terminal: Terminal, session: Session, database: Path) -> Iterator[float]:
    """From the time that OpenCode gives for the end of a step."""
    newest = f"SELECT count(*), max(data ->> '$.time.completed') FROM {_TABLE} WHERE session_id = ? AND {_STEP}"
    for _ in range(9):
        began = time.time()
        session.prompt("Go on.")
        time.sleep(0.5)
        with closing(sqlite3.connect(database)) as store:
            [(steps, completed)] = store.execute(newest, (session.id,))
        yield terminal.shown(f"History {steps:,} steps", began) * 1000 - completed


@contextmanager
def streaming(database: Path, session: str) -> Iterator[None]:
    """The scripted model answers in one piece, so this rewrites a row 50 times a second, as a stream would."""
    done = threading.Event()

    def write() -> None:
        touch = f"""UPDATE {_TABLE} SET time_updated = time_updated + 1
            WHERE id = (SELECT id FROM {_TABLE} WHERE session_id = ? ORDER BY {_ORDER} DESC LIMIT 1)"""
        with closing(sqlite3.connect(database, isolation_level=None)) as store:
            while not done.wait(0.02):
                store.execute(touch, (session,))

    writer = threading.Thread(target=write)
    writer.start()
    try:
        yield
    finally:
        done.set()
        writer.join()


def live_figures(opencode: OpenCode, session: Session, env: Mapping[str, str]) -> Iterator[Figure]:
    with closing(Terminal(opencode.home.command, env, opencode.project.path)) as terminal:
        terminal.shown(_GAUGE, 0)
        time.sleep(_SETTLE)
        delays = list(step_delays(terminal, session, opencode.home.database))
        detail = f"slowest of {len(delays)}: {number(max(delays))} ms; opencode-monitor polls"
        yield Figure("A finished step shows", median(delays), " ms", 150, detail=detail)
        for name, keys in {
            "`j` and `k` move": [("j", "▌◆ b1"), ("k", "▌. b0")] * 5,
            "`a` shows the new policy": [("a", "auto off"), ("a", "auto on")] * 5,
        }.items():
            yield Figure(f"A key shows its effect: {name}", median(terminal.press(*key) for key in keys), " ms", 50)
        for name, key, pattern in (
            ("`f` opens its confirmation", "f", "Instruction"),
            ("Enter opens a block, with its steps", "\r", r"s1\.1"),
            ("`i` lists the context", "i", "verbatim"),
            (f"`o` lists {OTHERS + 1} sessions", "o", "imported steps"),
        ):
            times = []
            for _ in range(5):
                times.append(terminal.press(key, pattern))
                terminal.press("\x1b", "Timeline")
            yield Figure(name, median(times), " ms")
        with streaming(opencode.home.database, session.id):
            yield Figure("CPU while a reply streams", terminal.cpu_percent(), "%", 10)


def run(vocabulary: Path | None, alone: bool) -> Iterator[Figure]:
    """`vocabulary` is a tiktoken cache folder. With it, the pane holds the tokenizer, as it does for most users."""
    with throwaway(models=[ROOMY], keep_bodies=False) as opencode:
        env = {**opencode.home.env, **({"TIKTOKEN_CACHE_DIR": str(vocabulary.resolve())} if vocabulary else {})}
        elsewhere = opencode.home.project()
        for _ in range(OTHERS):
            opencode.import_history(History(10, OUTPUT_CHARS, idle_seconds=3_600), project=elsewhere)
        session = opencode.import_history(History(STEPS, OUTPUT_CHARS))
        rival = (0.0, 0.0, 0.0)
        if not alone:
            command = [str(install_monitor()), "live", "--session-id", session.id]
            rival = at_rest(command, _MONITOR_FIGURES, env, opencode.project.path)
        yield from resting_figures("never folded", opencode, env, rival)
        for _ in range(2):
            session.work(6, OUTPUT_CHARS).fold()
        session.work(200 if opencode.major == 2 else 20, OUTPUT_CHARS)  # on 1.x each takes half a second
        yield from resting_figures("folded", opencode, env, rival)
        yield from live_figures(opencode, session, env)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--vocabulary", type=Path, metavar="FOLDER", help="a tiktoken cache that holds o200k_base")
    parser.add_argument("--alone", action="store_true", help="without opencode-monitor")
    args = parser.parse_args()
    title = f"The pane, {'with' if args.vocabulary else 'without'} tiktoken's vocabulary"
    return 0 if report(title, run(args.vocabulary, args.alone)) else 1


if __name__ == "__main__":
    sys.exit(main())
