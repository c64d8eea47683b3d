"""Whether a SQLite file was built anew. A build opens it for reading too, so that does not tell."""

import re
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

_MAGIC = b"SQLite format 3\0"
_SMALLEST_PAGE = 512
_TABLES = "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%'"


def schema_version(file: Path) -> int | None:
    """SQLite adds 1 to it for each table that is dropped or made. None for any other kind of file."""
    with suppress(OSError):
        if file.is_file() and file.stat().st_size % _SMALLEST_PAGE == 0:
            with file.open("rb") as opened:
                header = opened.read(44)
            return int.from_bytes(header[40:]) if header.startswith(_MAGIC) else None
    return None


def was_emptied(file: Path, version_before: int, code: bytes) -> bool:
    """Whether as many tables were dropped and made as it has, or the `code` that wrote it deletes all rows of each."""
    try:
        with closing(sqlite3.connect(f"{file.as_uri()}?immutable=1", uri=True)) as database:
            tables = [name for (name,) in database.execute(_TABLES)]
    except sqlite3.Error:
        return False
    if (schema_version(file) or 0) - version_before >= 2 * len(tables):
        return True
    cleared = re.findall(rb"""(?i)\bdelete\s+from\s+(\w+)\s*[;"'](?!\s*f?["']?\s*where)""", code)
    return {name.lower() for name in tables} <= {name.decode().lower() for name in cleared}
