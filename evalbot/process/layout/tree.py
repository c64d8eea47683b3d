"""Lays out a commit with its submodules. The user's repository gains only the objects that had to be fetched."""

from dataclasses import dataclass, field
from pathlib import Path

from evalbot.errors import Unmeasured
from evalbot.process.git import GitError
from evalbot.process.layout import lfs, submodules
from evalbot.process.layout.repository import GITLINK, Clone, Head, git_dir_of


@dataclass
class Layout:
    """How the base's checkout came out. The paths are from its top."""

    top: Path
    head: Head
    """The base lacks the files that are absent from the head, so it has all that the change deletes or moves."""
    unseen: list[str] = field(default_factory=list)
    """What the change edits though neither side has its content: submodules, and files in Git LFS."""
    failure: Unmeasured | None = None
    """Why the base lacks some content that the head has."""


def lay_out(top: Path, commit: str, into: Path) -> Layout:
    """Check `commit` of the repository at `top` out in the new folder `into`."""
    head = Head.read(top)
    layout = Layout(into, head)
    try:
        _lay_out(head, Clone.create(into, git_dir_of(top), commit), commit, layout)
    except GitError as error:
        raise Unmeasured(
            f"The base commit `{commit[:7]}` could not be checked out. {error.message} "
            "A partial clone must be able to reach its remote.",
            error.detail,
        ) from None
    return layout


def _lay_out(head: Head, base: Clone, commit: str, layout: Layout) -> None:
    within = base.top.relative_to(layout.top)
    entries = base.list_files(commit, head.absent)
    base.write_files(commit, *lfs.POINTERS_ONLY)
    try:
        layout.unseen += [str(within / path) for path in lfs.match(head, base, commit, entries)]
    except GitError as error:
        layout.failure = error
    if pairs := list(submodules.pairs(head, base, entries)):
        submodules.set_origin(base, head)
    paired = {pair.head.path for pair in pairs if pair.head}
    added = (path for path, entry in head.entries.items() if entry.mode == GITLINK and path not in paired)
    layout.unseen += [str(within / path) for path in added if not (head.top / path / ".git").exists()]
    for pair in pairs:
        path = pair.base.path
        wanted = pair.base.commit
        if not pair.wanted:
            if not pair.head or pair.head.commit != wanted:
                layout.unseen.append(str(within / (pair.head or pair.base).path))
            continue
        try:
            inner = Head.read(pair.checked_out) if pair.checked_out else Head(head.top / path, {}, frozenset())
            _lay_out(inner, Clone.create(base.top / path, submodules.source_of(pair, base), wanted), wanted, layout)
        except GitError as error:
            layout.failure = Unmeasured(
                f"The base's submodule `{within / path}` could not be fetched at `{wanted[:7]}`. "
                "Check that its repository can be read from here, and has that commit.",
                error.detail,
            )
