"""How scores, deltas, times and cells look."""

from evalbot.records import COST, EPSILON, Cell, Status, Usage

MARKS: dict[Status, str] = {
    "regressed": "🔴",
    "out_of_bounds": "🔴",
    "inconclusive": "🟠",
    "tolerated": "🟡",
    "noise": "⚪",
    "improved": "🟢",
}
"""The statuses of a cell that moved or breaks a rule, the most worrying first."""


def score(value: float | None, places: int = 3, metric: str | None = None) -> str:
    if value is None:
        return "n/a"
    if metric == COST:
        return price(value, places)
    return f"{value:z.{places}f}" if abs(value) < 1e9 else f"{value:.3e}"


def price(usd: float, digits: int = 3) -> str:
    """Dollars with cents, and as many more decimals as it takes to show so many digits."""
    if not abs(usd) < 1e9:
        return f"${usd:.3e}"
    places = digits - 1 - int(f"{usd:e}".partition("e")[2])
    whole, _, part = f"{usd:z,.{min(max(places, 2), 12)}f}".partition(".")
    return f"${whole}.{part.rstrip('0'):0<2}"


def apart(first: float | None, second: float | None, metric: str | None = None) -> tuple[str, str]:
    """Two scores, with as many decimals as it takes to tell them apart."""
    if first is not None and second is not None and abs(first - second) > EPSILON:
        for places in range(3, 10):
            if score(first, places, metric) != score(second, places, metric):
                return score(first, places, metric), score(second, places, metric)
    return score(first, metric=metric), score(second, metric=metric)


def delta(value: float, metric: str | None = None) -> str:
    if abs(value) <= EPSILON:
        return f"±{score(0.0, metric=metric)}"
    return ("+" if value > 0 else "-") + apart(abs(value), 0.0, metric)[0]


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
    if 0 < usd < 0.0001:
        return "under $0.0001"
    return f"${usd:,.4f}" if 0 < usd < 0.1 else f"${usd:,.2f}"


def tokens(usage: Usage) -> str:
    return f"{usage.input_tokens + usage.output_tokens:,} tokens"


def look(cell: Cell) -> str:
    """`0.860 (±0.000)`, and for a rate `0.000 (±0.000) 0/9, up to 0.283`."""
    if cell.numerator is None or cell.denominator is None:
        return _value(cell)
    counts = "/".join(f"{count:.2f}".rstrip("0").rstrip(".") for count in (cell.numerator, cell.denominator))
    return f"{_value(cell)} {counts}" + ("" if cell.upper is None else f", up to {score(cell.upper)}")


def _value(cell: Cell) -> str:
    if cell.status in ("removed", "skipped"):
        return cell.status
    if cell.status == "unmeasured" or cell.head is None:
        return "n/a"
    head = score(cell.head, metric=cell.metric)
    if cell.status == "new":
        return f"{head} (new)"
    if cell.status == "out_of_bounds" and cell.bound:
        head, bound = apart(cell.head, cell.bound[1], cell.metric)
        return f"{head} ({MARKS[cell.status]} {cell.bound[0]} {bound})"
    change = [MARKS.get(cell.status), None if cell.delta is None else delta(cell.delta, cell.metric)]
    inside = " ".join(filter(None, change))
    return f"{head} ({inside})" if inside else head


def interval(cell: Cell) -> str:
    if cell.interval is None:
        return ""
    form = "+z.3f" if max(map(abs, cell.interval)) >= 0.001 else "+.2g"
    return " to ".join(format(end, form) for end in cell.interval)
