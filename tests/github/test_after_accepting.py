"""An accepted drop after its merge, through the action's entry function, real git and PyGithub."""

import pytest

from evalbot.pipeline.proposal import propose
from evalbot.pipeline.request import Request
from tests.github.default_branch import BASELINE, DefaultBranch
from tests.github.shouting import SUITE, app, suite

pytestmark = pytest.mark.in_process

WORDS = [f"word{number}" for number in range(10)]


def baseline(project):
    return {BASELINE: propose(Request(project.root))[1][0].baseline}


def accept_and_merge(workflow, files, then=None, login="maintainer"):
    """Give the merge's commit. `then` is pushed after the acceptance."""
    project = workflow.project
    project.branch(files)
    assert workflow.run().code == 1
    workflow.comment("/eval accept It is cheaper", login)
    if then:
        project.commit(then)
        assert workflow.run().code == 0
    project.git("checkout", "-q", "main")
    sha = workflow.github.merge_pull(1)
    project.git("reset", "-q", "--hard", sha)
    return sha


@pytest.fixture
def main(workflow, project):
    project.commit(suite(WORDS, text=SUITE + "gate: [{metric: equals, tolerance: 0.15}]\n"))
    project.commit(baseline(project))
    return DefaultBranch(workflow)


@pytest.mark.slow
def test_the_default_branch_reports_only_a_further_drop(main, workflow, project, github):
    accept_and_merge(workflow, app(WORDS[:3]))
    step = main.schedule()
    assert (step.code, github.issues) == (0, [])
    assert step.result["suites"][0]["findings"][0]["accepted"]["reason"] == "It is cheaper"
    assert (main.push().outputs["verdict"], main.pulls[0]["title"]) == ("pass", "Update the eval baseline")

    project.commit(app(WORDS[:5]))
    assert (main.schedule().code, len(github.issues)) == (1, 1)
    assert (main.push().outputs["verdict"], "scores got worse" in main.pulls[0]["title"]) == ("fail", True)


@pytest.mark.slow
def test_one_broken_case_among_many_stays_accepted(main, workflow, project):
    project.commit(suite([f"word{number}" for number in range(300)]))
    project.commit(baseline(project))
    accept_and_merge(workflow, app(WORDS[:1]))
    assert (main.push().outputs["verdict"], main.pulls[0]["title"]) == ("pass", "Update the eval baseline")
    project.commit(app(WORDS[:2]))
    assert main.schedule().code == 1


@pytest.mark.slow
@pytest.mark.parametrize(("login", "broken", "code"), [("maintainer", 4, 0), ("maintainer", 5, 1), ("stranger", 4, 1)])
def test_it_uses_up_none_of_a_later_pull_requests_tolerance(main, workflow, project, github, login, broken, code):
    accept_and_merge(workflow, app(WORDS[:3]), login=login)
    project.git("branch", "-D", "change")
    project.branch(app(WORDS[:broken]))
    number = github.open_pull()["number"]
    event = workflow.event()
    event["number"] = event["pull_request"]["number"] = number
    assert workflow.run(event=event).code == code


def test_a_drop_that_was_mended_before_the_merge_excuses_no_other(main, workflow, project):
    accept_and_merge(workflow, app(WORDS[:3]), then=app() | {"README.md": "Mended."})
    project.commit(app(WORDS[:3]))
    assert main.schedule().code == 1


@pytest.mark.slow
def test_a_drop_that_was_mended_after_the_merge_excuses_no_other(main, workflow, project):
    accept_and_merge(workflow, app(WORDS[:3]))
    main.push()
    project.commit(app())
    main.push()
    project.commit(app(WORDS[-3:]))
    assert (main.pulls[0]["state"], main.schedule().code) == ("closed", 1)


def test_a_drop_that_came_with_its_baseline_is_not_allowed_for_twice(main, workflow, project):
    renewed = baseline(project.write(app(WORDS[:3])))
    project.git("checkout", "-q", ".")
    accept_and_merge(workflow, app(WORDS[:3]) | renewed)
    assert main.schedule().code == 0
    project.commit(app(WORDS[:6]))
    assert main.schedule().code == 1
