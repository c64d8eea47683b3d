"""The checkout that the runner hands over: whose it is, what it holds, and fetching what it lacks."""

import os
from base64 import b64encode
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from itertools import takewhile
from pathlib import Path
from urllib.parse import urlsplit

from evalbot.errors import Invalid, Unmeasured
from evalbot.github.outcome import mask
from evalbot.github.settings import Settings
from evalbot.process.git import GitError, fetching, git, has_commit, signed_in
from evalbot.retrying import backoff, retry


@contextmanager
def borrowed(workspace: Path) -> Iterator[None]:
    """Work in a folder that may be another user's, as the runner's is to a container's root."""
    if not workspace.is_dir():
        raise Invalid(f"The workspace `{workspace}` (`GITHUB_WORKSPACE`) is not a folder.")
    owner = workspace.stat()
    if owner.st_uid != os.geteuid():
        # Not the workspace alone: git also distrusts each worktree or clone that is made from it.
        os.environ.update(_git_config(("safe.directory", "*")))
    try:
        yield
    finally:
        if os.geteuid() == 0 and owner.st_uid != 0:
            _hand_back(workspace, owner.st_uid, owner.st_gid)


def checked_out(workspace: Path) -> tuple[str, list[str]]:
    """The commit in the workspace, and its parents."""
    if not (workspace / ".git").exists():
        raise Invalid("The workspace holds no git checkout. Add an `actions/checkout` step before evalbot.")
    # A shallow checkout has no `HEAD^`, but the commit's own header still names its parents.
    header = takewhile(bool, git(workspace, "cat-file", "commit", "HEAD").split("\n"))
    parents = [line.removeprefix("parent ") for line in header if line.startswith("parent ")]
    return git(workspace, "rev-parse", "HEAD"), parents


def wrong_commit(commit: str, but: str) -> Invalid:
    return Invalid(
        f"The checkout is at `{commit[:7]}`, {but}. "
        "Remove `ref` from the `actions/checkout` step, and commit nothing before evalbot runs."
    )


def with_token(settings: Settings) -> AbstractContextManager[None]:
    """Lets evalbot's own fetches use the token, which reaches no file and no command line."""
    credential = b64encode(f"x-access-token:{settings.token}".encode()).decode()
    mask(credential)
    key = f"http.{settings.server_url}/.extraheader"
    # The empty value drops a header that actions/checkout may have kept: GitHub refuses two.
    header = (key, ""), (key, f"AUTHORIZATION: basic {credential}")
    # As actions/checkout does, for a submodule with an SSH address.
    over_https = (f"url.{settings.server_url}/.insteadOf", f"git@{urlsplit(settings.server_url).hostname}:")
    return signed_in(_git_config(*header, over_https))


def fetch(settings: Settings, sha: str) -> None:
    """Make sure that the checkout has this commit."""
    if has_commit(settings.workspace, sha):
        return
    arguments = ("fetch", "--quiet", "--no-tags", "--no-recurse-submodules", "--depth=1", "origin", sha)
    try:
        retry(
            lambda: fetching(settings.workspace, *arguments),
            lambda error, number: backoff(0.5, number) if isinstance(error, GitError) and number < 3 else None,
        )
    except GitError as error:
        raise Unmeasured(
            f"The base commit `{sha[:7]}` could not be fetched. Check that the job has `contents: read`, "
            "or give `actions/checkout` a `fetch-depth` of 0.",
            error.detail,
        ) from None


def _git_config(*entries: tuple[str, str]) -> dict[str, str]:
    """The variables that add these entries to whatever git configuration the environment already has."""
    first = int(os.environ.get("GIT_CONFIG_COUNT") or 0)
    env = {"GIT_CONFIG_COUNT": str(first + len(entries))}
    for index, (key, value) in enumerate(entries, first):
        env |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}
    return env


def _hand_back(workspace: Path, uid: int, gid: int) -> None:
    """Files of root's would stop later steps, and a self-hosted runner's next checkout."""
    for folder, folders, files in os.walk(workspace):
        for name in (*folders, *files):
            path = Path(folder, name)
            with suppress(OSError):
                if path.lstat().st_uid == 0:
                    os.lchown(path, uid, gid)
