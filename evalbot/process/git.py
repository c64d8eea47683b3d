"""Calls git."""

import os
import subprocess
from collections.abc import Mapping
from pathlib import Path

from evalbot.errors import Unmeasured


class GitError(Unmeasured):
    pass


def git(root: Path, *args: str, env: Mapping[str, str] | None = None) -> str:
    """What git prints. It never prompts, and never refreshes the user's index."""
    quiet = {"GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0"}
    try:
        done = subprocess.run(
            ["git", *args],
            cwd=root,
            env={**os.environ, **quiet, **(env or {})},
            stdin=subprocess.DEVNULL,
            capture_output=True,
        )
    except OSError as error:
        raise GitError(f"git cannot be run ({error.strerror}). Install it.") from None
    if done.returncode:
        raise GitError(f"`git {args[0]}` failed.", done.stderr.decode(errors="replace").strip())
    return os.fsdecode(done.stdout).strip()


def ask(root: Path, *args: str) -> str | None:
    """What git prints, or None where it fails: for questions whose answer may be no."""
    try:
        return git(root, *args)
    except GitError:
        return None


def commit_of(root: Path, ref: str) -> str | None:
    return ask(root, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}")


def has_commit(root: Path, sha: str) -> bool:
    return commit_of(root, sha) is not None
