"""The composite action, run by `act` on this machine."""

import json
import os
import sys
from functools import partial
from pathlib import Path

import pytest

from tests.packaging.emulated_github import emulated_github
from tests.packaging.offline import loopback_only, run_act
from tests.packaging.regression import Finished, check_regression_then_fix
from tests.support.project import clean_environment
from tests.support.tools import ROOT, program, run

pytestmark = pytest.mark.slow

WORKFLOW = """
on: pull_request
jobs:
  eval:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
      - run: echo "$PATH $(command -v python3)" >"$KEEP/before"
      - id: evalbot
        uses: owner/evalbot/host@v1
      - if: always()
        env:
          OUTPUTS: ${{ toJSON(steps.evalbot.outputs) }}
          RESULT: ${{ steps.evalbot.outputs.result }}
        run: |
          echo "$PATH $(command -v python3)" >"$KEEP/after"
          echo "$OUTPUTS" >"$KEEP/outputs.json"
          cp "$RESULT" "$KEEP/result.json"
"""


@pytest.fixture(scope="module")
def offline_pip(tmp_path_factory):
    """Settings under which pip finds the locked packages without a network."""
    wheels = tmp_path_factory.mktemp("wheels")
    run(sys.executable, "-m", "pip", "download", "--dest", wheels, "--requirement", ROOT / "requirements.txt")
    return {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(wheels)}


def act(source, env, job):
    keep = job.workspace.with_name(f"{job.workspace.name}-runner")
    keep.mkdir()
    (keep / "workflow.yml").write_text(WORKFLOW)
    (keep / "event.json").write_text(json.dumps(job.event))
    options = [f"--workflows={keep}/workflow.yml", f"--eventpath={keep}/event.json"]
    options += [f"--local-repository=owner/evalbot@v1={source}", f"--secret=GITHUB_TOKEN={job.token}"]
    options += [f"--env={name}={value}" for name, value in (job.env | {"KEEP": keep}).items()]

    done = run_act("pull_request", *options, home=keep / "home", cwd=job.workspace, **env)

    assert (keep / "result.json").exists(), done.stdout
    assert (keep / "after").read_text() == (keep / "before").read_text()
    events = [json.loads(line) for line in done.stdout.splitlines() if line.startswith("{")]
    summary = "".join(event["content"] for event in events if event.get("command") == "summary")
    outputs, result = (json.loads((keep / name).read_text()) for name in ("outputs.json", "result.json"))
    return Finished(done.returncode, "\n".join(event["msg"] for event in events), outputs, summary, result)


@pytest.mark.skipif(sys.platform != "linux", reason="needs a network namespace")
def test_a_regression_fails_and_a_second_push_edits_the_comment(shared, source, offline_pip, project, tmp_path):
    with loopback_only(), emulated_github(project, tmp_path) as github:
        check_regression_then_fix(partial(act, source, offline_pip), project, github, shared, tmp_path)


@pytest.fixture
def install_beside_old_python(tmp_path):
    """Run the install step in a job whose PATH has only a Python that evalbot cannot use."""
    path = tmp_path / "bin"
    path.mkdir()
    for name in ("dirname", "mktemp"):
        (path / name).symlink_to(program(name))
    (path / "python3").symlink_to(program("false"))
    runner = {"RUNNER_TEMP": str(tmp_path), "RUNNER_TOOL_CACHE": str(tmp_path / "cache")}

    def install(source, **env):
        env = clean_environment(PATH=str(path), GITHUB_OUTPUT=str(tmp_path / "output"), **runner, **env)
        return run(program("bash"), source / "host/install.sh", env=env, check=False)

    return install


def test_an_older_project_gets_python_from_the_tool_cache(install_beside_old_python, source, offline_pip, tmp_path):
    cached = tmp_path / "cache/Python/3.12.4/x64/bin/python3"
    cached.parent.mkdir(parents=True)
    cached.symlink_to(os.path.realpath(sys.executable))

    done = install_beside_old_python(source, PIP_TARGET=str(tmp_path / "vendored"), **offline_pip)

    assert done.returncode == 0, done.stdout
    python = Path((tmp_path / "output").read_text().strip().removeprefix("python="))
    assert python.parents[1].name == "evalbot"
    assert "compare" in run(python, "-I", "-m", "evalbot", "--help").stdout
    assert not (tmp_path / "vendored").exists()


def test_without_a_new_enough_python_the_error_says_how_to_get_one(install_beside_old_python):
    done = install_beside_old_python(ROOT)

    assert done.returncode == 1
    assert done.stdout.startswith("::error title=evalbot::evalbot needs Python 3.11")
    assert "actions/setup-python" in done.stdout
