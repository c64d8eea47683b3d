"""The `schedule` and `workflow_dispatch` job, through the action's entry function, real git and PyGithub."""

import pytest

from tests.github.default_branch import DefaultBranch
from tests.github.shouting import SUITE, app, suite
from tests.support.fake_github import ACTIONS_BOT

pytestmark = pytest.mark.in_process

MARKER = "<!-- evalbot tracking: evalbot -->"


@pytest.fixture
def main(workflow, project):
    """A default branch that is red."""
    project.commit(app(["apple"]) | suite(text=SUITE + "gate: [{min: 1}]\n"))
    return DefaultBranch(workflow)


def states(github):
    return [issue["state"] for issue in github.issues]


def test_red_runs_keep_one_issue_and_a_green_one_closes_it(main, project, github):
    step = main.schedule()
    [issue] = github.issues
    assert (step.code, issue["title"]) == (1, "Evals are failing on main")
    assert issue["html_url"] in step.summary

    project.commit(app(["banana"]))
    assert main.dispatch().code == 1
    assert (github.issues, "say-banana" in issue["body"]) == ([issue], True)

    project.commit(app())
    assert (main.schedule().code, main.schedule().code, states(github)) == (0, 0, ["closed"])

    project.commit(app(["cherry"]))
    assert (main.schedule().code, states(github)) == (1, ["closed", "open"])


def test_a_run_that_measures_nothing_is_red(main, project, github):
    project.commit(suite(text=SUITE + "requires: [NO_SUCH_KEY]\n"))
    assert main.schedule().code == 3
    assert github.issues[0]["title"] == "Evals could not be measured on main"


@pytest.mark.parametrize(("wrong", "code"), [([], 0), (["banana"], 1)])
def test_a_run_on_another_branch_leaves_the_issue_alone(main, project, github, wrong, code):
    main.schedule()
    before = dict(github.issues[0])
    project.branch(app(wrong))
    assert (main.dispatch("change").code, github.issues) == (code, [before])


def test_an_older_commit_neither_reopens_nor_closes(main, project, github):
    red = project.git("rev-parse", "main")
    main.schedule()
    green = project.commit(app())
    main.schedule()
    assert (main.schedule(red).code, states(github)) == (1, ["closed"])
    project.commit(app(["banana"]))
    main.schedule()
    assert (main.schedule(green).code, states(github)) == (0, ["closed", "open"])


def test_a_red_run_that_a_green_one_has_overtaken_opens_nothing(main, project, github):
    main.schedule()
    project.commit(app())
    main.schedule()
    red = project.commit(app(["banana"]))
    project.commit(app())
    main.schedule()
    assert (main.schedule(red).code, states(github)) == (1, ["closed"])


def test_a_forged_marker_and_another_name_are_not_its_issue(main, github):
    forged = github.open_issue("Mine", MARKER, "stranger")
    main.schedule(INPUT_NAME="nightly")
    main.schedule()
    assert [issue["title"] for issue in github.issues] == [
        "Mine",
        "Evals (nightly) are failing on main",
        "Evals are failing on main",
    ]
    assert forged["body"] == MARKER


def test_the_issue_is_found_beyond_the_first_page(main, github):
    main.schedule()
    for number in range(120):
        github.open_issue(f"Another workflow's {number}", None, ACTIONS_BOT)
    main.schedule()
    assert len(github.issues) == 121


@pytest.mark.parametrize("after", [False, True])
def test_a_failed_request_makes_no_second_issue(main, github, after):
    github.fail(502, matching="POST /repos/owner/name/issues", after=after)
    assert (main.schedule().code, states(github)) == (1, ["open"])


def test_without_the_permission_the_verdict_stands(main, github):
    main.token = github.read_only_token
    step = main.schedule()
    assert (step.code, github.issues) == (1, [])
    assert "`issues: write`" in step.summary
