"""What people type: policy words, block names and file patterns."""

import pytest

from foldline.core.errors import FoldlineError
from foldline.core.policy.context import protects
from foldline.core.policy.overrides import Overrides, change
from foldline.core.policy.tokens import clip, estimate


@pytest.mark.parametrize("text", ["150000", "150k", "150K", "150,000", "150_000", "0.15m"])
def test_a_threshold_in_any_spelling(text):
    assert change(Overrides(), ["threshold", text]).threshold == 150_000


@pytest.mark.parametrize("text", ["80", "80%", "0.8", ".8", "0,8", "80.0%"])
def test_a_ratio_in_any_spelling(text):
    assert change(Overrides(), ["ratio", text]).ratio == 0.8


@pytest.mark.parametrize(
    "words",
    [
        "threshold",
        "threshold 0",
        "threshold -5",
        "threshold 150.000",
        "threshold 1e9",
        "ratio 0",
        "ratio 1",
        "ratio 101",
        "ratio nan",
        "profile fast",
        "maybe",
    ],
)
def test_a_bad_or_ambiguous_value_is_refused(words):
    with pytest.raises(FoldlineError, match=r"must be|could mean|not a policy word"):
        change(Overrides(), words.split())


@pytest.mark.parametrize(
    ("pattern", "path", "matches"),
    [
        ("docs/*.md", r"C:\project\docs\plan.md", True),
        (r"docs\*.md", "/project/docs/plan.md", True),
        ("**/schema.sql", "schema.sql", True),
        ("src/**/*.ts", "src/index.ts", True),
        ("./spec/", "spec/deep/a.txt", True),
        ("*.md", "README.md", True),
        ("docs/*.md", "mydocs/plan.md", False),
        ("*.md", "main.py", False),
    ],
)
def test_protected_file_patterns(pattern, path, matches):
    assert protects((pattern,), path) is matches


@pytest.mark.parametrize("text", ["word " * 5000, "漢字" * 5000, "a1B" * 5000, "\ud83d" * 5000])
def test_a_clip_keeps_both_ends_within_its_size(text):
    clipped = clip(f"START{text}END", 200, "[gap]")

    assert estimate(clipped) <= 200
    assert clipped.startswith("START")
    assert clipped.endswith("END")
