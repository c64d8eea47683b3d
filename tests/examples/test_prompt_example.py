import pytest

from tests.support.fake_model import fake_model
from tests.support.judging import ruling

GUESS = "Of course we can do that."


def answer(call):
    """A model that guesses unless it has the policy, and a judge that knows a wrong answer."""
    if call.schema:
        return ruling(call, 1 if GUESS in call.prompt or "email you a link" in call.prompt else 5)
    return "Here is what the policy says." if "180 days" in call.system else GUESS


@pytest.fixture
def example(project):
    return project.start_from_example("prompt")


def test_an_unchanged_prompt_passes_and_is_asked_once(example):
    with fake_model(answer) as model:
        outcome = example.evalbot("compare", "--base", "main", **model.env)
    assert outcome.code == 0, outcome.text
    assert (outcome.cell("accuracy")["head"], outcome.cell("accuracy")["n"]) == (5, 5)
    assert sorted(bool(call.schema) for call in model.calls) == [False] * 5 + [True] * 6


def test_the_harmful_change_fails(example):
    example.git("apply", "harmful-change.patch")
    example.commit()
    with fake_model(answer) as model:
        outcome = example.evalbot("compare", "--base", "main", **model.env)
    assert outcome.code == 1, outcome.text
    assert outcome.cell("accuracy")["delta"] == -4
    assert GUESS in outcome.comment


def test_a_judge_that_likes_everything_fails(example):
    with fake_model(lambda call: ruling(call, 5) if call.schema else "Yes.") as model:
        outcome = example.evalbot("run", **model.env)
    assert outcome.code == 1, outcome.text
    assert [finding["cases"] for finding in outcome.findings] == [["invented-reset"]]
