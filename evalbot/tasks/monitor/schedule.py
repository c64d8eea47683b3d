"""Decides from a suite's history whether the scheduled job needs to run it.

This sets only when the next run is made, and every run is recorded. So it cannot bias the history, or the test on it.
"""

from collections.abc import Sequence
from datetime import datetime, timedelta
from math import fsum

from evalbot.gate.draws import MIN_HISTORY_RUNS
from evalbot.records import EPSILON, Metric
from evalbot.store.recorded_run import RecordedRun, now
from evalbot.store.runs import History
from evalbot.suite.model import Suite

LONGEST_GAP = timedelta(days=6, hours=2)
"""After that, the next night would be over a week after the last run. The hours allow for a job that starts late."""
LOW_SHARE = 0.25
"""A run is low if it is among the worst so many. The suite's means share this, as each could be low by chance."""
_COMPARED_RUNS = 20


def why_not_due(suite: Suite, history: History | None) -> str | None:
    """None if the suite is to be run."""
    if not (history and history.runs) or (suite.spec.blocking and not history.runs[-1].passed):
        return None
    runs, metrics = history.without_running(suite)
    runs = [run for run in runs if _is_like_today(run, runs[-1], suite)]
    if len(runs) < MIN_HISTORY_RUNS or not _is_recent(runs[-1].at) or last_is_low(runs, metrics):
        return None
    return f"It had a fresh run on {runs[-1].at[:10]}, and is due again within a week of that."


def _is_like_today(run: RecordedRun, last: RecordedRun, suite: Suite) -> bool:
    """Whether it scored most of today's cases, in every variant and metric of the last run."""
    scored = {case for scores in run.scores.values() for case in scores}
    return run.scores.keys() >= last.scores.keys() and 2 * len(scored) > sum(not case.at_most for case in suite.cases)


def _is_recent(at: str) -> bool:
    try:
        return abs(datetime.fromisoformat(now()) - datetime.fromisoformat(at)) < LONGEST_GAP
    except (ValueError, TypeError):
        return False


def last_is_low(runs: Sequence[RecordedRun], metrics: Sequence[Metric]) -> bool:
    """After a real drop most runs are low, so the suite is run night after night until the history shows the drop."""
    signs = {metric.name: metric.sign for metric in metrics}
    *earlier, last = (run.scores for run in runs[-_COMPARED_RUNS:])
    for key, scores in last.items():
        leads = [fsum(run[key][case] - scores[case] for case in scores.keys() & run[key].keys()) for run in earlier]
        no_better = sum(signs[key[1]] * lead <= EPSILON for lead in leads)
        if no_better < LOW_SHARE * len(earlier) / len(last):
            return True
    return False
