"""The history of scored runs: one JSON line each, with the overall value of every metric."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path

from evalbot.errors import Invalid
from evalbot.files.source import Source
from evalbot.files.state import STATE_FOLDER, state_folder
from evalbot.files.stored import read_stored_lines
from evalbot.files.values import digest
from evalbot.options import Number
from evalbot.records import Result, SuiteResult, Verdict
from evalbot.store.ancestry import commits_to, elsewhere, lineage
from evalbot.suite.folders import HISTORY_FILE

FORMAT = 1
RECENT = 60


@dataclass(slots=True)
class Mean:
    variant: str | None
    metric: str
    value: Number
    direction: str
    scorer: str
    """Its fingerprint."""


@dataclass(slots=True)
class Entry:
    at: str
    suite: str
    commit: str | None
    dirty: bool
    verdict: Verdict
    cases: str
    """A hash of the cases, since a mean also moves when they do."""
    means: list[Mean]


def now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def line(result: SuiteResult) -> str:
    metrics = {metric.name: metric for metric in result.metrics}
    means = [
        Mean(cell.variant, cell.metric, round(cell.head, 6), metric.direction, metric.fingerprint)
        for cell in result.cells
        if cell.category is None and cell.head is not None and (metric := metrics[cell.metric])
    ]
    entry = Entry(
        at=now(),
        suite=result.name,
        commit=result.head.commit,
        dirty=result.head.dirty,
        verdict=result.verdict,
        cases=digest({case.id: case.content() for case in result.cases}, 8),
        means=means,
    )
    return json.dumps({"format": FORMAT, **asdict(entry)}, ensure_ascii=False) + "\n"


def joined(*texts: str) -> str:
    """The lines of several histories, in order. A commit that was run again keeps its first line."""
    lines: dict[object, str] = {}
    for text in texts:
        for entry in filter(str.strip, text.split("\n")):
            try:
                key = str(json.loads(entry)["commit"] or entry)
            except (ValueError, KeyError, TypeError):
                key = entry  # not ours to drop
            lines.setdefault(key, entry.rstrip("\r"))
    return "".join(f"{entry}\n" for entry in lines.values())


def local_path(root: Path) -> Path:
    return root / STATE_FOLDER / HISTORY_FILE


def remember(root: Path, result: Result) -> None:
    """Append to the local history, in one write, so that parallel runs do not interleave."""
    lines = [line(suite) for suite in result.suites if suite.verdict != "error" and suite.cells]
    if lines:
        state_folder(root)
        with local_path(root).open("a+b", buffering=0) as file:
            file.seek(max(0, file.tell() - 1))
            cut_short = file.read(1) not in (b"", b"\n")  # by a kill or a full disk
            file.write(b"\n" * cut_short + "".join(lines).encode(errors="replace"))


def read(root: Path, path: Path) -> Iterator[Entry | Invalid]:
    """Each entry, or why a line could not be read: one bad line does not cost the others."""
    if path.exists():
        yield from read_stored_lines(Source.under(root, path), Entry, "a line of evalbot's history", FORMAT)


def recent(root: Path, suite: str) -> list[Entry]:
    """A suite's last runs on the default branch, or else in this checkout. What cannot be read is left out."""
    for path in (root / "evals" / suite / HISTORY_FILE, root / suite / HISTORY_FILE, local_path(root)):
        with suppress(Invalid, OSError):
            if entries := [each for each in read(root, path) if isinstance(each, Entry) and each.suite == suite]:
                several = len({entry.commit for entry in entries}) > 1  # or git need not be asked
                return (by_ancestry(root, entries) if several else entries)[-RECENT:]
    return []


def by_ancestry(root: Path, entries: Sequence[Entry]) -> list[Entry]:
    """The runs that lead up to HEAD, in the order of their commits. One that git cannot place follows the run before.

    A run that goes back to an old commit is kept only if it is that commit's first, and has no edits.
    """
    commits = {entry.commit for entry in entries if entry.commit}
    seen = commits_to(root, "HEAD") if commits else {}
    if not seen:
        return list(entries)
    places = {sha: place for place, sha in enumerate(lineage(next(iter(seen)), seen, {}))}
    apart = elsewhere(root, "HEAD", unplaced) if (unplaced := commits - places.keys()) else set()
    kept, met, newest = list[tuple[int, Entry]](), set[int](), -1
    for entry in (entry for entry in entries if entry.commit not in apart):
        place = places.get(entry.commit or "", newest)
        if place >= newest or not (entry.dirty or place in met):
            kept.append((place, entry))
        met.add(place)
        newest = max(newest, place)
    return [entry for _, entry in sorted(kept, key=lambda pair: pair[0])]
