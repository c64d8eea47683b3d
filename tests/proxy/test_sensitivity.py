"""A reply that both sides share says nothing of how noisy the model is."""

import pytest

from tests.proxy.test_sharing import TIED, UNTIED
from tests.support.agents import agent, model
from tests.support.fake_model import fake_model
from tests.support.judging import ruling
from tests.support.suites import qa

PROMPT = agent(target="{prompt: prompt, system: system, provider: openai, model: gpt-4o}", proxy="")
SUITES = {
    "function": TIED["function"],
    "stream": UNTIED["stream"],
    "prompt": PROMPT | {"prompt": "{{ input }}", "system": "Old"},
}


@pytest.mark.parametrize("kind", SUITES)
def test_a_readme_edit_on_a_noisy_model_states_no_smallest_drop(project, provider, kind):
    provider.say = model
    project.commit(SUITES[kind])
    project.branch({"README": "words"})
    outcome = project.evalbot("compare", **provider.env)
    assert (outcome.code, {cell["detectable"] for cell in outcome.suite["cells"]}) == (0, {None})
    assert "would likely have caught" not in outcome.comment


@pytest.mark.parametrize("kind", ["function", "prompt"])
def test_a_new_prompt_gets_replies_of_its_own_and_so_a_figure_though_they_are_alike(project, provider, kind):
    provider.say = lambda _: "right"
    project.commit(SUITES[kind])
    project.branch({name: "New" for name in SUITES[kind] if name.startswith(("system", "prompts/"))})
    overall = project.evalbot("compare", **provider.env).suite["cells"][0]
    assert overall["detectable"] == pytest.approx(2.7 / 16)


@pytest.mark.in_process
def test_one_ruling_of_a_judge_on_equal_outputs_gives_no_figure(project):
    project.commit(qa(scorers="[{type: rubric, dimensions: {tone: {description: Polite}}}]"))
    project.branch({"README": "words"})
    with fake_model(lambda call: ruling(call, 5)) as judge:
        outcome = project.evalbot("compare", **judge.env)
    assert (outcome.code, {cell["detectable"] for cell in outcome.suite["cells"]}) == (0, {None})
