"""promptfoo and Inspect AI, really run on both sides of a change, by the suites that docs/existing-tool.md shows."""

import os
import re

import pytest

from tests.packaging.test_host_action import loopback_only
from tests.support.project import clean_environment
from tests.support.tools import ROOT, installed

pytestmark = pytest.mark.slow

APP = "def answer(country):\n    return {'France': 'Paris', 'Peru': 'Lima', 'Kenya': 'Nairobi'}[country]\n"
PROMPTFOO = {
    "promptfooconfig.yaml": """
        prompts: ["{{country}}"]
        providers: [{id: "file://provider.py", label: app}]
        tests:
          - {description: france, vars: {country: France}, assert: [{type: equals, value: Paris}]}
          - {description: peru, vars: {country: Peru}, assert: [{type: equals, value: Lima}]}
          - {description: kenya, vars: {country: Kenya}, assert: [{type: equals, value: Nairobi}]}
        """,
    "provider.py": """
        from app import answer

        def call_api(prompt, options, context):
            return {"output": answer(prompt)}
        """,
}
INSPECT = {
    "capitals.py": """
        from inspect_ai import Task, task
        from inspect_ai.dataset import Sample
        from inspect_ai.model import ModelOutput
        from inspect_ai.scorer import match
        from inspect_ai.solver import solver

        from app import answer

        @solver
        def app():
            async def solve(state, generate):
                state.output = ModelOutput.from_content("app", answer(state.input_text))
                return state
            return solve

        @task
        def capitals():
            pairs = {"France": "Paris", "Peru": "Lima", "Kenya": "Nairobi"}
            return Task([Sample(k, target=v, id=k.lower()) for k, v in pairs.items()], solver=app(), scorer=match())
        """
}
QUIET = {f"PROMPTFOO_DISABLE_{what}": "1" for what in ("TELEMETRY", "UPDATE", "SHARING", "REMOTE_GENERATION")}


def documented(tool):
    blocks = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/existing-tool.md").read_text(), re.DOTALL)
    return next(block for block in blocks if f"{tool} eval" in block)


@pytest.mark.parametrize(
    ("tool", "folder", "files"),
    [("promptfoo", "promptfoo/node_modules/.bin", PROMPTFOO), ("inspect", "inspect/bin", INSPECT)],
    ids=["promptfoo", "inspect"],
)
def test_a_real_tool_is_gated_unchanged(project, tmp_path, tool, folder, files):
    path = os.pathsep.join([str(installed(folder)), str(installed("conda/bin")), clean_environment()["PATH"]])
    env = {**QUIET, "PATH": path, "HOME": str(tmp_path), "INSPECT_EVAL_MODEL": "none/none"}
    project.commit({**files, "app.py": APP, "evals/capitals/suite.yaml": documented(tool)})
    with loopback_only():
        project.branch({"app.py": f"# The capitals.\n{APP}"})
        same = project.evalbot("compare", "--base", "main", **env)
        assert same.code == 0, same.text
        assert {(cell["head"], cell["delta"]) for cell in same.suite["cells"]} == {(1, 0)}

        project.commit({"app.py": APP.replace("Lima", "Cusco")})
        broken = project.evalbot("compare", "--base", "main", **env)
    assert broken.code == 1, broken.text
    assert {finding["kind"] for finding in broken.findings} == {"regression"}
    assert all(len(f["cases"]) == 1 and "peru" in f["cases"][0].lower() for f in broken.findings)
    assert broken.suite["reruns"] > 0 and "Cusco" in broken.comment
    assert not project.git("status", "--porcelain")
