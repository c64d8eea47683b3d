import pytest

from tests.support.suites import CASES, SUITE, app, cases, qa, suite

pytestmark = pytest.mark.in_process


@pytest.fixture
def diffed(project):
    def diff(change, *flags):
        base = project.write(qa()).evalbot("run").out
        head = project.write(change).evalbot("run").out
        return project.evalbot("diff", base / "result.json", head / "result.json", *flags)

    return diff


def test_a_drop_between_two_files_fails(diffed):
    assert diffed({}).code == 0
    outcome = diffed({"app.py": app(1)})
    assert (outcome.code, outcome.findings[0]["cases"]) == (1, ["c1"])


def test_a_suite_brings_its_rules(diffed):
    assert diffed({"app.py": app(1), SUITE: suite("gate: [{tolerance: 0.3}]")}, "--suite", "qa").code == 0


def test_a_case_that_the_head_lacks_is_a_finding(diffed):
    outcome = diffed({CASES: cases(3)})
    assert (outcome.code, outcome.findings[0]["cases"]) == (1, ["c3"])


def test_files_with_nothing_in_common_do_not_pass(diffed):
    assert diffed({CASES: cases(expected="other")}).code == 3


def test_a_file_of_another_kind_is_refused(project):
    outcome = project.write({"a.json": {"some": "thing"}}).evalbot("diff", "a.json", "a.json")
    assert outcome.code == 2 and "a.json" in outcome.stderr
