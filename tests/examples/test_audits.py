"""The examples pass their own audit. The judges here follow rules, and are no measure of a model."""

import json

import pytest
import yaml

from tests.support.fake_model import fake_model
from tests.support.judging import material, ruling
from tests.support.project import EXAMPLES

pytestmark = pytest.mark.slow

SUPPORT = yaml.safe_load((EXAMPLES / "prompt/evals/support/cases.yaml").read_text())
RIGHT = {(case["expected"], case.get("good_output")) for case in SUPPORT}


def knows_the_answers(call):
    shown = material(call)
    return ruling(call, 5 if (shown.get("reference"), shown.get("output", "")) in RIGHT else 1)


def wants_a_quote(call):
    shown = material(call)
    declines = "do not say" in shown["output"]
    quoted = shown["output"].rstrip(".") in shown["context"]
    return {"explanation": "By rule.", "faithfulness": 5 if quoted or declines else 1, "answered": not declines}


def with_no_premises(judge):
    return lambda call: {"premises": []} if "premises" in call.schema["properties"] else judge(call)


@pytest.mark.parametrize(
    ("name", "judge", "flags"),
    [
        ("retrieval", None, []),
        ("prompt", knows_the_answers, []),
        ("escalation", wants_a_quote, []),
        ("spans", None, ["--no-judge"]),
    ],
)
def test_an_example_is_approved(project, name, judge, flags):
    project.copy_example(name)
    with fake_model(with_no_premises(judge)) as model:
        outcome = project.evalbot("audit", "--out", "audit", *flags, **model.env)
    assert outcome.code == 0, outcome.text
    [audit] = json.loads((project.root / "audit/audit.json").read_text())["suites"]
    [mutants] = [check for check in audit["checks"] if check["name"] == "Mutants"]
    assert (mutants["result"], bool(model.calls)) == ("CONFIRMED", bool(judge)), outcome.text
