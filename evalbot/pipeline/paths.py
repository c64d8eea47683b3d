"""A suite's `paths`: whether a change could have touched what it measures."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from evalbot.errors import listing
from evalbot.files.source import Place, Source
from evalbot.process.git import fetching, fields, git, top_of
from evalbot.running.layout.repository import GITLINK, SYMLINK, Head
from evalbot.running.revisions import ALL_CHANGES
from evalbot.suite.folders import BASELINE_FILE, HISTORY_FILE, suite_file
from evalbot.suite.model import Suite


def check_paths(suite: Suite) -> None:
    """A pattern may lead out of the project's folder, but not out of the repository."""
    for index, pattern in enumerate(suite.spec.paths):
        path = Path(os.path.normpath(suite.root / pattern.removeprefix("!")))
        if not path.is_relative_to(suite.root) and not path.is_relative_to(top_of(suite.root)):
            place = Place(Source.under(suite.root, suite_file(suite.folder) or suite.folder), ("paths", index))
            raise place.error(f"`{pattern}` in `paths` leads out of the repository. Take a `../` off it.")


def skip_reason(suite: Suite, base: str, head: Head) -> str | None:
    """Why the suite need not run for the change from `base` to the working tree; None if it must."""
    patterns = suite.spec.paths
    if not patterns:
        return None
    included = [p for p in patterns if not p.startswith("!")]
    # A pattern that matches nothing is a typo or has gone stale, and would skip the suite for ever.
    if any(not git(suite.root, "ls-files", "--", pathspec(p)) for p in included):
        return None
    named = (*suite.case_files, *suite.scorer_files(), *suite.target.all_files(suite.root, suite.variants))
    own = [str(suite.folder), *(os.path.normpath(suite.root / file) for file in named)]
    globs = [glob for glob in (*patterns, *suite.spec.yardstick) if not glob.startswith("!")]
    starts = [*own, *(re.split(r"[*?[]", os.path.normpath(suite.root / glob))[0] for glob in globs)]
    whole = [path for path in (*map(Path, own), *_linked(starts, head)) if path.is_relative_to(head.top)]
    watched = [
        [*map(pathspec, patterns), *([] if included else [":(top)"])],
        [f":(literal){os.path.relpath(path, suite.root)}" for path in whole],
        [*map(pathspec, suite.spec.yardstick)],
    ]
    if any(_touched(suite, base, pathspecs) for pathspecs in watched if pathspecs):
        return None
    excluded = listing(p[1:] for p in patterns if p.startswith("!"))
    less = f", less {excluded}" if excluded else ""
    return f"The change touches neither the suite nor its `paths`: {listing(included) or 'everything'}{less}."


def removed_files(base: Suite, head: Suite) -> list[str]:
    """The files of the `yardstick` that only the base has. Where the project has moved, no diff of its folder does."""
    lists = filter(None, (base.spec.yardstick, head.spec.yardstick))
    files = [file for globs in lists for file in fields(git(base.root, "ls-files", "-z", "--", *map(pathspec, globs)))]
    records = (base.folder / BASELINE_FILE, base.folder / HISTORY_FILE)
    kept = (file for file in files if (base.root / file).is_file() and base.root / file not in records)
    return [file for file in kept if not (head.root / file).is_file()]


def pathspec(pattern: str) -> str:
    return f":(glob,exclude){pattern[1:]}" if pattern.startswith("!") else f":(glob){pattern}"


def _linked(starts: Sequence[str], head: Head) -> Iterator[Path]:
    """No pattern sees into a submodule or through a symbolic link, so each within its reach counts whole."""
    for name, entry in head.entries.items():
        if entry.mode in (GITLINK, SYMLINK):
            link = str(head.top / name)
            if any(link.startswith(start) or start.startswith(f"{link}/") for start in starts):
                yield from (Path(link), Path(os.path.realpath(link)))


def _touched(suite: Suite, base: str, pathspecs: Sequence[str]) -> bool:
    diff = ("diff-tree", "-r", "--name-only", "--ignore-submodules=none", base, "HEAD")
    status = ("status", "--porcelain", "--no-renames", *ALL_CHANGES, "--untracked-files=all")
    return any(fetching(suite.root, *command, "--", *pathspecs) for command in (diff, status))
