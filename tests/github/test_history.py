"""The `history` input: the default branch's jobs record their runs, and later pull requests read them."""

import re

import pytest

from evalbot.gate.draws import MIN_HISTORY_RUNS
from evalbot.pipeline import flow
from evalbot.pipeline.request import Request
from evalbot.store.runs import record
from tests.github.default_branch import DefaultBranch
from tests.github.shouting import app, suite
from tests.support.clones import clone
from tests.support.events import checkout, merge_commit, merge_group_event
from tests.support.history import BRANCH, failing, given_to_the_gate, stored

pytestmark = pytest.mark.in_process

ON = {"INPUT_HISTORY": "true"}
FILE = "evals+shout@evalbot.json"


@pytest.fixture
def main(workflow):
    return DefaultBranch(workflow)


def test_pushes_and_schedules_record_and_every_kind_of_change_reads(main, workflow, project, github, monkeypatch):
    first = project.git("rev-parse", "main")
    main.push(**ON)
    project.commit(message="A commit that gets no run")
    last = project.commit(app(["apple"]))
    assert "Recorded this run of `shout`" in main.push(**ON).log
    main.schedule(**ON)
    main.schedule(first, **ON)
    assert [run["commit"] for run in stored(project, FILE)["runs"]] == [first, last, last, first]
    tip, gate = project.git("rev-parse", BRANCH), given_to_the_gate(monkeypatch)

    head = project.branch({"README": "Words"})
    number = github.open_pull()["number"]
    step = workflow.run(event=workflow.event() | {"number": number}, **ON)
    fork = {"INPUT_GITHUB-TOKEN": github.read_only_token}
    workflow.run(event=workflow.event(fork="stranger/name") | {"number": number}, **ON | fork)
    group = merge_commit(project)
    queue = checkout(project, workflow.new_folder(), group, origin=github.clone_url)
    workflow.run(queue.root, merge_group_event(github.repository, group, last), GITHUB_EVENT_NAME="merge_group", **ON)

    assert list(map(failing, gate)) == [[[], [], ["say-apple"], ["say-apple"]]] * 3
    assert (step.code, project.git("rev-parse", BRANCH)) == (0, tip)
    assert queue.git("rev-list", "--count", "HEAD") == "1" and head not in queue.git("rev-list", "--all")


def test_a_whole_clone_stays_whole_and_gets_every_file(main, project, github):
    main.push(**ON)
    project.commit()
    whole = clone(project, "--single-branch", "--filter=blob:none")
    whole.git("remote", "set-url", "origin", github.clone_url)
    step = main.push(workspace=whole.root, **ON)
    assert (whole.git("rev-parse", "--is-shallow-repository"), len(stored(project, FILE)["runs"])) == ("false", 2)
    assert "history was not used" not in step.summary


def test_nothing_is_recorded_without_the_input_or_on_another_branch(main, project):
    main.push()
    main.schedule(INPUT_HISTORY="false")
    other = project.branch()
    assert "not at the event's commit" in main.schedule(other, GITHUB_SHA=project.git("rev-parse", "main"), **ON).log
    assert (main.dispatch("change", **ON).code, project.git("branch", "--list", BRANCH)) == (0, "")


def test_each_name_has_its_own_file(main, project):
    main.schedule(**ON)
    main.schedule(INPUT_NAME="big model", **ON)
    names = project.git("ls-tree", "--name-only", BRANCH).split()
    assert [name for name in names if name.endswith(".json")] == ["evals+shout@big%20model.json", FILE]
    assert re.findall("^## (shout.*)", project.git("show", f"{BRANCH}:README.md"), re.M) == [
        "shout",
        "shout (big model)",
    ]


def test_a_job_that_may_not_push_warns_and_keeps_its_verdict(main, project, github):
    step = main.schedule(**ON, **{"INPUT_GITHUB-TOKEN": github.issue_token(writes=("issues",))})
    [warning] = [line for line in step.log.splitlines() if line.startswith("::warning")]
    assert (step.code, "`contents: write`" in warning, project.git("branch", "--list", BRANCH)) == (0, True, "")


def fill(project):
    """Give every suite a history with which it is not due."""
    request = Request(project.root)
    for loaded, result in zip(request.load(), flow.run(request).suites, strict=True):
        for _ in range(MIN_HISTORY_RUNS):
            record(loaded, result)


def test_a_night_runs_only_what_is_due_and_a_person_gets_everything(main, project):
    def ran(step):
        return [each["name"] for each in step.result["suites"] if not each.get("skipped")]

    fill(project)
    step = main.schedule(**ON)
    assert (step.code, step.outputs, len(stored(project, FILE)["runs"])) == (0, {}, MIN_HISTORY_RUNS)
    assert "Nothing was measured" in step.summary and "pass" not in step.summary
    project.commit(suite(name="new"))
    step = main.schedule(**ON)
    assert (ran(step), "::warning" in step.log) == (["new"], False)
    assert ran(main.dispatch(**ON)) == ran(main.schedule(GITHUB_RUN_ATTEMPT="2", **ON)) == ["new", "shout"]


def test_only_a_whole_run_closes_the_tracking_issue(main, project, github):
    fill(project)
    project.commit({"app.py": "def answer(word):\n    raise KeyError(word)\n"} | suite(name="new"))
    assert main.dispatch(**ON).code == main.schedule(INPUT_SUITES="shout", **ON).code != 0
    assert github.issues[0]["state"] == "open"
    project.commit(app())
    step = main.schedule(**ON)
    assert (github.issues[0]["state"], [len(each["cases"]) for each in step.result["suites"]]) == ("closed", [4, 4])
