"""Which of the base's submodules are laid out, and where their commits come from."""

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from evalbot.process.git import GitError, ask, fields, git
from evalbot.process.layout.repository import GITLINK, Clone, Head, TreeEntry, fetch_commit, git_dir_of, init


class Submodule(NamedTuple):
    path: str
    commit: str
    name: str | None
    """None for a repository that was committed without an entry in `.gitmodules`."""
    update: str | None


class SubmodulePair(NamedTuple):
    base: Submodule
    head: Submodule | None
    checked_out: Path | None
    """The head's folder, if it is initialised."""
    wanted: bool


def pairs(head: Head, base: Clone, entries: Mapping[str, TreeEntry]) -> Iterator[SubmodulePair]:
    """Each of the base's submodules with the head's. One that has moved keeps its name."""
    old = _submodules(base.top, entries)
    new = _submodules(head.top, head.entries) if old else []
    live = {each: head.top / each.path for each in new if (head.top / each.path / ".git").exists()}
    for before in old:
        same = [each for each in new if before.name and each.name == before.name]
        after = next(iter(same or [each for each in new if each.path == before.path]), None)
        if after:  # with `update = none`, a change could keep a submodule out of both sides
            wanted = after in live or (after.update == "none" and before.update != "none")
        else:  # a checkout that has none of its submodules would not have had this one
            wanted = before.name is not None and (bool(live) or not new)
        yield SubmodulePair(before, after, live.get(after) if after else None, wanted)


def source_of(pair: SubmodulePair, parent: Clone) -> Path:
    """A git directory that has the base's commit: the user's own for the submodule, or else a new one."""
    module = pair.base
    own = git_dir_of(pair.checked_out) if pair.checked_out else parent.source / "modules" / str(module.name)
    if module.name is None:
        fetch_commit(own, module.commit)
        return own
    if own.is_dir():
        with suppress(GitError):  # the change may have pointed it at another repository
            fetch_commit(own, module.commit)
            return own
    new = Path(tempfile.mkdtemp(dir=parent.top / ".git"))
    init(new, new, module.commit)
    git(parent.top, "submodule", "--quiet", "init", "--", f":(literal){module.path}")
    url = git(parent.top, "config", f"submodule.{module.name}.url")
    git(new, "config", "remote.origin.url", url, env={"GIT_DIR": str(new)})
    # git allows fewer protocols for an address that comes from a `.gitmodules`.
    fetch_commit(new, module.commit, shallow=True, env={"GIT_PROTOCOL_FROM_USER": "0"})
    return new


def set_origin(base: Clone, head: Head) -> None:
    """A relative address in `.gitmodules` starts from it, also for a `setup` that initialises submodules."""
    url = base.git("config", "--default", str(head.top), "remote.origin.url")
    git(base.top, "config", "remote.origin.url", url)


def _submodules(top: Path, entries: Mapping[str, TreeEntry]) -> list[Submodule]:
    links = {path: entry.id for path, entry in entries.items() if entry.mode == GITLINK}
    if not links:
        return []
    # From the index where a sparse checkout leaves the file out.
    file = ("--file", ".gitmodules") if (top / ".gitmodules").exists() else ("--blob", ":.gitmodules")
    keys = dict(line.partition("\n")[::2] for line in fields(ask(top, "config", "-z", *file, "--list") or ""))
    names = {
        path: key.removeprefix("submodule.").removesuffix(".path")
        for key, path in keys.items()
        if key.endswith(".path")
    }
    return [
        Submodule(path, commit, names.get(path), keys.get(f"submodule.{names.get(path)}.update"))
        for path, commit in links.items()
    ]
