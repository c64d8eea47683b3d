"""The `issue_comment` job, through the real entry point and PyGithub."""

import pytest
import yaml

from tests.github.shouting import app
from tests.support.events import comment_event
from tests.support.fake_github import ACTIONS_BOT
from tests.support.tools import ROOT

pytestmark = pytest.mark.in_process


@pytest.fixture(autouse=True)
def head(workflow, project):
    return project.branch()


def answers(github):
    return [comment["body"] for comment in github.comments if comment["body"].startswith("<!-- evalbot-answer")]


def reactions(github):
    return [content for _, content in github.reactions]


def attempts(github):
    return [run["run_attempt"] for run in github.runs]


def test_a_rerun_draws_again_on_the_current_head_and_shows_the_earlier_verdict(workflow, project, github, tmp_path):
    github.add_run()
    luck = tmp_path / "luck"
    flaky = f"import os\ndef answer(word):\n    return word.upper() * os.path.exists({str(luck)!r})\n"
    head = project.commit({"app.py": flaky})
    assert workflow.run().code == 1
    [report] = github.comments
    assert "Earlier verdicts" not in report["body"]

    assert workflow.comment("/eval rerun").code == 0
    assert (attempts(github), reactions(github), answers(github)) == ([1, 2], ["eyes", "rocket"], [])
    luck.touch()
    github.fail(502, matching="PATCH", after=True)
    assert workflow.rerun().code == 0

    link = f"{github.url}/owner/name/actions/runs/{github.runs[1]['id']}/attempts/1"
    assert f"> **Run 2 of `{head[:7]}`.** Earlier verdicts: ❌ [failed]({link})\n\n## ✅" in report["body"]
    assert (len(github.comments), github.statuses[-1]["sha"], github.statuses[-1]["state"]) == (2, head, "success")
    project.commit(app())
    workflow.run()
    assert "Earlier verdicts" not in report["body"]


@pytest.mark.parametrize(
    ("run", "days", "answer"),
    [
        ({"status": "in_progress", "conclusion": None}, 0, "still in progress"),
        ({"conclusion": "action_required"}, 0, "awaits approval"),
        ({}, 31, "over 30 days old"),
        ({"run_attempt": 51}, 0, "50 re-runs"),
        ({"path": ".github/workflows/deploy.yml"}, 0, "No eval run"),
        ({"head_branch": "same-commit"}, 0, "No eval run"),
        ({"pull_requests": [{"number": 2}]}, 0, "No eval run"),
    ],
)
def test_a_run_that_cannot_start_again_gets_the_reason(workflow, github, run, days, answer):
    before = dict(github.add_run(**run))
    github.now(days=days)
    assert workflow.comment("/eval rerun").code == 0
    [reply] = answers(github)
    assert answer in reply
    assert (github.runs, reactions(github)) == ([before], ["eyes", "confused"])


@pytest.mark.parametrize(
    ("body", "login", "answer"),
    [
        ("/eval rerun", "stranger", "needs write access"),
        ("/eval rerun", "unknown", "needs write access"),
        ("/eval rerun now", "maintainer", "takes nothing after it"),
        ("/eval `<img>@all", "maintainer", "`<img>@all` is not an `/eval` command.\n\n| Command"),
        ("/eval help", "stranger", "| `/eval rerun` |"),
        ("/eval", "stranger", "| `/eval help` |"),
    ],
)
def test_a_command_that_starts_nothing_is_answered(workflow, github, body, login, answer):
    github.permissions["unknown"] = None
    github.add_run()
    assert workflow.comment(body, login).code == 0
    [reply] = answers(github)
    assert answer in reply
    assert attempts(github) == [1]


def test_a_closed_pull_request_is_not_run_again(workflow, github):
    github.add_run()
    github.merge_pull(1)
    workflow.comment("/eval rerun")
    assert "is closed" in answers(github)[0]
    assert attempts(github) == [1]


@pytest.mark.parametrize(
    ("body", "login", "how"),
    [
        ("> /eval rerun", "maintainer", {}),
        ("```\n/eval rerun\n```", "maintainer", {}),
        ("/eval rerun", "other[bot]", {}),
        ("/eval rerun", "maintainer", {"action": "edited"}),
        ("/eval rerun", "maintainer", {"on_pull": False}),
    ],
)
def test_what_is_no_command_makes_no_request(workflow, github, body, login, how):
    event = comment_event(github.repository, github.add_comment(1, body, login), **how)
    step = workflow.run(workflow.new_folder(), event, GITHUB_EVENT_NAME="issue_comment")
    assert (step.code, github.requests) == (0, [])
    assert "Nothing to do" in step.log


@pytest.mark.parametrize(("body", "attempt", "replies"), [("/eval rerun", 2, 0), ("/eval help", 1, 1)])
def test_a_command_that_two_jobs_hear_takes_effect_once(workflow, github, body, attempt, replies):
    github.add_run()
    comment = github.add_comment(1, body, "owner")
    for name in ("one", "two"):
        assert workflow.hear(comment, INPUT_NAME=name).code == 0
    assert (attempts(github), len(answers(github)), reactions(github)) == ([attempt], replies, ["eyes", "rocket"])


@pytest.mark.parametrize(("author", "attempt"), [(ACTIONS_BOT, 2), ("stranger", 1)])
def test_another_workflow_is_run_again_only_if_our_own_comment_names_it(workflow, github, author, attempt):
    workflow.run(INPUT_NAME="other").run["path"] = ".github/workflows/other.yml"
    github.comments[0]["user"]["login"] = author
    github.add_run()
    github.add_run()
    workflow.comment("/eval rerun")
    assert attempts(github) == [attempt, 1, 2]


@pytest.mark.parametrize("after", [False, True])
def test_a_502_at_the_rerun_starts_it_once(workflow, github, after):
    github.add_run()
    github.fail(502, matching="/rerun", after=after)
    assert workflow.comment("/eval rerun").code == 0
    assert (attempts(github), answers(github), reactions(github)) == ([2], [], ["eyes", "rocket"])


def test_a_missing_permission_is_named(workflow, github):
    github.add_run()
    assert workflow.comment("/eval rerun", **{"INPUT_GITHUB-TOKEN": github.token}).code == 3
    assert "`actions: write`" in answers(github)[0]
    step = workflow.comment("/eval help", **{"INPUT_GITHUB-TOKEN": github.read_only_token})
    assert step.code == 3
    assert "`pull-requests: write`" in step.summary


@pytest.mark.parametrize("path", ["docs/action.md", ".github/workflows/evalbot.yml"])
def test_in_our_workflows_a_comment_cancels_nothing_and_gets_no_secret(path):
    text = (ROOT / path).read_text().split("```yaml")[-1].split("```")[0]
    flow = yaml.safe_load(text)
    assert "concurrency" not in flow | flow["jobs"]["command"]
    assert "secrets" not in str(flow["jobs"].pop("command"))
    for job in flow["jobs"].values():
        assert "github.event_name ==" in job["if"]
        assert "issue_comment" not in job["if"]
