"""CSV files as rows by column name."""

import csv
import io
from collections.abc import Iterator
from typing import Any

from evalbot.files import limits
from evalbot.files.source import Place, Source
from evalbot.files.values import parsed


def read_table(source: Source) -> Iterator[tuple[Place, dict[str, Any]]]:
    """Each row without its empty cells. A cell is text, unless it spells a JSON list or object."""
    header: list[str] = []
    for place, cells in _rows(source):
        if not header:
            header = [name.strip() for name in cells]
            for name in filter(None, header):
                if header.count(name) > 1:
                    raise place.error(f"the column `{name}` is repeated. Rename one.")
            continue
        if any(cell.strip() for cell in cells[len(header) :]):
            raise place.error(
                f"this row has {len(cells)} cells, but the header has {len(header)}. "
                "Put quotes around text that holds a comma."
            )
        yield place, {name: parsed(cell) for name, cell in zip(header, cells, strict=False) if name and cell}


def _rows(source: Source) -> Iterator[tuple[Place, list[str]]]:
    csv.field_size_limit(limits.FILE_BYTES)
    reader = csv.reader(io.StringIO(source.text(), newline=""), strict=True)
    line = 1
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells):
                yield Place(source, line=line), cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise Place(source, line=line).error(
            f'this is not valid CSV: {error}. Close each quote, and write a quote inside one as "".'
        ) from None
