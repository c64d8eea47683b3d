"""How a change to a wrapped tool's ids or `fields` is compared with the base."""

from evalbot.pipeline import flow
from evalbot.pipeline.request import Request

RUNNER = """
import os, sys
model = open("model").read().strip()
ids = [f"t::q[{case}-{model}]" for case in "abcd"]
wanted = open(os.environ["EVALBOT_CASES"]).read().split() if "EVALBOT_CASES" in os.environ else ids
assert set(wanted) <= set(ids)
failure = lambda name: "<failure/>" * (name == "t::q[a-gpt-4o-mini]")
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
