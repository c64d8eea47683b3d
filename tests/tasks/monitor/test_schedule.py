"""When the scheduled job runs a suite."""

from datetime import UTC, datetime, timedelta

import pytest

from evalbot.files.values import digest
from evalbot.pipeline.request import Request
from evalbot.store.baseline import case_hash
from evalbot.store.run_log import LoggedRun, LoggedSeries
from evalbot.store.runs import History
from evalbot.tasks.monitor.schedule import why_not_due
from tests.github.shouting import app, suite

USUAL = [4, 3, 4, 3, 4, 3, 4]


@pytest.mark.parametrize(
    ("right", "facts", "due"),
    [
        ([4] * 8, {}, False),
        ([4] * 4, {}, False),
        ([4] * 3, {}, True),
        ([4] * 8, {"days": 6.05}, False),
        ([4] * 8, {"days": 6.1}, True),
        ([4] * 8, {"days": -30}, True),
        ([4] * 8, {"passed": False}, True),
        ([4] * 8, {"cases": 3}, False),
        ([4] * 8, {"cases": 2}, True),
        ([4] * 8, {"scorer": "another"}, True),
        ([*USUAL, 3], {}, False),
        ([*USUAL, 2], {}, True),
        ([*USUAL, 2], {"direction": "lower"}, False),
        ([2] * 7 + [3], {"direction": "lower"}, True),
    ],
)
def test_a_suite_is_due_if_its_history_is_short_old_failed_or_low(project, right, facts, due):
    [loaded] = Request(project.write(app() | suite()).root).load()
    [scorer] = loaded.fingerprints.values()
    facts = {"days": 1, "passed": True, "cases": 4, "scorer": scorer, "direction": "higher"} | facts
    at = (datetime.now(UTC) - timedelta(days=facts["days"])).isoformat()

    def run(count):
        scores = [int(number < count) for number in range(facts["cases"])]
        series = LoggedSeries(None, digest({}, 8), "equals", facts["scorer"], 0, 1, facts["direction"], None, scores)
        return LoggedRun("id", at, "0" * 40, (), 0, [series], facts["passed"])

    history = History([(case.id, case_hash(case)) for case in loaded.cases], [run(count) for count in right])
    assert (why_not_due(loaded, history) is None) == due
