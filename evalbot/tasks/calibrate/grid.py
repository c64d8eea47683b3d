"""Writes rows of text as a workbook or as CSV, so that a spreadsheet shows all of each text and runs none."""

import csv
import io
import re
from collections.abc import Mapping, Sequence
from itertools import count, takewhile
from typing import Any

from evalbot.report.escape import is_formula

CELL = 16_000
"""Excel holds 32,767 UTF-16 units in a cell, and a character may take two."""
_NOT_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_NARROW, _WIDE = 16, 55

Grid = list[list[str]]


def grid(rows: Sequence[Mapping[str, str]]) -> Grid:
    """With a header. A text that is too long for a cell goes on in the columns `NAME 2`, `NAME 3` and so on."""
    parts = [(name, at) for name in rows[0] for at in range(0, max(1, *(len(row[name]) for row in rows)), CELL)]
    header = [_part(name, at // CELL) for name, at in parts]
    return [header, *([_NOT_XML.sub("\ufffd", row[name][at : at + CELL]) for name, at in parts] for row in rows)]


def joined(row: Mapping[str, Any], name: str) -> str:
    """The whole of a text that `grid` spread over columns."""
    return "".join(str(row[part]) for part in takewhile(row.__contains__, (_part(name, n) for n in count())))


def _part(name: str, index: int) -> str:
    return f"{name} {index + 1}" if index else name


def as_csv(cells: Grid) -> bytes:
    text = io.StringIO()
    guarded = ([f"'{cell}" if is_formula(cell) else cell for cell in row] for row in cells)
    csv.writer(text, quoting=csv.QUOTE_ALL).writerows(guarded)
    return text.getvalue().encode("utf-8-sig")  # without the mark, Excel assumes the system's code page


def as_workbook(cells: Grid, prose: Sequence[str]) -> bytes:
    """The columns named in `prose` are wide, and wrap."""
    from openpyxl import Workbook
    from openpyxl.styles import Alignment, Font
    from openpyxl.utils import get_column_letter

    book = Workbook()
    data = io.BytesIO()
    sheet = book.worksheets[0]
    for column, (name, *texts) in enumerate(zip(*cells, strict=True), 1):
        wraps = name.partition(" ")[0] in prose
        sheet.column_dimensions[get_column_letter(column)].width = _WIDE if wraps else max(_NARROW, len(name) + 4)
        for line, text in enumerate((name, *texts), 1):
            cell = sheet.cell(line, column, text or None)
            cell.alignment = Alignment(wrap_text=wraps, vertical="top")
            if text:
                cell.data_type = "s"
                cell.quotePrefix = is_formula(text)
        sheet.cell(1, column).font = Font(bold=True)
    sheet.title = "labels"
    sheet.freeze_panes = "B2"
    sheet.auto_filter.ref = sheet.dimensions
    book.save(data)
    return data.getvalue()
