"""Gives the gate the fresh draws that it asks for."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from evalbot.errors import Unmeasured, gist
from evalbot.gate.confirmation import Confirmation, Key
from evalbot.pipeline.rows import RowSource
from evalbot.records import Row
from evalbot.running.progress import Silent, task
from evalbot.running.sides import Sides

_MOST_FAULTS = 3


async def confirm(confirmation: Confirmation, source: RowSource, sides: Sides, *, on_base: bool) -> str | None:
    """Re-run until nothing more is wanted. Returns why it had to stop sooner, if it had to."""
    if not confirmation.wanted():
        return None
    drawn: Counter[Key] = Counter()
    streaks: Counter[Key] = Counter()
    try:
        with _rerunning(sides):
            while wanted := confirmation.wanted():
                draws = [(key, drawn[key] + n) for key, count in wanted.items() for n in range(count)]
                drawn.update(wanted)
                head, base = await source.again(draws, on_base=on_base)
                if on_base and sides.base_failure:
                    raise Unmeasured(f"The base could not be run again: {sides.base_failure.message}")
                base = _excused(head, base, confirmation.rows)
                confirmation.add(head, base if on_base else None)
                _count_faults(head + base, streaks)
    except Unmeasured as error:
        return gist(error)
    return None


@contextmanager
def _rerunning(sides: Sides) -> Iterator[None]:
    """A replayed answer is no evidence, and the many small batches are one task to whoever watches."""
    gateway, progress, both = sides.head.gateway, sides.head.progress, list(filter(None, (sides.head, sides.base)))
    was_fresh, gateway.fresh = gateway.fresh, True
    for side in both:
        side.progress = Silent()
    try:
        with task(progress, f"{sides.head.suite.name}: re-runs"):
            yield
    finally:
        gateway.fresh = was_fresh
        for side in both:
            side.progress = progress


def _excused(head: list[Row], base: list[Row], earlier: tuple[list[Row], list[Row]]) -> list[Row]:
    """The base's rows, with crashes as faults if it has far more than the head. They would pass a drop as noise."""
    ours, theirs = (sum(row.error is not None for row in rows) for rows in (earlier[0] + head, earlier[1] + base))
    return [replace(row, fault=True) if row.error and theirs > 2 * ours else row for row in base]


def _count_faults(rows: list[Row], streaks: Counter[Key]) -> None:
    """A case that meets a fault is asked again, but not for ever."""
    faults = {(row.case, row.variant): row for row in rows if row.fault}
    for key in {(row.case, row.variant) for row in rows}:
        streaks[key] = streaks[key] + 1 if key in faults else 0
        if streaks[key] >= _MOST_FAULTS:
            raise Unmeasured(f"`{key[0]}` keeps failing: {faults[key].error}")
