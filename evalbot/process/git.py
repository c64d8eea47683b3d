"""Calls git."""

import os
import shutil
import subprocess
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from pathlib import Path

from evalbot.errors import Unmeasured

Variables = Mapping[str, str]

OFFLINE = {"GIT_NO_LAZY_FETCH": "1"}
"""Without this a partial clone fetches whatever it is asked for and lacks, and a commit with all of its history."""
_CALLERS_OWN = (
    *("GIT_DIR", "GIT_COMMON_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY"),
    *("GIT_LITERAL_PATHSPECS", "GIT_GLOB_PATHSPECS", "GIT_NOGLOB_PATHSPECS", "GIT_ICASE_PATHSPECS"),
)
"""A hook inherits these. They hold for one folder and one command, and evalbot runs others in other folders."""
_credentials: ContextVar[Variables | None] = ContextVar("credentials", default=None)


class GitError(Unmeasured):
    pass


def git(root: Path, *args: str, env: Variables | None = None, stdin: Iterable[str] = (), text: str = "") -> str:
    """What git prints. It never prompts, and never refreshes the user's index.

    It reads each of `stdin` with a NUL at its end, or else `text`.
    """
    return _run(root, args, {**_location(root), **(env or {})}, "".join(f"{item}\0" for item in stdin) or text)


def ask(root: Path, *args: str, env: Variables | None = None) -> str | None:
    """What git prints, or None where it fails: for questions whose answer may be no."""
    try:
        return git(root, *args, env=env)
    except GitError:
        return None


def fetching(root: Path, *args: str, env: Variables | None = None, stdin: Iterable[str] = ()) -> str:
    """As `git`, for a command that may go to a remote. The checkout's own credentials may reach further than ours."""
    stdin = list(stdin)
    try:
        return git(root, *args, env={**(_credentials.get() or {}), **(env or {})}, stdin=stdin)
    except GitError:
        if _credentials.get():
            with suppress(GitError):
                return git(root, *args, env=env, stdin=stdin)
        raise


@contextmanager
def signed_in(credentials: Variables) -> Iterator[None]:
    """Gives these variables to `fetching`, and to no other process."""
    token = _credentials.set(credentials)
    try:
        yield
    finally:
        _credentials.reset(token)


def options(*settings: str) -> list[str]:
    """The arguments that set each `key=value` for one command."""
    return [word for setting in settings for word in ("-c", setting)]


def fields(output: str) -> list[str]:
    """What a command printed with `-z`."""
    return output.split("\0")[:-1]


def commit_of(root: Path, ref: str, env: Variables | None = None) -> str | None:
    return ask(root, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}", env=env)


def has_commit(root: Path, sha: str, env: Variables | None = None) -> bool:
    return commit_of(root, sha, {**(env or {}), **OFFLINE}) is not None


def top_of(root: Path) -> Path:
    """The top of the repository around `root`, or `root` where there is none."""
    return Path(ask(root, "rev-parse", "--show-toplevel") or root)


def _run(root: Path, args: tuple[str, ...], env: Variables, stdin: str = "") -> str:
    inherited = {name: value for name, value in os.environ.items() if name not in _CALLERS_OWN}
    try:
        done = subprocess.run(
            ["git", *args],
            cwd=root,
            env={**inherited, "GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0", **env},
            input=os.fsencode(stdin),
            capture_output=True,
        )
    except OSError as error:
        raise GitError(f"git cannot be run ({error.strerror}). Install it.") from None
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip()
        if "git-lfs" in said and not shutil.which("git-lfs"):
            raise GitError("This repository keeps files in Git LFS, and `git-lfs` is not on PATH. Install it.", said)
        command = next(word for word in args if word != "-c" and "=" not in word)
        raise GitError(f"`git {command}` failed.", said)
    return os.fsdecode(done.stdout).removesuffix("\n")


def _location(root: Path) -> Variables:
    """The variables for a working tree that only the environment ties to its repository, if `root` is in one."""
    given = tuple((name, os.environ[name]) for name in ("GIT_DIR", "GIT_WORK_TREE") if name in os.environ)
    named = _named(Path.cwd(), given) if given else {}
    if not named:
        return {}
    for folder in (root, *root.parents):
        if folder == Path(named["GIT_WORK_TREE"]):
            return named
        if (folder / ".git").exists():
            break
    return {}


@cache
def _named(cwd: Path, given: tuple[tuple[str, str], ...]) -> Variables:
    """`given` as absolute paths. Empty if git finds that repository by itself, or if they name none."""

    def place(env: Variables) -> list[str]:
        try:
            return _run(cwd, ("rev-parse", "--absolute-git-dir", "--show-toplevel"), env).split("\n")
        except GitError:
            return []

    named = place(dict(given))
    return {"GIT_DIR": named[0], "GIT_WORK_TREE": named[1]} if named and named[:1] != place({})[:1] else {}
