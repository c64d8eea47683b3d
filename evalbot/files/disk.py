"""Looks at files that may be missing or unreadable, as those of a user's checkout may be."""

from pathlib import Path


def content(path: Path) -> bytes | None:
    try:
        return path.read_bytes() if path.is_file() else None
    except OSError:
        return None


def stamp(path: Path) -> tuple[int, int] | None:
    """When the file was last written, and its size."""
    try:
        return path.stat().st_mtime_ns, path.stat().st_size
    except OSError:
        return None


def differ(first: Path, second: Path) -> bool:
    import filecmp

    try:
        return not filecmp.cmp(first, second, shallow=False)
    except OSError:
        return first.exists() or second.exists()
