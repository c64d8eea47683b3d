import pytest

from evalbot.store.last import recall
from tests.support.suites import app, qa


def graded(project, body, options="", more=""):
    scorers = f"[{{type: python, function: grade.py:grade{options}}}]"
    project.commit(qa(more=more, scorers=scorers) | {"grade.py": f"def grade(output, case): return {body}"})
    project.branch({"app.py": app(1)})
    return project.evalbot("compare")


def test_a_bool_is_a_metric_named_after_the_function(project):
    outcome = graded(project, "output == case['expected']")
    assert (outcome.code, outcome.cell("grade")["delta"]) == (1, -0.25)


def test_a_dict_gives_a_metric_a_key_and_none_does_not_apply(project):
    body = "{'size': len(output), 'first': 1 if case['id'] == 'c0' else None}"
    outcome = graded(project, body, ", range: [0, 10], direction: lower")
    assert (outcome.cell("size")["status"], outcome.cell("first")["n"]) == ("regressed", 1)


@pytest.mark.parametrize("body", ["2", "'yes'", "float('nan')", "1 / 0", "None", "{}", "{'latency': 1}", "10**400"])
def test_a_broken_scorer_is_never_a_score(project, body):
    assert graded(project, body).code == 3


def test_a_rule_on_a_key_that_it_never_gives_fails(project):
    outcome = graded(project, "{'a': 1}", more="gate: [{metric: b, min: 0.5}]")
    assert outcome.code == 1
    assert "Nothing measured `b`" in outcome.findings[0]["message"]


@pytest.mark.parametrize(
    ("body", "scores", "notes"),
    [
        ("{'score': 0.5, 'reason': 'Half.'}", {"grade": 0.5}, {"grade": "Half."}),
        ("{'score': True, 'reason': ''}", {"grade": 1}, None),
        ("{'a': {'score': 0, 'reason': 'No.'}, 'b': 1}", {"a": 0, "b": 1}, {"a": "No."}),
        ("{'score': 0.5, 'reason': 1}", {"score": 0.5, "reason": 1}, None),
        ("{'score': 0.5, 'reason': None}", {"score": 0.5}, None),
    ],
)
def test_only_text_is_a_reason(project, body, scores, notes):
    graded(project, body)
    row = recall(project.root).suites[0].head.rows[0]
    assert (row.scores, row.notes) == (scores, notes)


def test_a_reason_that_is_sometimes_none_does_not_split_the_metric(project):
    outcome = graded(
        project, "{'score': 1, 'reason': None} if output == case['expected'] else {'score': 0, 'reason': 'No.'}"
    )
    assert (outcome.code, "for no reason" in outcome.stdout) == (3, True)
