"""A suite's `paths`: whether a change could have touched what it measures."""

import os
from collections.abc import Sequence

from evalbot.errors import listing
from evalbot.process.git import git
from evalbot.suite.model import Suite


def skip_reason(suite: Suite, base: str) -> str | None:
    """Why the suite need not run for the change from `base` to the working tree; None if it must."""
    patterns = suite.spec.paths
    if not patterns:
        return None
    named = (*suite.case_files, *suite.scorer_files(), *suite.target.all_files(suite.root, suite.variants))
    own = [suite.folder, *(suite.root / file for file in named)]
    inside = [f":(literal){os.path.relpath(path, suite.root)}" for path in own if path.is_relative_to(suite.root)]
    # A pattern that matches nothing is a typo or has gone stale, and would skip the suite for ever.
    stale = any(not git(suite.root, "ls-files", "--", pathspec(p)) for p in patterns if not p.startswith("!"))
    watched = [[*map(pathspec, patterns)], inside, [*map(pathspec, suite.spec.yardstick)]]
    if stale or any(_touched(suite, base, pathspecs) for pathspecs in watched if pathspecs):
        return None
    included = listing(p for p in patterns if not p.startswith("!")) or "everything"
    excluded = listing(p[1:] for p in patterns if p.startswith("!"))
    less = f", less {excluded}" if excluded else ""
    return f"The change touches neither the suite nor its `paths`: {included}{less}."


def pathspec(pattern: str) -> str:
    return f":(glob,exclude){pattern[1:]}" if pattern.startswith("!") else f":(glob){pattern}"


def _touched(suite: Suite, base: str, pathspecs: Sequence[str]) -> bool:
    committed = git(suite.root, "diff-tree", "-r", "--name-only", base, "HEAD", "--", *pathspecs)
    return bool(committed or git(suite.root, "status", "--porcelain", "--untracked-files=all", "--", *pathspecs))
