"""A model in the ids of a wrapped tool's tests."""

import pytest

from tests.support.agents import CLIENT


@pytest.mark.parametrize(("asked", "code"), [("name", 0), ("'gpt-4.1'", 1)])
def test_a_model_that_the_proxy_saw_is_a_swap(project, provider, asked, code):
    tool = f"""
        import client, os
        name = open("model").read()
        client.post("/chat/completions", model={asked}, messages=[{{"role": "user", "content": "Hi"}}]).read()
        tests = "".join(f"<testcase name='q[{{case}}-{{name}}]'/>" for case in "ab")
        open(os.environ["EVALBOT_RESULTS"] + "/j.xml", "w").write(f"<testsuite>{{tests}}</testsuite>")
    """
    suite = "target: {results: $EVALBOT_RESULTS, command: python tool.py}\nproxy: true\n"
    project.commit({"evals/tool/suite.yaml": suite, "tool.py": tool, "client.py": CLIENT, "model": "gpt-4o"})
    project.branch({"model": "gpt-4o-mini"})
    assert project.evalbot("compare", **provider.env).code == code
