"""Two label columns of a CSV or JSON Lines file, as pairs."""

from collections.abc import Iterator
from dataclasses import dataclass
from statistics import median
from typing import Any

from evalbot.errors import Invalid, suggest
from evalbot.files.source import Place, Source
from evalbot.files.values import MISSING, as_text, dig
from evalbot.suite.entries import read_entries
from evalbot.suite.spec import CaseFiles
from evalbot.tasks.calibrate.calibration import Pair
from evalbot.tasks.calibrate.labels import grade_of


@dataclass(frozen=True)
class Columns:
    label: str
    score: str
    """Each is a column, or several joined by `+`, which stand for their median."""
    by: str | None = None
    """The column that names a row's dimension."""
    count: str | None = None
    """The column that says how many pairs a row stands for."""


def read_pairs(source: Source, columns: Columns) -> Iterator[Pair]:
    seen = set()
    asked = filter(None, (columns.label, columns.score, columns.by, columns.count))
    names = [name.strip() for column in asked for name in (column, *column.split("+"))]
    for number, entry in enumerate(read_entries(source, source.name, CaseFiles(), names), 1):
        place = entry.place
        row = entry.data
        if not isinstance(row, dict):
            raise place.error("a row must be a mapping of columns to values.")
        case = f"line {place.line}" if place.line else f"row {number}"
        if "id" in row:  # an id may span rows, and each row passes or fails by itself
            own = as_text(row["id"])
            case = f"{own}, {case}" if own in seen else own
        seen.add(case)
        yield Pair(
            case,
            as_text(_cell(row, columns.by, place)) if columns.by else columns.score,
            _grade(row, columns.label, place),
            _grade(row, columns.score, place),
            count=_count(row, columns.count, place) if columns.count else 1,
        )
    if not seen:
        raise Invalid(f"{source.name}: there are no rows. Add some.")


def _cell(row: dict[str, Any], name: str, place: Place) -> Any:
    value = dig(row, name)
    if value is MISSING or value is None:
        hint = suggest(name, (key for key in row if key != name))
        raise place.error(f"this row has no `{name}`. Fill it in, or name another column. {hint}")
    return value


def _grade(row: dict[str, Any], column: str, place: Place) -> float:
    names = [column] if column in row else [name.strip() for name in column.split("+")]
    return median(grade_of(_cell(row, name, place), name, place.at(name)) for name in names)


def _count(row: dict[str, Any], name: str, place: Place) -> int:
    text = as_text(_cell(row, name, place)).strip()
    if not (text.isdecimal() and len(text) <= 12):
        raise place.at(name).error(f"`{name}` must be a count such as 12, not `{text[:60]}`.")
    return int(text)
