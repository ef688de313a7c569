"""Compares Foldline's token estimate with tiktoken's o200k_base, file by file."""

import argparse
import sys
from pathlib import Path

from benchmarks.report import table
from foldline.core.disk.vocabulary import load_counter
from foldline.core.policy.tokens import estimate

SAMPLES = Path(__file__).parents[1] / "tests" / "sizes"
LOWEST, HIGHEST = 0.9, 1.5


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/bench sizes --", description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=SAMPLES, help="of UTF-8 files; default: tests/sizes")
    folder = parser.parse_args().folder
    texts = {str(path.relative_to(folder)): text for path in sorted(folder.rglob("*")) if (text := _text_of(path))}
    if not texts:
        parser.error(f"{folder} is not a folder with text files in it")
    count = load_counter()
    if count is None:
        parser.error("tiktoken's vocabulary could not be loaded. Set TIKTOKEN_CACHE_DIR to a folder that has it")
    rows, all_met = [], True
    for name, text in texts.items():
        estimated, counted = estimate(text), count(text)
        ratio = estimated / counted
        met = LOWEST <= ratio <= HIGHEST
        all_met &= met
        rows.append((name, f"{estimated:,}", f"{counted:,}", f"{ratio:.2f}×", "met" if met else "**missed**"))
    title = f"The estimate against o200k (target: {LOWEST}× to {HIGHEST}×)"
    table(title, ("File", "Estimate", "o200k", "Estimate ÷ o200k", "Result"), rows)
    return 0 if all_met else 1


def _text_of(path: Path) -> str:
    """Empty for what is not a text file."""
    try:
        return path.read_bytes().decode() if path.is_file() else ""
    except UnicodeDecodeError:
        return ""


if __name__ == "__main__":
    sys.exit(main())
