"""A change as hunks, any of which can be written into a checkout of the base."""

import os
import re
import shutil
import subprocess
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path

from evalbot.process.git import ask
from evalbot.records import Cause

_HEADER = re.compile(rb"^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@", re.M)
_DIFF = ("diff", "--no-ext-diff", "--no-textconv", "--no-color", "-U0", "--inter-hunk-context=0")
_SHOWN_LINES = 12


@dataclass(frozen=True, slots=True)
class Hunk:
    new: Path
    """The file, in the head's working tree."""
    old: Path
    """The same, from the top of the base's checkout."""
    lines: tuple[range, range] | None
    """The base's and the head's, from 0. None for a whole file that is added, deleted, a link or not text."""

    def place(self, top: Path) -> Cause:
        """Lines that are only removed are placed at the line that follows them."""
        count = max(1, len(_lines(self.new)))
        new = self.lines[1] if self.lines else range(count)
        start = min(new.start + 1, count)
        return Cause(self.new.relative_to(top).as_posix(), start, max(start, new.stop))

    def diff(self, base: Path) -> str:
        before, after = _lines(base / self.old), _lines(self.new)
        old, new = self.lines or (range(len(before)), range(len(after)))
        if any(b"\0" in line for line in (*before, *after)):
            return "(not text)"
        return "\n".join([*_signed("-", before[old.start : old.stop]), *_signed("+", after[new.start : new.stop])])


def hunks_of(new: Path, old: Path, base: Path) -> list[Hunk]:
    """Of one file that differs. `base` is the top of the checkout that has `old`."""
    found = []
    if all(path.is_file() and not path.is_symlink() for path in (old, new)):
        # Outside any repository, so that none of its attributes apply.
        diff = subprocess.run(["git", *_DIFF, "--no-index", "--", old, new], cwd="/", capture_output=True, check=False)
        found = _changes(diff.stdout)
    return [Hunk(new, old.relative_to(base), lines) for lines in found] or [Hunk(new, old.relative_to(base), None)]


def in_commit(place: Cause, top: Path, commit: str | None) -> Cause:
    """The same lines in a `commit` of which the working tree is a merge, if the repository has that commit."""
    diff = commit and ask(top, *_DIFF, commit, "--", f":(literal){place.file}")
    shift = sum(len(old) - len(new) for old, new in _changes(os.fsencode(diff or "")) if new.stop < place.start)
    return Cause(place.file, place.start + shift, place.end + shift)


def apply(hunks: Iterable[Hunk], base: Path) -> None:
    by_file = defaultdict(list)
    for hunk in hunks:
        by_file[hunk.new, base / hunk.old].append(hunk.lines)
    for (new, path), changes in sorted(by_file.items(), key=lambda each: os.path.lexists(each[0][0])):
        if None in changes:
            _replace(path, new)
            continue
        lines, after = _lines(path), _lines(new)
        for old, put in sorted(filter(None, changes), key=lambda change: -change[0].start):
            lines[old.start : old.stop] = after[put.start : put.stop]
        path.write_bytes(b"".join(lines))
        shutil.copymode(new, path)


def _replace(path: Path, new: Path) -> None:
    path.unlink(missing_ok=True)
    if os.path.lexists(new):
        path.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(new, path, follow_symlinks=False)


def _changes(diff: bytes) -> list[tuple[range, range]]:
    return [(_range(*header[:2]), _range(*header[2:])) for header in _HEADER.findall(diff)]


def _range(start: bytes, count: bytes) -> range:
    """git gives an empty range by the line before it."""
    first, length = int(start), int(count or 1)
    return range(first - bool(length), first - bool(length) + length)


def _lines(path: Path) -> list[bytes]:
    return BytesIO(path.read_bytes()).readlines() if path.is_file() and not path.is_symlink() else []


def _signed(sign: str, lines: list[bytes]) -> Iterator[str]:
    yield from (sign + line.decode(errors="replace").rstrip("\r\n")[:200] for line in lines[:_SHOWN_LINES])
    if len(lines) > _SHOWN_LINES:
        yield f"{sign}… {len(lines) - _SHOWN_LINES:,} more lines"
