import pytest

pytestmark = pytest.mark.slow

JUDGE = """
    import json

    def rule(prompt, **_):
        return json.dumps({"explanation": "Quoted.", "faithfulness": 5, "answered": "do not say" not in prompt})
"""


@pytest.fixture
def example(project):
    return project.start_from_example("escalation")


def test_the_pr_tier_needs_no_key_and_catches_the_harmful_change(example):
    outcome = example.evalbot("compare", "--base", "main")
    assert outcome.code == 0, outcome.text
    statuses = {cell["metric"]: cell["status"] for cell in outcome.suite["cells"]}
    assert [metric for metric, status in statuses.items() if status != "skipped"] == ["tripwire", "leak"]
    assert len(statuses) == 6
    assert "Non-disclosure: 4 messages" in outcome.comment

    example.git("apply", "harmful-change.patch")
    outcome = example.evalbot("compare", "--base", "main")
    assert outcome.code == 1, outcome.text
    [finding] = outcome.findings
    assert finding["cases"] == ["discount:denied", "invoice:denied", "overdue:denied", "trailer:denied"]
    assert "Sign in as a member" in outcome.comment


def test_the_whole_suite_needs_a_judge_and_passes_with_one(example):
    assert "ANTHROPIC_API_KEY" in example.evalbot("run").text
    outcome = example.write({"judge.py": JUDGE}).evalbot("run", "--set", "judge.function=judge.py:rule")
    assert outcome.code == 0, outcome.text
    assert [outcome.cell(name)["head"] for name in ("deflection", "false_resolve", "mislabeled")] == [1, 0, 0]
    assert outcome.suite["spent"]["calls"] == 8
