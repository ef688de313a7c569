"""`protectedFilePatterns`."""

from fnmatch import fnmatchcase

import pytest
from hypothesis import given, settings
from hypothesis import strategies as some

from foldline.core.policy.patterns import protects


@pytest.mark.parametrize(
    ("pattern", "path", "protected"),
    [
        ("*.md", "/project/docs/plan.md", True),
        ("docs", "/project/docs/deep/plan.md", True),
        ("./docs/", "/project/docs/plan.md", True),
        ("src/*.py", "/project/src/deep/main.py", True),
        ("src/**/test/**/*.py", "/project/src/test/deep/main.py", True),
        ("src\\*.py", "C:\\project\\src\\main.py", True),
        ("app/[id]/page.tsx", "/project/app/[id]/page.tsx", True),
        ("!notes.md", "/project/!notes.md", True),
        ("#1.md", "#1.md", True),
        ("[z-a].py", "/project/main.py", False),
        ("docs", "/project/mydocs/plan.md", False),
        ("*.md", "/project/plan.mdx", False),
        ("", "/project/plan.md", False),
    ],
)
def test_what_a_pattern_protects(pattern, path, protected):
    assert protects((pattern,), path) is protected


def protected_in_the_first_release(pattern, path):
    glob, path = pattern.removeprefix("./").strip("/"), "/" + path.lstrip("/")
    spellings = (glob, glob.replace("**/", ""), f"{glob}/*")
    return any(fnmatchcase(path, f"/{glob}") or fnmatchcase(path, f"*/{glob}") for glob in spellings)


def joined(pieces):
    return some.lists(some.sampled_from(pieces), min_size=1, max_size=3).map("".join)


@settings(derandomize=True, max_examples=1_500, deadline=None)
@given(
    some.lists(joined(["a", "b", "*", "**", "?", "[ab]", "[!a]", "[!/]", "!", "#"]), min_size=1, max_size=3).map(
        "/".join
    ),
    some.lists(joined(["a", "b", "[", "!", "#"]), min_size=1, max_size=4).map("/".join),
)
def test_a_file_that_was_protected_still_is(pattern, path):
    assert protects((pattern,), f"/{path}") or not protected_in_the_first_release(pattern, path)
