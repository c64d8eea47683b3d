"""The replies that the second release's proxy stored still answer, once the key has been seen to work."""

import pytest

from tests.support import project as projects
from tests.support import releases
from tests.support.agents import CLIENT, agent
from tests.support.fake_provider import fake_provider

pytestmark = pytest.mark.slow

STREAMING = """
    import json
    from client import ask, post
    def answer(text):
        events = list(post("/chat/completions", model="gpt-4o", messages=[text], stream=True))
        return ask(text) + json.loads(events[0][6:])["choices"][0]["delta"]["content"]
"""


@pytest.fixture
def filled(project, tmp_path, monkeypatch):
    """The provider, and the rows of the release's run that filled the cache."""
    project.commit(agent(code=STREAMING, each=1))
    with fake_provider(lambda asked: f"right {id(asked)}") as provider:
        with monkeypatch.context() as patch:
            patch.setattr(projects, "EVALBOT", releases.command(releases.SECOND, tmp_path))
            rows = project.evalbot("run", **provider.env).suite["head"]["rows"]
        assert len(provider.served) == 8
        yield provider, rows


def test_one_call_is_paid_to_try_the_key_and_then_none(project, filled):
    provider, rows = filled
    for paid in (1, 0):
        suite = project.evalbot("run", **provider.env).suite
        assert suite["spent"]["calls"] == paid
        assert [(row["output"], row["usage"]) for row in suite["head"]["rows"]] == [
            (row["output"], pytest.approx(row["usage"])) for row in rows
        ]


def test_they_do_not_answer_a_wrong_key(project, filled):
    project.branch({"client.py": CLIENT.replace("OPENAI_API_KEY", "OTHER_API_KEY")})
    assert project.evalbot("compare", **filled[0].env, OTHER_API_KEY="made-up-and-wrong").code == 3
