"""Takes the checkouts' paths out of what a tool recorded, so that a case is the same on every side."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from evalbot.importers.samples import Samples


def make_relative(reading: Samples, folders: Sequence[Path]) -> None:
    """A path into one of the `folders` becomes relative to it. Selectors keep the tool's own spelling."""
    paths = {str(path) for folder in folders for path in (folder, folder.resolve()) if path != path.parent}
    if not paths:
        return
    spellings = sorted({*paths, *map(quote, paths)}, key=len, reverse=True)
    pattern = re.compile(rf"(?<![\w.])(?:{'|'.join(map(re.escape, spellings))})(?:(/)|(?!\w))")

    def relative(value: Any) -> Any:
        if isinstance(value, dict):
            return {relative(key): relative(each) for key, each in value.items()}
        if isinstance(value, list):
            return [relative(each) for each in value]
        return pattern.sub(lambda found: "" if found[1] else ".", value) if isinstance(value, str) else value

    for sample in reading.samples:
        case = sample.case
        row = sample.row
        name = relative(case.id)
        if name != case.id:
            sample.selector = sample.selector or case.id
        case.id = name
        case.category = relative(case.category)
        case.extra = relative(case.extra)
        case.input = relative(case.input)
        case.expected = relative(case.expected)
        sample.scope = relative(sample.scope)
        sample.identity = relative(sample.identity)
        row.variant = relative(row.variant)
        row.output = relative(row.output)
    reading.skipped = relative(reading.skipped)
    reading.tested = relative(reading.tested)
    reading.models = set(map(relative, reading.models))
