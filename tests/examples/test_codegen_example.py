import json

import pytest

from evalbot.scorers.program import STAGES
from tests.support.project import EXAMPLES

pytestmark = pytest.mark.slow

EXAMPLE = EXAMPLES / "codegen"


@pytest.fixture
def example(project):
    project.copy_example("codegen").commit()
    return project


def test_the_generator_passes_until_it_is_broken(example):
    assert example.evalbot("run").code == 0
    example.branch({"app/generate.py": (EXAMPLE / "app/generate.py").read_text().replace('"*"', '"-"')})
    outcome = example.evalbot("compare", "--base", "main")
    assert outcome.code == 1, outcome.text
    assert "six sevens" in outcome.comment


def test_the_audit_approves_and_each_stage_alone_catches_a_bad_output(example, tmp_path):
    outcome = example.evalbot("audit", "--out", tmp_path / "audit")
    assert (outcome.code, "APPROVED" in outcome.stdout) == (0, True), outcome.text
    [suite] = json.loads((tmp_path / "audit/audit.json").read_text())["suites"]
    [fixtures] = [check["data"]["fixtures"] for check in suite["checks"] if check["name"] == "Fixtures"]
    assert {tuple(each["failed"]) for each in fixtures if not each["good"]} == {("program", name) for name in STAGES}
