"""Finds the base commit, and lays its files in a folder. The user's repository is only read."""

import shutil
from pathlib import Path

from evalbot.errors import Invalid, Unmeasured
from evalbot.process.git import GitError, ask, commit_of, git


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
        raise Unmeasured(f"HEAD and `{ref}` share no commit. In a shallow clone, run `git fetch --unshallow`.")
    return base


def default_branch(root: Path) -> str | None:
    remote = ask(root, "symbolic-ref", "--quiet", "--short", "refs/remotes/origin/HEAD")
    usual = (remote, "origin/main", "origin/master", "main", "master")
    return next((ref for ref in usual if ref and commit_of(root, ref)), None)


def head_of(root: Path) -> tuple[str | None, bool]:
    """The commit that is checked out, if there is one, and whether the working tree differs from it."""
    lines = (ask(root, "status", "--porcelain=v2", "--branch", "--no-ahead-behind") or "").splitlines()
    commit = next((line.split()[2] for line in lines if line.startswith("# branch.oid ")), "(initial)")
    return None if commit == "(initial)" else commit, any(not line.startswith("#") for line in lines)


def lay_out(root: Path, commit: str, into: Path) -> Path:
    """Check `commit` out, and return the folder that stands for `root` in it.

    The folder is a repository of its own that borrows the user's objects. A worktree would be recorded in the
    user's repository, and stay there if evalbot were killed.
    """
    asked = ("--show-toplevel", "--git-path", "objects", "--git-path", "shallow", "--show-object-format")
    top, objects, shallow, object_format = git(root, "rev-parse", *asked).split("\n")
    into.mkdir(parents=True, exist_ok=True)
    own = into / ".git"
    git(into, "init", "--quiet", "--template=", f"--object-format={object_format}", env={"GIT_DIR": str(own)})
    (own / "objects/info/alternates").write_text(f"{(root / objects).resolve()}\n")
    (own / "HEAD").write_text(f"{commit}\n")
    if (root / shallow).exists():
        shutil.copy(root / shallow, own)
    # The user's repository writes the files, so that its filters (LFS) and lazy fetches apply.
    index = {"GIT_INDEX_FILE": str(own / "index")}
    whole = ("-c", "core.sparseCheckout=false", "-c", "core.splitIndex=false", "-c", "core.fsmonitor=false")
    git(Path(top), *whole, "read-tree", commit, env=index)
    git(Path(top), *whole, "checkout-index", "--all", "--force", f"--prefix={into}/", env=index)
    if (into / ".gitmodules").exists():
        for entry in git(Path(top), "ls-tree", "-rdz", commit).split("\0"):
            fields, _, path = entry.partition("\t")
            if fields.startswith("160000") and Path(top, path, ".git").exists():
                lay_out(Path(top, path), fields.split()[2], into / path)
    return into / root.resolve().relative_to(top)
