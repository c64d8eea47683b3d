"""One side's version of an edited file: its text, its words and its syntax tree."""

import ast
import os
import warnings
from dataclasses import dataclass, field
from functools import cached_property
from importlib.util import decode_source
from itertools import accumulate
from pathlib import Path

from evalbot.change.coverage import file_kinds
from evalbot.change.coverage.comments import without_comments
from evalbot.change.coverage.passages import IN_CODE, IN_TEXT, WordIndex
from evalbot.change.coverage.syntax import Position

LARGEST_FILE = 1_000_000
"""In bytes. The hunks of a larger file are not looked into."""


def name_of(path: str | Path) -> str:
    """A file's name as text that can be stored, with an escape for each byte that is not UTF-8."""
    return os.fsencode(path).decode(errors="backslashreplace")


@dataclass
class Version:
    """A file as one side had it before anything ran."""

    path: Path
    """From the top of the checkout."""
    data: bytes | None
    _landmarks: dict[range | None, list[str]] = field(default_factory=dict)

    @cached_property
    def name(self) -> str:
        return name_of(self.path)

    @cached_property
    def text(self) -> str | None:
        """Empty for a file that the side lacks. None for one that is not text, or too large."""
        data = self.data or b""
        if len(data) > LARGEST_FILE or b"\0" in data:
            return None
        try:
            return decode_source(data) if self.name.endswith(".py") else data.decode("utf-8-sig")
        except (SyntaxError, ValueError, LookupError):
            return None

    @cached_property
    def lines(self) -> list[str]:
        return (self.text or "").split("\n")

    @cached_property
    def code_lines(self) -> list[str]:
        """The same lines, without their comments."""
        return without_comments(self.name, self.text or "").split("\n")

    @cached_property
    def tree(self) -> ast.Module | None:
        """None unless it is Python that evalbot's own Python can parse."""
        if not self.name.endswith(".py") or self.text is None:
            return None
        try:
            with warnings.catch_warnings(action="ignore"):
                return ast.parse(self.text)
        except (SyntaxError, ValueError, RecursionError, MemoryError):  # the last two for deep nesting
            return None

    @cached_property
    def document(self) -> WordIndex:
        name = self.name
        quoted = not name.endswith(".py") and (file_kinds.is_code(name) or file_kinds.is_data(name))
        return WordIndex(self.text or "", IN_CODE if quoted else IN_TEXT)

    def span(self, position: Position) -> range:
        _, line, column, end_line, end_column = position
        return range(self._offset(line, column), self._offset(end_line, end_column))

    def code_on(self, lines: range) -> list[str]:
        """These lines of Python, less their comments, and less those that are blank or only import."""
        code = (self.code_lines[line].rstrip() for line in lines if line not in self._import_lines)
        return list(filter(None, code))

    @cached_property
    def _import_lines(self) -> set[int]:
        imports = [node for node in getattr(self.tree, "body", ()) if isinstance(node, ast.Import | ast.ImportFrom)]
        lines = {line for node in imports for line in range(node.lineno - 1, node.end_lineno or 0)}
        return {line for line in lines if ";" not in self.code_lines[line]}

    def landmarks(self, statement: range | None) -> list[str]:
        """Phrases of the Python statement on these lines, or else of the whole file."""
        if statement not in self._landmarks:
            text = "\n".join(self.lines[statement.start : statement.stop] if statement else ())
            self._landmarks[statement] = (WordIndex(text, IN_CODE) if statement else self.document).landmarks()
        return self._landmarks[statement]

    def _offset(self, line: int, column: int) -> int:
        """Python counts columns in bytes."""
        return self._line_starts[line - 1] + len(self.lines[line - 1].encode()[:column].decode(errors="ignore"))

    @cached_property
    def _line_starts(self) -> list[int]:
        return list(accumulate((len(line) + 1 for line in self.lines), initial=0))
