"""Tells noise from two faults that look like it: an outage, and tests that fail without each other.

An app that hides its provider's outage behind a stock reply fails alike on both sides, and so would clear any drop.
"""

from collections import Counter
from collections.abc import Collection, Sequence
from itertools import cycle, islice
from math import ceil, log

from evalbot.gate.confirmation import Key
from evalbot.gate.rates import upper_bound
from evalbot.records import Metric, Row, Run

MIN_CONTROLS = 3
MAX_CONTROLS = 60
"""A control is a case that the base passed in the planned run, and is asked again."""
OUTAGE_ALPHA = 0.001
"""The chance that a working base fails all of its controls."""
OUTAGE_FALL = 0.25
"""A fall by this share of a metric's range suggests an outage, since a stock reply may get partial credit."""


class OutageCheck:
    """Whether the base still passes what it passed in the planned run."""

    def __init__(self, head: Run, base: Run, metrics: Collection[Metric], latest: Sequence[Row]) -> None:
        """`latest` are the base's most recent re-runs."""
        self._head = head
        self._metrics = metrics
        self._planned = _by_key(base)
        passed_before = [row for row in latest if not _failed(self._planned[row.case, row.variant], metrics)]
        fallen = [row for row in passed_before if self._fell(row)]
        self.suspected = bool(fallen) and 2 * len(fallen) >= len(passed_before)
        """At least half of the latest re-runs that should have passed did not."""
        self._stock_replies = [row.output for row in fallen if row.output is not None]

    def control_samples(self) -> list[Counter[Key]]:
        """The controls to ask of the base: a few, then enough to rule out chance. Empty if the base passed no case."""
        fails_on_head = {key: _failed(row, self._metrics) for key, row in _by_key(self._head).items()}
        passed = self._passed_cases()
        on_both_sides = [key for key in passed if key in fails_on_head]
        controls = [key for key in on_both_sides if not fails_on_head[key]] or on_both_sides
        if not controls:
            return []
        # In a hard suite, most of the cases that passed did so by luck, and will not again.
        failure_rate = upper_bound(sum(fails_on_head.get(key, True) for key in passed), len(passed))
        return [_evenly(controls, MIN_CONTROLS), _evenly(controls, _controls_needed(failure_rate))]

    def all_fail(self, controls: Sequence[Row]) -> bool:
        return all(row.output in self._stock_replies or self._fell(row) for row in controls)

    def _passed_cases(self) -> list[Key]:
        """The cases that the base passed, less those that its stock reply would pass too, such as refusals."""
        return [
            key
            for key, row in self._planned.items()
            if not _failed(row, self._metrics) and row.output not in self._stock_replies
        ]

    def _fell(self, row: Row) -> bool:
        return _fell(row, self._planned[row.case, row.variant], self._metrics)


def fail_in_isolation(head: Run, base: Run, metrics: Collection[Metric], isolated: Sequence[Row]) -> bool:
    """Whether the cases that dropped always fell on the base too, in its `isolated` re-runs without the other cases."""
    planned = _by_key(base)
    dropped = set()
    for row in head.rows:
        before = planned.get((row.case, row.variant))
        if before and not _failed(before, metrics) and _fell(row, before, metrics):
            dropped.add((row.case, row.variant))
    again = [row for row in isolated if (row.case, row.variant) in dropped]
    return bool(again) and all(_fell(row, planned[row.case, row.variant], metrics) for row in again)


def _controls_needed(failure_rate: float) -> int:
    if failure_rate**MAX_CONTROLS >= OUTAGE_ALPHA:
        return MAX_CONTROLS
    return max(ceil(log(OUTAGE_ALPHA, failure_rate)), MIN_CONTROLS)


def _evenly(controls: Sequence[Key], count: int) -> Counter[Key]:
    """`count` draws, spread over the whole list. If it is too short, a case is drawn more than once."""
    stride = max(1, len(controls) // count)
    return Counter(islice(cycle(controls[::stride]), count))


def _by_key(run: Run) -> dict[Key, Row]:
    return {(row.case, row.variant): row for row in run.rows}


def _failed(row: Row, metrics: Collection[Metric]) -> bool:
    """Whether the row has an error, or the worst score of a metric."""
    if row.error is not None:
        return True
    return any(metric.worst is not None and row.scores.get(metric.name) == metric.worst for metric in metrics)


def _fell(row: Row, before: Row, metrics: Collection[Metric]) -> bool:
    """Whether the row failed, or scored far below `before`."""
    if _failed(row, metrics):
        return True
    return any(
        metric.sign * (before.scores[metric.name] - row.scores[metric.name]) > OUTAGE_FALL * metric.span
        for metric in metrics
        if metric.span and metric.name in row.scores and metric.name in before.scores
    )
