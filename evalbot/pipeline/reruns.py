"""Gives the gate the fresh draws that it asks for."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from evalbot.errors import Unmeasured, gist
from evalbot.gate.confirmation import Key
from evalbot.gate.reruns import Drawing, Reruns
from evalbot.pipeline.rows import Draw, RowSource
from evalbot.running.progress import Silent, task
from evalbot.running.sides import Sides


def drawing_of(sides: Sides) -> Drawing:
    suites = [side.suite for side in (sides.head, sides.base) if side]
    services = any(suite.spec.start for suite in suites)
    return Drawing(stateful=services or any(suite.target.runs_code for suite in suites), slow_start=services)


async def rerun(reruns: Reruns, source: RowSource, sides: Sides) -> None:
    """Answer each round, in new processes, until there is no more or it cannot be done."""
    if not reruns.round:
        return
    drawn: Counter[tuple[Key, int]] = Counter()
    try:
        with _rerunning(sides):
            while wanted := reruns.round:
                series, draws = wanted.series, list[Draw]()
                for key, count in wanted.answers.items():
                    draws += [Draw(key, series, drawn[key, series] + n) for n in range(count)]
                    drawn[key, series] += count
                sides.renew()
                head, base = await source.again(draws, on_base=wanted.on_base)
                if wanted.on_base and sides.base_failure:
                    raise Unmeasured(f"The base could not be run again: {sides.base_failure.message}")
                reruns.add(head, base)
    except Unmeasured as error:
        reruns.stop(gist(error))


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
