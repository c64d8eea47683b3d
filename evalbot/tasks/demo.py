"""`evalbot demo`: the shipped example as a repository with a harmful change on top."""

import os
import shutil
from pathlib import Path

from evalbot.process.git import git
from evalbot.templating import shipped

_IDENTITY = {
    f"GIT_{role}_{key}": value
    for role in ("AUTHOR", "COMMITTER")
    for key, value in (("NAME", "evalbot demo"), ("EMAIL", "demo@example.com"))
}


def stage_demo(root: Path) -> tuple[str, str]:
    """Returns the base commit, and the change as a patch whose first line is its subject."""
    example = shipped("examples/retrieval")
    patch = example / "harmful-change.patch"
    shutil.copytree(example, root, ignore=shutil.ignore_patterns("__pycache__", ".evalbot", patch.name))
    text = patch.read_text(encoding="utf-8")
    # The user's own settings could sign, hook or ignore.
    env = _IDENTITY | {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    git(root, "init", "--quiet", "--initial-branch=main", env=env)
    git(root, "add", "--all", env=env)
    git(root, "commit", "--quiet", "--message=Add the search app and its eval", env=env)
    git(root, "switch", "--quiet", "--create", "change", env=env)
    git(root, "apply", str(patch), env=env)
    git(root, "commit", "--quiet", "--all", f"--message={text.splitlines()[0]}", env=env)
    return git(root, "rev-parse", "main", env=env), text
