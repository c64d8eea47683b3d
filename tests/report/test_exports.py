import csv
import io
import random
from xml.etree import ElementTree

import pytest

from evalbot.records import Accepted, Finding
from evalbot.report.answers import answers
from evalbot.report.junit import junit
from evalbot.report.spreadsheet import spreadsheet
from tests.support.hostile import hostile
from tests.support.results import errored, everywhere, failed, never_ran, passed


def written(writer, *suites):
    return writer([(suite, answers(suite)) for suite in suites])


def lines(*suites):
    return list(csv.DictReader(io.StringIO(written(spreadsheet, *suites).decode("utf-8-sig"), newline="")))


def accepted():
    suite = failed(findings=[Finding("regression", "Worse.", ["q1"], accepted=Accepted("someone", "Cheaper."))])
    suite.verdict = "pass"
    return suite


@pytest.mark.parametrize(
    ("suites", "failures", "errors"),
    [
        ([passed()], [], []),
        ([accepted(), failed(blocking=False), errored(blocking=False)], [], []),
        ([failed()], ["(verdict)", "q1 [hybrid]", "q2 [hybrid]"], []),
        ([failed(findings=[])], ["(verdict)"], []),
        ([errored()], [], ["(verdict)", "q1 [hybrid]", "q4 [hybrid]"]),
        ([never_ran()], [], ["(verdict)"]),
        ([], [], ["(verdict)"]),
    ],
)
def test_junit_agrees_with_the_check(suites, failures, errors):
    root = ElementTree.fromstring(written(junit, *suites).encode())
    for tag, names in (("failure", failures), ("error", errors)):
        assert [test.get("name") for test in root.iterfind(f".//testcase[{tag}]")] == names
        assert root.get(f"{tag}s") == str(len(names))


def test_a_line_has_both_sides_paired_by_case():
    suite = failed()
    suite.base.rows.reverse()
    del suite.base.rows[0], suite.head.rows[0]
    found = lines(suite)
    wanted = {"case": "q1", "variant": "hybrid", "status": "worse", "base:mrr@10": "1.0", "head:mrr@10": "0.0"}
    assert wanted.items() <= found[0].items()
    assert found[0]["base_output"] == '["doc-1","doc-8","doc-23"]'
    assert [(line["case"], line["status"]) for line in found[-2:]] == [("q6", "new"), ("q1", "removed")]


def test_any_text_gives_valid_xml_and_no_formula():
    seeded = random.Random(8)
    starts = ["", "=", "+", "-", "@", "\t=", "\r=", " =", "＝", '",=', "]]>", "\uffff"]
    suites = [everywhere(lambda: seeded.choice(starts) + hostile(seeded), "fail") for _ in range(200)]
    assert len(ElementTree.fromstring(written(junit, *suites).encode())) == 200
    found = lines(*suites)
    assert len(found) == 200
    assert not [cell for line in found for cell in line.values() if cell.lstrip().startswith(tuple("=+-@＝"))]
