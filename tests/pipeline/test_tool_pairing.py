"""How a change to a wrapped tool's ids or `fields` is compared with the base."""

from textwrap import dedent

import pytest

from evalbot.pipeline import flow
from evalbot.pipeline.request import Request

pytestmark = pytest.mark.in_process

RUNNER = """
import os, sys
model = open("model").read().strip()
ids = [f"t::q[{case}-{model}]" for case in "abcd"]
wanted = open(os.environ["EVALBOT_CASES"]).read().split() if "EVALBOT_CASES" in os.environ else ids
assert set(wanted) <= set(ids)
recorded = f"<properties><property name='model' value='{model}'/></properties>"
failure = lambda name: recorded + "<failure/>" * (name == "t::q[a-gpt-4o-mini]")
tests = (f"<testcase classname='t' name='{name[3:]}'>{failure(name)}</testcase>" for name in wanted)
open(sys.argv[1], "w").write(f"<testsuite>{''.join(tests)}</testsuite>")
"""


def test_each_side_is_run_again_by_its_own_ids(project):
    suite = "target: {results: $EVALBOT_RESULTS/j.xml, command: python3 runner.py $EVALBOT_RESULTS/j.xml}"
    project.commit({"evals/tool/suite.yaml": suite, "runner.py": RUNNER, "model": "gpt-4o"})
    project.branch({"model": "gpt-4o-mini"})
    result = flow.compare(Request(project.root), project.git("rev-parse", "main")).suites[0]
    assert [(finding.kind, finding.cases) for finding in result.findings] == [("regression", ["t::q[a-gpt-4o-mini]"])]
    assert not any("filter" in note for note in result.notes)


def test_pointing_fields_at_another_value_hides_no_drop(project):
    suite = "target: {results: out.json, command: cp given.json out.json, key: rows, fields: {mark: %s}}"
    rows = '{"rows": [{"id": "a", "by": {"real": %s, "always": 1}}]}'
    project.commit({"evals/tool/suite.yaml": suite % "by.real", "given.json": rows % 1, ".gitignore": "out.json"})
    project.branch({"evals/tool/suite.yaml": suite % "by.always", "given.json": rows % 0})
    assert flow.compare(Request(project.root), project.git("rev-parse", "main")).suites[0].verdict == "fail"


def compared(project, base, change):
    project.commit(base)
    project.branch(change)
    return flow.compare(Request(project.root), project.git("rev-parse", "main")).suites[0]


def test_a_checkouts_path_is_no_part_of_a_case(project):
    tool = f"""
        import json, os, sys
        path = os.path.abspath("a.md")
        rows = [{{"id": path, "expected": {{"file": "file://" + path}}}}]
        rows += [{{"input": [os.getcwd(), "{project.root}/b"]}}]
        json.dump([row | {{"ok": int(open("ok").read())}} for row in rows], open(sys.argv[1], "w"))
    """
    suite = "target: {results: $EVALBOT_RESULTS, command: python3 -S tool.py $EVALBOT_RESULTS/r.json}"
    result = compared(project, {"evals/tool/suite.yaml": suite, "tool.py": dedent(tool), "ok": "1"}, {"ok": "0"})
    assert [(finding.kind, len(finding.cases)) for finding in result.findings] == [("regression", 2)]
    assert result.cases[0].id == "a.md"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("old", "new", "verdict"),
    [
        ("", "", "pass"),
        ("rude: lower", "rude: lower", "fail"),
        ("rude: lower", "", "fail"),
        ("x: lower",) * 2 + ("error",),
    ],
)
def test_a_suite_sets_a_direction_and_the_report_says_what_was_assumed(project, old, new, verdict):
    suite = "target: {results: $EVALBOT_RESULTS, command: cp r.csv $EVALBOT_RESULTS, direction: {%s}}"
    base = {"evals/tool/suite.yaml": suite % old, "r.csv": "id,rude,bias\na,0,0\n"}
    result = compared(project, base, {"evals/tool/suite.yaml": suite % new, "r.csv": "id,rude,bias\na,1,0\n"})
    notes = " ".join(result.notes)
    assert result.verdict == verdict and "lower is better for `bias`" in notes
    assert ("higher is better for `rude`" in notes) == ("rude" not in new)
