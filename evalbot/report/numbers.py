"""How scores, deltas, times and cells look."""

from evalbot.records import EPSILON, Cell, Status, Usage

MARKS: dict[Status, str] = {
    "regressed": "🔴",
    "out_of_bounds": "🔴",
    "inconclusive": "🟠",
    "tolerated": "🟡",
    "noise": "⚪",
    "improved": "🟢",
}
"""The statuses of a cell that moved or breaks a rule, the most worrying first."""


def score(value: float | None, places: int = 3) -> str:
    if value is None:
        return "n/a"
    return f"{value:z.{places}f}" if abs(value) < 1e9 else f"{value:.3e}"


def apart(first: float | None, second: float | None) -> tuple[str, str]:
    """Two scores, with as many decimals as it takes to tell them apart."""
    if first is not None and second is not None and abs(first - second) > EPSILON:
        for places in range(3, 10):
            if score(first, places) != score(second, places):
                return score(first, places), score(second, places)
    return score(first), score(second)


def delta(value: float) -> str:
    if abs(value) <= EPSILON:
        return "±0.000"
    return ("+" if value > 0 else "-") + apart(abs(value), 0.0)[0]


def duration(seconds: float) -> str:
    if seconds < 0.001:
        return "under 1 ms"
    if seconds < 0.9995:
        return f"{seconds * 1000:.0f} ms"
    if seconds < 120:
        return f"{seconds:.1f} s"
    return f"{seconds / 60:.3g} min"


def dollars(usd: float | None) -> str:
    if usd is None:
        return "cost unknown"
    return "under $0.0001" if 0 < usd < 0.0001 else f"${usd:,.{4 if 0 < usd < 0.1 else 2}f}"


def tokens(usage: Usage) -> str:
    return f"{usage.input_tokens + usage.output_tokens:,} tokens"


def look(cell: Cell) -> str:
    if cell.status in ("removed", "skipped"):
        return cell.status
    if cell.status == "unmeasured" or cell.head is None:
        return "n/a"
    if cell.status == "new":
        return f"{score(cell.head)} (new)"
    if cell.status == "out_of_bounds" and cell.bound:
        head, bound = apart(cell.head, cell.bound[1])
        return f"{head} ({MARKS[cell.status]} {cell.bound[0]} {bound})"
    change = [MARKS.get(cell.status), None if cell.delta is None else delta(cell.delta)]
    inside = " ".join(filter(None, change))
    return f"{score(cell.head)} ({inside})" if inside else score(cell.head)
