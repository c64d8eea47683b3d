"""The files in which the head's checkout differs from the base's, as real paths."""

import os
from collections.abc import Iterator
from pathlib import Path

from evalbot.files.state import STATE_FOLDER
from evalbot.process.git import fetching, fields, git
from evalbot.running.checkout import Checkout

_TOOLS_OWN = (".git", STATE_FOLDER, "__pycache__", "node_modules", "site-packages", ".egg-info")
_TOOLS_SIGNS = {"pyvenv.cfg", "conda-meta", "CACHEDIR.TAG"}


def content(path: Path) -> bytes | None:
    try:
        return path.read_bytes() if path.is_file() else None
    except OSError:
        return None


def edited(head: Checkout, base: Checkout) -> dict[Path, Path]:
    """Each file that the change adds, edits or deletes, with its place in the base."""
    diff = ("diff-index", "-z", "--name-only", "--ignore-submodules=none", str(base.commit))
    names = fields(fetching(head.top, *diff)) + fields(
        git(head.top, "ls-files", "-z", "--others", "--exclude-standard")
    )
    pairs = {file: base.own(file) for name in names for file in _within(head.top / name)}
    for name in names:  # what is deleted, or moved with the project, is found from the base's end
        pairs |= {head.own(file, base): file for file in _within(base.top / name) if file.is_file()}
    return {new: old for new, old in pairs.items() if not new.is_relative_to(head.scratch) and _differ(new, old)}


def ignored(head: Checkout) -> set[Path]:
    """The files that git ignores, less installed libraries and the caches of tools."""
    names = fields(git(head.top, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"))
    return {file for name in names for file in _within(head.top / name) if not file.is_relative_to(head.scratch)}


def _within(path: Path) -> Iterator[Path]:
    """A file itself, or all the files of a folder, such as a submodule."""
    if path.name.endswith(_TOOLS_OWN):
        return
    if not path.is_dir():
        yield path
        return
    for folder, folders, files in os.walk(path):
        if _TOOLS_SIGNS.intersection(folders + files):
            folders.clear()
        else:
            folders[:] = [name for name in folders if not name.endswith(_TOOLS_OWN)]
            yield from (Path(folder, name) for name in files if name != ".git")


def _differ(first: Path, second: Path) -> bool:
    import filecmp

    try:
        return not filecmp.cmp(first, second, shallow=False)
    except OSError:
        return first.exists() or second.exists()
