"""Third-party linters on both actions, our workflows, and every workflow that the docs offer for copying."""

import json
import re
import sys
import textwrap

import pytest
import yaml

from tests.packaging.offline import loopback_only, run_act
from tests.support.tools import ROOT, program, run

pytestmark = pytest.mark.slow

ACTIONS = ["action.yml", "host/action.yml"]
CALLED = ".github/workflows/ci.yml"
YAML_BLOCK = re.compile(r"^ *```ya?ml\n(.*?)^ *```", re.MULTILINE | re.DOTALL)
OUR_ACTION = re.compile(r"(uses: *)\S+/evalbot(?:/(host))?@\S+")

LINTERS = {
    "actionlint": ["-no-color"],
    "zizmor": ["--offline", "--strict-collection", "--config", ROOT / ".github/zizmor.yml"],
    "check-jsonschema": ["--builtin-schema", "vendor.github-workflows"],
}

UNSAFE = """
on: pull_request
jobs:
  eval:
    runs-on: ubuntu-latest
    timeout: 5
    steps:
      - run: echo "${{ github.event.pull_request.title }}"
"""


def workflows():
    found = {path.name: path.read_text() for path in sorted(ROOT.glob(".github/workflows/*.yml"))}
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]:
        for number, block in enumerate(map(textwrap.dedent, YAML_BLOCK.findall(page.read_text())), 1):
            if all(re.search(f"^{key}:", block, re.MULTILINE) for key in ("on", "jobs")):
                found[f"{page.name}-{number}"] = block
    return found


def lint(linter, workflow, project):
    if linter == "actionlint":
        # It checks the inputs and outputs of an action only when that is in the same repository.
        workflow = OUR_ACTION.sub(r"\1./\2", workflow)
        project.write({name: (ROOT / name).read_bytes() for name in [*ACTIONS, "Dockerfile", CALLED]})
    project.write({".github/workflows/checked.yml": workflow})
    return run(program(linter), *LINTERS[linter], ".github/workflows/checked.yml", cwd=project.root, check=False)


@pytest.mark.parametrize("linter", LINTERS)
@pytest.mark.parametrize("workflow", [pytest.param(text, id=name) for name, text in workflows().items()])
def test_a_workflow_passes(linter, workflow, project):
    done = lint(linter, workflow, project)
    assert done.returncode == 0, done.stdout


@pytest.mark.parametrize("workflow", [pytest.param(text, id=name) for name, text in workflows().items()])
def test_no_concurrency_group_is_shared_with_another_workflow(workflow):
    assert all("github.workflow" in group for group in re.findall(r"^ *group: (.*)", workflow, re.MULTILINE))


@pytest.mark.parametrize(("base", "restored"), [("old", "own"), ("new", "main's")])
def test_a_pull_requests_cache_hides_the_default_branchs_only_while_its_base_is_the_same(base, restored):
    jobs = yaml.safe_load((ROOT / "templates/init/workflow.yml").read_text())["jobs"]

    def keys(job, verb, base=""):
        [given] = (step["with"] for step in jobs[job]["steps"] if f"cache/{verb}" in step["uses"])
        listed = f"{given['key']}\n{given.get('restore-keys', '')}"
        return listed.replace("${{ github.event.pull_request.base.sha }}", base).strip().splitlines()

    # GitHub tries every key on the run's own ref before it looks at the default branch.
    saved = {"own": keys("eval", "save", "old")[0], "main's": keys("baseline", "save")[0]}
    prefixes = tuple(keys("eval", "restore", base))
    assert next(whose for whose, key in saved.items() if key.startswith(prefixes)) == restored


@pytest.mark.parametrize("linter", LINTERS)
def test_an_unsafe_and_misspelt_workflow_fails(linter, project):
    done = lint(linter, UNSAFE, project)
    assert done.returncode != 0
    assert "timeout" in done.stdout or "template-injection" in done.stdout


@pytest.mark.parametrize("action", ["owner/evalbot@v1", "owner/evalbot/host@v1"])
def test_an_input_that_the_action_lacks_fails(action, project):
    step = {"uses": action, "with": {"name": "nightly", "suite": "retrieval"}}
    jobs = yaml.safe_dump({"jobs": {"eval": {"runs-on": "ubuntu-latest", "steps": [step]}}})
    [complaint] = re.findall(r"input \S+ is not defined", lint("actionlint", f"on: push\n{jobs}", project).stdout)
    assert '"suite"' in complaint


@pytest.mark.parametrize("action", ACTIONS)
def test_an_action_passes(action):
    run(program("check-jsonschema"), "--builtin-schema", "vendor.github-actions", ROOT / action)
    run(program("zizmor"), *LINTERS["zizmor"], ROOT / action)


def test_both_actions_have_the_same_inputs_and_outputs():
    container, host = (yaml.safe_load((ROOT / name).read_text()) for name in ACTIONS)
    assert list(container["inputs"]) == [
        "github-token",
        "anthropic-api-key",
        "suites",
        "name",
        "shard",
        "merge",
        "history",
        "blame",
    ]
    assert list(container["outputs"]) == ["verdict", "result", "comment-url"]
    assert host["inputs"] == container["inputs"]
    assert host["outputs"] == {
        name: output | {"value": f"${{{{ steps.evalbot.outputs.{name} }}}}"}
        for name, output in container["outputs"].items()
    }
    passed = host["runs"]["steps"][-1]["env"]
    for name in host["inputs"]:
        assert passed[f"INPUT_{name.upper().replace('-', '_')}"] == f"${{{{ inputs.{name} }}}}"


@pytest.mark.skipif(sys.platform != "linux", reason="needs a network namespace")
@pytest.mark.parametrize(
    ("event", "head", "actor", "starts"),
    [
        ("pull_request", "visitor/name", "visitor", True),
        ("pull_request", "owner/name", "dependabot[bot]", True),
        ("pull_request", "owner/name", "owner", False),
        ("push", "owner/name", "dependabot[bot]", False),
    ],
)
def test_the_job_for_forks_starts_only_for_a_run_without_secrets(event, head, actor, starts, project, tmp_path):
    [documented] = [text for text in workflows().values() if "workflow_run:" in text]
    project.commit({".github/workflows/forks.yml": OUR_ACTION.sub('run: touch "$STARTED"', documented)})
    finished = {"event": event, "head_repository": {"full_name": head}, "actor": {"login": actor}}
    (tmp_path / "event.json").write_text(json.dumps({"workflow_run": finished}))
    options = [f"--eventpath={tmp_path}/event.json", "--env=GITHUB_REPOSITORY=owner/name"]
    options += [f"--env=STARTED={tmp_path}/started", "--secret=GITHUB_TOKEN=none"]

    with loopback_only():
        done = run_act("workflow_run", *options, home=tmp_path / "home", cwd=project.root)

    assert (done.returncode, (tmp_path / "started").exists()) == (0, starts), done.stdout
