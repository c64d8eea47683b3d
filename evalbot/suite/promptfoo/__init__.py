"""Recognises promptfoo's tests. The modules that read them are imported only for a suite that has some."""

from collections.abc import Sequence
from typing import Any

from evalbot.files.source import Place

Placed = tuple[Place, Any]

EXPECTED = ("__expected", *(f"__expected{n}" for n in range(1, 10)))
COLUMNS = ("__expected", "__description", "__metadata:")
TEST_KEYS = {"description", "vars", "assert", "metadata", "options"}


def is_config(data: Any) -> bool:
    return isinstance(data, dict) and "tests" in data and bool(data.keys() & {"defaultTest", "prompts", "providers"})


def are_tests(rows: Sequence[Placed], mapped: bool) -> bool:
    """`mapped` is whether the suite names the fields itself. Even then, no assertion is passed over."""
    keys = {key for _, row in rows if isinstance(row, dict) for key in row}
    bare = not mapped and "vars" in keys and keys <= TEST_KEYS
    return bare or "assert" in keys or any(str(key).startswith(COLUMNS) for key in keys)
