"""The baseline pull request's branch: what it holds, whose that is, and what to commit next.

Commits are added to the branch, so that GitHub itself refuses one that would lose another's. Only a branch that is
spent, or that would conflict and holds nothing of a person's, starts again from the default branch.
"""

import hashlib
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from evalbot.files.values import digest
from evalbot.github.repository import Repository
from evalbot.github.resources import Commit, Divergence, Pull
from evalbot.pipeline.proposal import Proposal, only_records
from evalbot.store import history
from evalbot.suite.folders import BASELINE_FILE

# Trailers of evalbot's commits. Files are told apart by content, since a person may amend, rebase or share a token.
_MEASURED, _WROTE, _WORSE = "Evalbot-Measured", "Evalbot-Wrote", "Evalbot-Worse"
_BLOB_CHARS = 12


@dataclass(frozen=True)
class Branch:
    """What the branch has that the default branch lacks."""

    tip: str | None = None
    """None if there is no branch, or it has been merged."""
    ours: dict[str, str] = field(default_factory=dict)
    """By path, the files that are as evalbot wrote them."""
    worse: frozenset[str] = frozenset()
    """Those of `ours` that lower a score."""
    theirs: frozenset[str] = frozenset()
    """The paths that a person changed."""
    outdated: frozenset[str] = frozenset()
    """The records that the default branch has changed or dropped since this one left it."""
    measured: frozenset[str] = frozenset()
    """The commits whose runs it has taken."""


@dataclass(frozen=True)
class NextCommit:
    files: dict[str, str]
    """By path, every record as the branch should hold it."""
    proposed: dict[str, str]
    """The baselines among them that differ from the default branch's."""
    worse: frozenset[str]
    kept: list[str]
    """The proposed baselines that come from an earlier run."""
    parent: str | None
    """The branch's tip, or None to start from the default branch."""
    in_the_way: list[str]
    """A person's changes that committing this would lose."""


def branch_name(name: str) -> str:
    """Not under `evalbot/`, which git refuses while there is a branch `evalbot`."""
    if name == "evalbot":
        return "evalbot-baseline"
    plain = re.sub(r"[^\w-]+", "-", name)
    return f"evalbot-baseline-{name}" if plain == name else f"evalbot-baseline-{plain}-{digest(name, 6)}"


def _changed_records(since: Divergence, ours: Iterable[str], proposals: Sequence[Proposal]) -> set[str]:
    """The baselines and histories that the default branch has changed. All count if its list of files is cut short."""
    records = {*ours, *(path for proposal in proposals for path in (proposal.baseline_path, proposal.history_path))}
    return records & {file.path for file in since.files} if since.complete else records


def read_branch(
    repository: Repository, root: Path, tip: str | None, onto: str, pull: Pull | None, proposals: Sequence[Proposal]
) -> Branch:
    """The branch at `tip`, seen from the default branch at `onto`."""
    if tip is None or (pull and pull.merged_at and pull.head_sha == tip):
        return Branch()
    own = repository.client.compare(onto, tip)
    if not own.commits:
        return Branch()
    wrote = _trailers(own.commits, _WROTE)
    worse = _trailers(own.commits, _WORSE)
    blobs = {f.path: f.blob for f in own.files if f.blob and f.blob[:_BLOB_CHARS] in wrote and f.status != "removed"}
    outdated = {path for path in blobs if not only_records(root, [path])}
    if own.behind_by:
        outdated |= _changed_records(repository.client.compare(own.merge_base, onto), blobs, proposals)
    return Branch(
        tip,
        ours={path: repository.read(blob) for path, blob in blobs.items()},
        worse=frozenset(path for path, blob in blobs.items() if blob[:_BLOB_CHARS] in worse),
        theirs=frozenset(file.path for file in own.files if file.path not in blobs),
        outdated=frozenset(outdated),
        measured=_trailers(own.commits, _MEASURED),
    )


def next_commit(
    branch: Branch, proposals: Sequence[Proposal], worse: Iterable[str], committed: Mapping[str, str]
) -> NextCommit:
    """`worse` has the baselines whose scores fell, and `committed` the default branch's records, by path."""
    files = {path: text for path, text in branch.ours.items() if path not in branch.outdated}
    for proposal in proposals:
        path = proposal.history_path
        files[path] = history.joined(committed.get(path, ""), branch.ours.get(path, ""), proposal.history)
        if proposal.baseline is not None:
            files[proposal.baseline_path] = proposal.baseline
        elif proposal.baseline_path in files:
            files[proposal.baseline_path] = committed[proposal.baseline_path]
    proposed = {path: text for path, text in _baselines(files).items() if text != committed.get(path)}
    kept = sorted(proposed.keys() - {proposal.baseline_path for proposal in proposals})
    return NextCommit(
        files,
        proposed,
        frozenset(proposed.keys() & {*worse, *branch.worse.intersection(kept)}),
        kept,
        parent=None if branch.outdated else branch.tip,
        in_the_way=sorted(branch.theirs if branch.outdated else branch.theirs.intersection(files)),
    )


def holds(branch: Branch, proposed: Mapping[str, str]) -> bool:
    """Whether these are the very scores that the branch proposes, whichever commit they were measured on."""

    def scores(files: Mapping[str, str]) -> dict[str, object]:
        return {path: json.loads(text) | {"commit": None} for path, text in _baselines(files).items()}

    return scores(branch.ours) == scores(proposed)


def commit_message(title: str, measured: str, planned: NextCommit) -> str:
    trailers = {
        _MEASURED: [measured],
        _WROTE: [_blob(text) for text in planned.files.values()],
        _WORSE: [_blob(planned.files[path]) for path in sorted(planned.worse)],
    }
    return f"{title}\n\n" + "".join(f"{key}: {' '.join(words)}\n" for key, words in trailers.items() if words)


def _baselines(files: Mapping[str, str]) -> dict[str, str]:
    return {path: text for path, text in files.items() if PurePosixPath(path).name == BASELINE_FILE}


def _trailers(commits: Iterable[Commit], key: str) -> frozenset[str]:
    lines = (line for commit in commits for line in re.findall(rf"^{key}: (.*)", commit.message, re.MULTILINE))
    return frozenset(word for line in lines for word in line.split())


def _blob(text: str) -> str:
    """The start of git's name for this content."""
    content = text.encode()
    return hashlib.sha1(b"blob %d\0%b" % (len(content), content), usedforsecurity=False).hexdigest()[:_BLOB_CHARS]
