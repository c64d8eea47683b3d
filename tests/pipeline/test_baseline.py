import json

import pytest

from tests.support.suites import CASES, SUITE, app, cases, qa, suite

pytestmark = pytest.mark.in_process

BASELINE = "evals/qa/baseline.json"


@pytest.fixture
def blessed(project):
    project.commit(qa())
    assert project.evalbot("baseline").code == 0
    return project


def test_run_compares_with_the_blessed_run(blessed):
    assert blessed.evalbot("run").cell("equals")["status"] == "same"
    outcome = blessed.write({"app.py": app(3)}).evalbot("run")
    assert (outcome.code, outcome.findings[0]["cases"]) == (1, ["c3"])
    assert blessed.evalbot("baseline").code == 0
    assert blessed.evalbot("run").code == 0


def test_the_file_has_a_version_and_one_sorted_line_a_case(blessed):
    before = (blessed.root / BASELINE).read_text()
    blessed.write({"app.py": app(3), CASES: cases()[::-1]}).evalbot("baseline")
    after = (blessed.root / BASELINE).read_text()
    changed = [new for old, new in zip(before.splitlines(), after.splitlines(), strict=True) if old != new]
    assert json.loads(after)["format"] == 1
    assert len(changed) == 2 and '"mean": 0.75' in changed[0] and '"c3"' in changed[1]


def test_only_like_is_compared_with_like(blessed):
    edited = [*cases(3), {"id": "c3", "input": "q3", "expected": "other"}]
    outcome = blessed.write({CASES: edited}).evalbot("run")
    assert (outcome.code, outcome.cell("equals")["delta"]) == (0, 0)
    assert "not compared: 1 case" in outcome.comment
    outcome = blessed.write({SUITE: suite(scorers="[{type: equals, negate: true}]")}).evalbot("run")
    assert outcome.cell("equals")["status"] == "new"


def test_a_run_that_errored_is_never_blessed(blessed):
    before = (blessed.root / BASELINE).read_text()
    assert blessed.write({"app.py": app(crash=[0])}).evalbot("baseline").code == 3
    assert (blessed.root / BASELINE).read_text() == before


@pytest.mark.parametrize(("text", "message"), [("<<<<<<< HEAD", "baseline.json:1"), ('{"format": 9}', "Upgrade")])
def test_an_unreadable_baseline_is_refused_by_run(blessed, text, message):
    outcome = blessed.write({BASELINE: text}).evalbot("run")
    assert outcome.code == 2 and message in outcome.stderr
