"""Git LFS: the base gets a file's content where the head has content, and its pointer where the head has one."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path, PurePosixPath

from evalbot.errors import Unmeasured, listing
from evalbot.process.git import GitError, fetching, fields
from evalbot.process.layout.repository import Clone, Head, TreeEntry

POINTERS_ONLY = ("filter.lfs.process=", "filter.lfs.smudge=", "filter.lfs.clean=", "filter.lfs.required=false")
_WITH_CONTENT = (
    *("filter.lfs.process=git-lfs filter-process", "filter.lfs.required=true"),
    *("lfs.fetchinclude=", "lfs.fetchexclude=", "lfs.skipdownloaderrors=false"),
)
_CONFIG = ".lfsconfig"
_POINTER = b"version https://git-lfs.github.com/spec/"


def match(head: Head, base: Clone, commit: str, entries: Mapping[str, TreeEntry]) -> list[str]:
    """`base` holds only pointers so far. Returns the changed files whose content neither side has."""
    tracked = _tracked(partial(fetching, head.top), head.entries.keys() - head.absent)
    unfetched = {path for path in tracked if _is_pointer(head.top / path)}
    pointers = {path for path in _tracked(base.git, entries) if _is_pointer(base.top / path)}
    if not pointers and not unfetched:
        return []
    # A file that the head lacks may have moved, and is then known by its name.
    moved = {PurePosixPath(path).name for path in unfetched - entries.keys()}
    alike = {
        path
        for path in entries
        if path in unfetched or (path not in head.entries and PurePosixPath(path).name in moved)
    }
    if unequal := sorted(alike - pointers):
        raise Unmeasured(
            f"The base has the content of {listing(unequal)}, and this checkout has only Git LFS pointers. "
            "Run `git lfs pull`, or give `actions/checkout` the input `lfs: true`."
        )
    if unfetched and entries.get(_CONFIG) != head.entries.get(_CONFIG):  # which can keep content from both sides
        raise GitError(
            f"This change edits `{_CONFIG}`, and the checkout lacks the content of {listing(sorted(unfetched))}."
        )
    uses_content = not unfetched or unfetched != tracked
    _fetch(base, commit, sorted(path for path in pointers - alike if path in head.entries or uses_content))
    moved_as_is = {entries[path] for path in alike - head.entries.keys()}
    edited = {path for path in unfetched if head.entries[path] not in (entries.get(path), *moved_as_is)}
    deleted = set() if uses_content else pointers - alike - head.entries.keys()
    return sorted(edited | deleted)


def _fetch(base: Clone, commit: str, paths: list[str]) -> None:
    if not paths:
        return
    for path in paths:
        (base.top / path).unlink()
    try:
        base.write_files(commit, *_WITH_CONTENT, env={"GIT_LFS_SKIP_SMUDGE": "0", "GIT_LFS_SKIP_DOWNLOAD_ERRORS": "0"})
    except GitError as error:
        raise GitError(f"Git LFS did not give the base's {listing(paths)}. {error.message}", error.detail) from None


def _tracked(git: Callable[..., str], paths: Iterable[str]) -> set[str]:
    said = fields(git("check-attr", "-z", "--stdin", "filter", stdin=sorted(paths))) if paths else []
    return {path for path, value in zip(said[::3], said[2::3], strict=True) if value == "lfs"}


def _is_pointer(path: Path) -> bool:
    if path.is_symlink() or not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(_POINTER)) == _POINTER
