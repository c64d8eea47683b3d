import pytest

from evalbot.records import Metric, Row, Run
from evalbot.report.markdown import comment
from evalbot.report.new_cases import sentences
from evalbot.report.summary import headline
from tests.support.results import passed, result

METRICS = [Metric("ok"), Metric("pairwise", pass_at=0.6, relative=True)]
GOOD, BAD = {"scores": {"ok": 1.0}}, {"scores": {"ok": 0.0}}
CRASH, OUTAGE = {"error": "KeyError"}, {"error": "503", "fault": True}


def adding(head, base, ids=("new",)):
    def run(fields):
        return Run(rows=[Row(case, **fields) for case in ids if fields])

    return passed(added_cases=list(ids), metrics=METRICS, head=run(head), base=run(base))


@pytest.mark.parametrize(
    ("head", "base", "words"),
    [
        (GOOD, BAD, "passes where the base fails, so it proves the fix"),
        (GOOD, CRASH, "passes where the base fails, so it proves the fix"),
        (GOOD, GOOD, "passes on both sides, so it does not test this change"),
        (GOOD, {"scores": {"ok": 1.0, "pairwise": 0.5}}, "passes on both sides, so it does not test this change"),
        (GOOD, None, "passes, but has no result on the base"),
        (GOOD, OUTAGE, "passes, but has no result on the base"),
        (BAD, BAD, "fails on both sides"),
        (CRASH, GOOD, "fails, though the base passes it"),
        (BAD, None, "fails, and has no result on the base"),
    ],
)
def test_a_new_case_is_told_by_how_each_side_does(head, base, words):
    suite = adding(head, base)
    assert f"\n\n1 new case {words}: `new`.\n" in comment(result(suite))
    assert headline(result(suite)) == ("Passed: no regression" if head is GOOD else "Passed, but 1 new case fails")


@pytest.mark.parametrize("head", [None, OUTAGE, {"output": "unscored"}])
def test_nothing_is_said_of_a_new_case_that_was_not_scored(head):
    assert sentences(adding(head, BAD)) == []


def test_new_cases_that_fail_are_counted_over_all_suites():
    suite = adding(BAD, BAD, ids="ab")
    assert sentences(suite) == ["2 new cases fail on both sides: `a` and `b`."]
    assert headline(result(suite, adding(BAD, GOOD))) == "2 suites passed, but 3 new cases fail"
