"""promptfoo and Inspect AI, really run on both sides of a change, by the suites that docs/existing-tool.md shows."""

import json
import os
import re
import subprocess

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
        tests = next(iter(files))
        project.branch({"app.py": f"# The capitals.\n{APP}", tests: f"{files[tests].rstrip()}  # A remark.\n"})
        same = project.evalbot("compare", "--base", "main", **env)
        assert same.code == 0, same.text
        assert "as the base has them" in same.comment
        assert {(cell["head"], cell["delta"]) for cell in same.suite["cells"]} == {(1, 0)}

        project.commit({**files, "app.py": APP.replace("Lima", "Cusco")})
        broken = project.evalbot("compare", "--base", "main", **env)
    assert broken.code == 1, broken.text
    assert {finding["kind"] for finding in broken.findings} == {"regression"}
    assert all(len(f["cases"]) == 1 and "peru" in f["cases"][0].lower() for f in broken.findings)
    assert broken.suite["reruns"] > 0 and "Cusco" in broken.comment
    assert not project.git("status", "--porcelain")


def holds(value, **keys):
    return {"type": "contains", "value": value, **keys}


def run_promptfoo(project, tests):
    """Each test's output is `x`. Returns the `results` of the file that promptfoo writes."""
    listed = [{"description": name, "vars": {"q": "x", "m": "tone"}, "assert": each} for name, each in tests.items()]
    project.write({"config.json": json.dumps({"prompts": ["{{q}}"], "providers": ["echo"], "tests": listed})})
    path = os.pathsep.join([str(installed("conda/bin")), clean_environment()["PATH"]])
    env = {**clean_environment(), **QUIET, "PATH": path, "HOME": str(project.root)}
    command = [installed("promptfoo/node_modules/.bin/promptfoo"), "eval", "--no-write", "-c", "config.json"]
    with loopback_only():
        subprocess.run([*command, "-o", "r.json"], cwd=project.root, env=env, capture_output=True, check=False)
    return json.loads((project.root / "r.json").read_text())["results"]


def test_weighted_metrics_are_promptfoos_own(project):
    inner = [holds("x", metric="quality", weight=3), holds("y", metric="quality")]
    group = {"type": "assert-set", "metric": "group", "weight": 4, "threshold": 0.5, "assert": inner}
    custom = "({pass: true, score: 1, reason: 'fine', namedScores: {quality: 0.5}})"
    tests = {
        "weights": [holds("x", metric="quality", weight=9), holds("y", metric="quality")],
        "alone": [holds("y", metric="quality", weight=2), holds("x")],
        "zero": [holds("y", metric="quality", weight=0), holds("x", metric="quality", weight=3)],
        "set": [group, holds("y", metric="quality", weight=2)],
        "template": [holds("x", metric="{{m}}", weight=2), holds("y", metric="{{m}}")],
        "custom": [{"type": "javascript", "value": custom, "weight": 3}, holds("y", metric="quality")],
        "crash": [*inner, {"type": "javascript", "value": "nothing()", "metric": "watch", "weight": 0}],
    }
    theirs = run_promptfoo(project, tests)
    ours = project.evalbot("diff", "r.json", "r.json").suite
    rows = {row["case"]: row for row in ours["head"]["rows"]}
    for result in theirs["results"]:
        stated = {"pass": float(result["success"]), "score": result["score"], **result["namedScores"]}
        stated.pop("watch", None)
        assert rows[result["testCase"]["description"]]["scores"] == pytest.approx(stated)
    assert [name for name, row in rows.items() if row["fault"]] == ["crash"]
    totals, cells = theirs["prompts"][0]["metrics"], {cell["metric"]: cell["head"] for cell in ours["cells"]}
    for name in ("quality", "group", "tone"):
        assert cells[name] == pytest.approx(totals["namedScores"][name] / totals["namedScoreWeights"][name])


def test_weighted_tests_pass_as_cases_where_they_pass_in_promptfoo(project):
    tests = {
        "light failure": [holds("x", weight=99), holds("y", weight=0.01)],
        "no failure": [holds("x", weight=0.1, metric="quality"), holds("x")],
    }
    passed = {
        result["testCase"]["description"]: result["success"] for result in run_promptfoo(project, tests)["results"]
    }
    project.write({"evals/qa/suite.yaml": "target: {python: app.py:answer}\ncases: ../../config.json"})
    ours = project.write({"app.py": "def answer(given): return given['q']"}).evalbot("run").suite
    assert {row["case"]: row["scores"]["checks"] for row in ours["head"]["rows"]} == passed
    assert passed == {"light failure": False, "no failure": True}
    assert "Not used: their `metric` and `weight`" in ours["notes"][0]
