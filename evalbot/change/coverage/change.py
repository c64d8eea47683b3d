"""A change's hunks, each cut into the parts that a run can be seen to reach."""

import ast
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from importlib.util import decode_source
from itertools import accumulate, groupby
from pathlib import Path

from evalbot.calls import BASE, HEAD
from evalbot.change.coverage import file_kinds
from evalbot.change.coverage.passages import IN_CODE, IN_PYTHON_STRING, IN_TEXT, Document, Passage, changed_passages
from evalbot.change.coverage.syntax import NodeEdit, Position, edits_between
from evalbot.change.hunks import Hunk, Lines
from evalbot.files.disk import content
from evalbot.files.values import digest
from evalbot.process.git import ask
from evalbot.records import Cause

LARGEST_FILE = 1_000_000
"""In bytes. The hunks of a larger file are not looked into."""
_ONLY_JOINS_STRINGS = re.compile(r"""[\w\s"'`,;+\\()\[\]]*""")
_STRING = re.compile(r""""(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|`(?:\\.|[^`\\])*`""")


@dataclass(frozen=True)
class Part:
    """A changed node or a changed passage. With neither, nothing can show that it is reached."""

    side: str = HEAD
    node: NodeEdit | None = None
    """For a passage, the Python string that it is in."""
    passage: Passage | None = None


@dataclass
class Version:
    """A file as one side had it before anything ran."""

    name: str
    """From the top of the checkout."""
    data: bytes | None

    @cached_property
    def text(self) -> str | None:
        """Empty for a file that the side lacks. None for one that is not text, or too large."""
        data = self.data or b""
        if len(data) > LARGEST_FILE or b"\0" in data:
            return None
        try:
            return decode_source(data) if self.name.endswith(".py") else data.decode("utf-8-sig")
        except (SyntaxError, ValueError):
            return None

    @cached_property
    def lines(self) -> list[str]:
        return (self.text or "").split("\n")

    @cached_property
    def tree(self) -> ast.Module | None:
        """None unless it is Python that evalbot's own Python can parse."""
        if not self.name.endswith(".py") or self.text is None:
            return None
        try:
            with warnings.catch_warnings(action="ignore"):
                return ast.parse(self.text)
        except (SyntaxError, ValueError, RecursionError):
            return None

    @cached_property
    def document(self) -> Document:
        name = self.name
        quoted = not name.endswith(".py") and (file_kinds.is_code(name) or file_kinds.is_data(name))
        return Document(self.text or "", IN_CODE if quoted else IN_TEXT)

    def span(self, position: Position) -> range:
        _, line, column, end_line, end_column = position
        return range(self._offset(line, column), self._offset(end_line, end_column))

    def landmarks(self, lines: range) -> list[str]:
        return Document("\n".join(self.lines[lines.start : lines.stop]), IN_TEXT).landmarks()

    def _offset(self, line: int, column: int) -> int:
        """Python counts columns in bytes."""
        return self._line_starts[line - 1] + len(self.lines[line - 1].encode()[:column].decode(errors="ignore"))

    @cached_property
    def _line_starts(self) -> list[int]:
        return list(accumulate((len(line) + 1 for line in self.lines), initial=0))


@dataclass
class EditedFile:
    versions: dict[str, Version]
    """By side."""
    hunks: list[Hunk]
    places: list[Cause]
    """One for each hunk."""

    @property
    def name(self) -> str:
        return self.versions[HEAD].name

    @cached_property
    def nodes(self) -> list[NodeEdit] | None:
        """None unless both versions are Python."""
        old, new = self.versions[BASE].tree, self.versions[HEAD].tree
        try:
            return edits_between(old, new) if old and new else None
        except RecursionError:
            return None

    def probes(self, side: str) -> list[Position]:
        """Where the side's version needs them."""
        return sorted({probe for node in self.nodes or () if node.side == side for probe in node.probes})

    @cached_property
    def parts(self) -> list[list[Part]]:
        """For each hunk. One that changes only comments, formatting or imports has none."""
        if any(version.text is None for version in self.versions.values()):
            return [[Part()] for _ in self.hunks]
        if self.nodes is None:
            return [self._in_text(hunk) for hunk in self.hunks]
        parts = [self._in_python(hunk, self.nodes) for hunk in self.hunks]
        placed = {id(part.node) for some in parts for part in some}
        if any(id(node) not in placed and not node.literal for node in self.nodes):
            # git and the syntax trees disagree on which lines are new, as they may when code is moved.
            return [some or [Part()] for some in parts]
        return parts

    def lines_of(self, hunk: Hunk) -> Lines | None:
        """None for a hunk that changes no line, but the file's name, mode or line ends."""
        if hunk.lines or not hunk.is_whole_file:
            return hunk.lines
        return range(len(self.versions[BASE].lines)), range(len(self.versions[HEAD].lines))

    def changed_text(self, hunk: Hunk) -> tuple[list[str], list[str]]:
        """The lines that go, and those that come."""
        old, new = self.lines_of(hunk) or (range(0), range(0))
        return self.versions[BASE].lines[old.start : old.stop], self.versions[HEAD].lines[new.start : new.stop]

    @property
    def fingerprint(self) -> str:
        """A hash of the lines that go and come, which stays the same when the base gains other edits."""
        return digest([self.changed_text(hunk) for hunk in self.hunks])

    def looks_idle(self, hunk: Hunk) -> bool:
        """Whether a hunk of code that was not parsed seems to change only comments, formatting or imports."""
        if not file_kinds.is_code(self.name) or not hunk.lines:
            return False
        old, new = (
            [line for line in side if not file_kinds.has_no_effect(self.name, line)] for side in self.changed_text(hunk)
        )
        if self.name.endswith(".py"):  # where indentation matters
            return not (old or new)
        return "".join("".join(old).split()) == "".join("".join(new).split())

    def _in_python(self, hunk: Hunk, nodes: Sequence[NodeEdit]) -> list[Part]:
        lines = self.lines_of(hunk)
        if not lines:
            return []
        by_side = dict(zip((BASE, HEAD), lines, strict=True))
        own = [node for node in nodes if _overlap(node.lines, by_side[node.side])]
        strings = [node for node in own if node.literal]
        passages = list(self._passages_in(strings, lines)) if strings else []
        if not passages:  # as when only the punctuation changes
            return [Part(node.side, node) for node in own]
        # A string in which no word is new may have been put in another place, which is an edit of the code around it.
        return [*(Part(node.side, node) for node in own if not node.literal), *passages]

    def _passages_in(self, strings: Sequence[NodeEdit], lines: Lines) -> Iterator[Part]:
        spans = {id(node): self.versions[node.side].span(node.literal) for node in strings if node.literal}
        documents = []
        for side in (BASE, HEAD):
            own = sorted({spans[id(node)] for node in strings if node.side == side}, key=lambda span: span.start)
            documents.append(Document(self.versions[side].text or "", IN_PYTHON_STRING, own))
        for side, passages in zip((BASE, HEAD), changed_passages(documents[0], documents[1], lines), strict=True):
            for passage in passages:
                node = next(node for node in strings if node.side == side and passage.offset in spans[id(node)])
                yield Part(side, node, passage)

    def _in_text(self, hunk: Hunk) -> list[Part]:
        lines = self.lines_of(hunk)
        if not lines:
            return [] if file_kinds.is_code(self.name) else [Part()]
        removed, added = changed_passages(self.versions[BASE].document, self.versions[HEAD].document, lines)
        parts = [Part(BASE, passage=each) for each in removed] + [Part(HEAD, passage=each) for each in added]
        if not parts or (file_kinds.is_code(self.name) and self._changes_operators(hunk)):
            parts.append(Part())
        return parts

    def _changes_operators(self, hunk: Hunk) -> bool:
        """Whether the code around the strings changes in more than its words, which are passages of their own."""
        text = self.versions[HEAD].text or ""
        lines = self.lines_of(hunk)
        if lines and "\n".join(text.split("\n")[: lines[1].start]).count("`") % 2:
            return False  # the hunk begins inside a string of several lines
        old, new = (_ONLY_JOINS_STRINGS.sub("", _STRING.sub("", "\n".join(side))) for side in self.changed_text(hunk))
        return old != new


@dataclass
class CutChange:
    top: Path
    """Of the working tree."""
    files: list[EditedFile] = field(default_factory=list)
    takes_probes: bool = False

    @classmethod
    def of(cls, hunks: Iterable[Hunk], top: Path, base: Path) -> "CutChange":
        """Reads the files now, since a run may write to them. `base` is the top of the base's checkout."""
        change = cls(top)
        for new, group in groupby(hunks, key=lambda hunk: hunk.new):
            own = list(group)
            versions = {
                BASE: Version(own[0].old.as_posix(), content(base / own[0].old)),
                HEAD: Version(new.relative_to(top).as_posix(), content(new)),
            }
            change.files.append(EditedFile(versions, own, [hunk.place(top) for hunk in own]))
        change.takes_probes = any(file.nodes for file in change.files) and not _uses_numba(top)
        return change

    def without(self, names: Iterable[str]) -> "CutChange":
        left_out = set(names)
        return replace(self, files=[file for file in self.files if file.name not in left_out])


def _uses_numba(top: Path) -> bool:
    """numba cannot compile a probe, and may be handed a function from any file."""
    return bool(ask(top, "grep", "--untracked", "-l", "-E", "^ *(import|from) +numba", "--", "*.py"))


def _overlap(first: range, second: range) -> bool:
    return max(first.start, second.start) < min(first.stop, second.stop)
