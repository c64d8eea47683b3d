"""Finds the commits of the two sides."""

from pathlib import Path

from evalbot.errors import Invalid, Unmeasured
from evalbot.files.state import STATE_FOLDER
from evalbot.process.git import GitError, ask, commit_of, git

ALL_CHANGES = ("--untracked-files=normal", "--ignore-submodules=none")
"""Makes `git status` show what the user's settings, or a pull request's `.gitmodules`, would have it leave out."""
NOT_STATE = f":(top,glob,exclude)**/{STATE_FOLDER}/**"
"""Leaves out evalbot's own folder, which a CI cache may restore without the `.gitignore` in it."""


def merge_base(root: Path, ref: str | None) -> str:
    """The commit at which the working tree left `ref`, or the default branch."""
    try:
        git(root, "rev-parse", "--git-dir")
    except GitError as error:
        raise Invalid("There is no git repository here to find a base in. Use `evalbot run`.", error.detail) from None
    ref = ref or default_branch(root)
    if ref is None:
        raise Invalid("There is no default branch (origin/HEAD, main or master) with a commit. Give one with --base.")
    tip = commit_of(root, ref) or commit_of(root, f"origin/{ref}")
    if tip is None:
        raise Invalid(f"git knows no commit `{ref}`. Fetch it, or give another with --base.")
    base = ask(root, "merge-base", "HEAD", tip)
    if base is None:
        if commit_of(root, "HEAD") is None:
            raise Invalid(f"This branch has no commit yet, so it has no base in `{ref}`. Use `evalbot run`.")
        if git(root, "rev-parse", "--is-shallow-repository") == "true":
            raise Unmeasured(f"HEAD and `{ref}` share no commit in this shallow clone. Run `git fetch --unshallow`.")
        raise Unmeasured(
            f"HEAD and `{ref}` share no commit, since their histories are unrelated. "
            f"Rebase onto `{ref}`, or give another base with --base."
        )
    return base


def default_branch(root: Path) -> str | None:
    remote = ask(root, "symbolic-ref", "--quiet", "--short", "refs/remotes/origin/HEAD")
    usual = (remote, "origin/main", "origin/master", "main", "master")
    return next((ref for ref in usual if ref and commit_of(root, ref)), None)


def head_of(root: Path) -> tuple[str | None, bool]:
    """The commit that is checked out, if there is one, and whether anything in the repository differs from it."""
    status = ask(
        root, "status", "--porcelain=v2", "--branch", "--no-ahead-behind", *ALL_CHANGES, "--", ":(top)", NOT_STATE
    )
    if status is None:  # as when a filter's program is missing
        commit = commit_of(root, "HEAD")
        return commit, commit is not None
    lines = status.splitlines()
    commit = next(line.split()[2] for line in lines if line.startswith("# branch.oid "))
    return None if commit == "(initial)" else commit, any(not line.startswith("#") for line in lines)
