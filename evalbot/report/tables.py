"""Lays cells out as tables."""

from collections import Counter
from collections.abc import Iterable
from typing import Literal, NamedTuple

from evalbot.records import Cell, Status
from evalbot.report.numbers import MARKS

Axis = Literal["variant", "category", "metric"]

_WORRY: dict[Status, int] = {status: rank for rank, status in enumerate([*MARKS, "unmeasured"])}
_LEGEND: dict[Status, str] = {
    "regressed": "breaks a rule",
    "out_of_bounds": "breaks a rule",
    "inconclusive": "past tolerance, but unproven",
    "tolerated": "worse, but breaks no rule",
    "noise": "within the noise",
    "improved": "better",
    "new": "no base score to compare with",
    "unmeasured": "not measured",
}
_UPPER = "up to: how high the true rate may be, at 95% confidence, on so many cases"
_SIGNS: dict[Status, str] = {**MARKS, "new": "new:", "unmeasured": "n/a:"}


class Table(NamedTuple):
    down: Axis
    rows: list[str | None]
    """The labels; a lone None in a suite without variants."""
    columns: list[str | None]
    cells: dict[tuple[str | None, str | None], Cell]
    metric: str | None = None
    """Set where every cell is of this one metric."""

    def across(self, row: str | None) -> list[Cell | None]:
        return [self.cells.get((row, column)) for column in self.columns]

    def cases(self, row: str | None) -> int:
        return max((cell.n for cell in self.across(row) if cell), default=0)

    @property
    def worry(self) -> int:
        return min(map(worry, self.cells.values()))

    @property
    def marks(self) -> str:
        return marks(self.cells.values())

    def within(self, rows: int, columns: int) -> "Table":
        """The table less its least worrying rows and columns."""
        if len(self.rows) <= rows and len(self.columns) <= columns:
            return self
        keys = sorted(self.cells, key=lambda key: worry(self.cells[key]))
        down = set(list(dict.fromkeys(row for row, _ in keys))[:rows])
        across = set(list(dict.fromkeys(column for row, column in keys if row in down))[:columns])
        return self._replace(
            rows=[row for row in self.rows if row in down],
            columns=[column for column in self.columns if column in across],
            cells={key: cell for key, cell in self.cells.items() if key[0] in down and key[1] in across},
        )


def worry(cell: Cell) -> int:
    """Sorts the cell to look at first to the front."""
    return _WORRY.get(cell.status, len(_WORRY))


def marks(cells: Iterable[Cell]) -> str:
    """What a reader would find on unfolding them: 🔴 2, 🟢 1."""
    moved = sorted((cell for cell in cells if cell.status in MARKS), key=worry)
    return ", ".join(f"{mark} {n:,}" for mark, n in Counter(MARKS[c.status] for c in moved).items())


def headline(cells: list[Cell]) -> Table | None:
    overall = [cell for cell in cells if cell.category is None]
    return _table(overall, "variant", "metric") if overall else None


def by_category(cells: list[Cell]) -> list[Table]:
    """A table for each metric, of categories by variants; without variants, one table holds them all."""
    inside = [cell for cell in cells if cell.category is not None]
    if _repeats_headline(cells, inside):
        return []
    if inside and all(cell.variant is None for cell in inside):
        return [_table(inside, "category", "metric")]
    groups: dict[str, list[Cell]] = {}
    for cell in inside:
        groups.setdefault(cell.metric, []).append(cell)
    return [_table(group, "category", "variant", metric) for metric, group in groups.items()]


def _repeats_headline(cells: list[Cell], inside: list[Cell]) -> bool:
    """Whether each metric applies to one category alone, and not all to the same."""
    sizes = {(cell.variant, cell.metric): cell.n for cell in cells if cell.category is None}
    one_category_each = len({(cell.variant, cell.metric) for cell in inside}) == len(inside)
    several_categories = len({cell.category for cell in inside}) > 1
    return one_category_each and several_categories and all(c.n == sizes.get((c.variant, c.metric)) for c in inside)


def legend(cells: Iterable[Cell]) -> list[str]:
    """The meaning of each mark among `cells`."""
    shown = list(cells)
    seen = {cell.status for cell in shown}
    marks = list(dict.fromkeys(f"{_SIGNS[status]} {_LEGEND[status]}" for status in _LEGEND if status in seen))
    if any(cell.upper is not None for cell in shown):
        marks.append(_UPPER)
    return marks


def _table(cells: list[Cell], down: Axis, across: Axis, metric: str | None = None) -> Table:
    placed = {(getattr(cell, down), getattr(cell, across)): cell for cell in cells}
    rows, columns = (list(dict.fromkeys(labels)) for labels in zip(*placed, strict=True))
    return Table(down, rows, columns, placed, metric)
