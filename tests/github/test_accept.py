"""`/eval accept`, through the real entry point, git and PyGithub."""

import re

import pytest

from evalbot.github import accept, comment, pull_request, shown
from tests.github.shouting import SUITE, app, suite
from tests.github.test_commands import answers, attempts, reactions
from tests.github.test_forks import run_fork, upload
from tests.support.events import checkout, merge_commit, merge_group_event

pytestmark = pytest.mark.in_process

ACCEPT = "/eval accept Bananas are out of season"
RECORD = "**Accepted by maintainer** on 2026-01-01"
CRASH = {"app.py": "def answer(word):\n    raise RuntimeError('no luck')\n"}


@pytest.fixture
def report(workflow, project, github):
    """The comment on a pull request that breaks a case."""
    project.branch(app(wrong=["banana"]))
    assert workflow.run().code == 1
    return github.comments[0]


def queue(workflow, number=1):
    project, github = workflow.project, workflow.github
    group = merge_commit(project)
    clone = checkout(project, workflow.new_folder(), group, origin=github.clone_url)
    event = merge_group_event(github.repository, group, project.git("rev-parse", "main"), number)
    return workflow.run(clone.root, event, GITHUB_EVENT_NAME="merge_group")


def refusal(github):
    assert reactions(github)[-1] == "confused"
    assert not any("Accepted by" in each["body"] for each in github.comments)
    return answers(github)[-1]


def test_an_accepted_drop_is_green_from_then_on(workflow, project, github, report):
    assert queue(workflow).code == 1
    assert workflow.comment(ACCEPT).code == 0
    assert (attempts(github), reactions(github), answers(github)) == ([2], ["eyes", "rocket"], [])
    assert re.search(r"Bananas are out of season\n> - `shout`: .*equals.*\n\n<!-- /accepted -->\n## ❌", report["body"])

    step = workflow.rerun()
    assert (step.code, github.statuses[-1]["state"]) == (0, "success")
    [finding] = step.result["suites"][0]["findings"]
    assert finding["accepted"] == {"by": "maintainer", "reason": "Bananas are out of season"}

    for files, code in [(suite(text="scorerz: []"), 2), (suite() | CRASH, 3), (app(wrong=["banana"]), 0)]:
        project.commit(files)
        assert workflow.run().code == code
        assert report["body"].count(RECORD) == 1
    assert (queue(workflow).code, queue(workflow, number=2).code) == (0, 1)


@pytest.mark.slow
def test_it_is_red_again_once_worse_by_more_than_the_tolerance(workflow, project, github):
    words = [f"word{number}" for number in range(10)]
    project.commit(suite(words, text=SUITE + "gate: [{metric: equals, tolerance: 0.15}]\n"))
    project.branch(app(words[:2]))
    assert workflow.run().code == 1
    workflow.comment(ACCEPT)
    assert workflow.rerun().code == 0
    for broken, code in [(3, 0), (4, 1)]:
        project.commit(app(words[:broken]))
        assert workflow.run().code == code

    workflow.comment("/eval accept Still worth it", "owner")
    assert workflow.rerun().result["suites"][0]["findings"][0]["accepted"]["by"] == "owner"
    assert re.findall(r"\*\*Accepted by (\w+)\*\* on", github.comments[0]["body"]) == ["maintainer", "owner"]


def test_only_the_rerun_after_an_acceptance_may_use_the_cache(workflow, report, monkeypatch):
    fresh, compare = [], pull_request.compare
    monkeypatch.setattr(pull_request, "compare", lambda ask, base: fresh.append(ask.fresh) or compare(ask, base))
    for command in (ACCEPT, "/eval rerun"):
        workflow.comment(command)
        assert workflow.rerun().code == 0
    assert fresh == [False, True]


@pytest.mark.slow
def test_each_refusal_says_why_and_starts_nothing(workflow, project, github, report):
    def refused(body=ACCEPT, login="maintainer"):
        assert workflow.comment(body, login).code == 0
        return refusal(github)

    assert "needs write access" in refused(login="stranger")
    assert "takes REASON" in refused("/eval accept")
    project.commit({"README.md": "Moved on."})
    run = github.add_run(status="in_progress", conclusion=None)
    assert "still in progress" in refused()
    run.update(status="completed", conclusion="cancelled")
    assert "no result for the current head" in refused()
    project.commit(CRASH)
    assert workflow.run().code == 3
    assert re.search(r"cannot be accepted.*\n\n- `shout`: ", refused())
    project.commit(app())
    workflow.run()
    assert "nothing to accept" in refused()
    github.merge_pull(1)
    assert "is closed" in refused()
    assert set(attempts(github)) == {1}


def test_findings_that_appear_after_the_command_are_not_taken(workflow, project, github, report):
    command = github.add_comment(1, ACCEPT, "maintainer")
    project.commit(app(wrong=["banana", "cherry"]))
    workflow.run()
    workflow.hear(command)
    assert "changed after this command" in refusal(github)


def test_the_same_findings_shown_again_are_still_taken(workflow, github, report):
    command = github.add_comment(1, ACCEPT, "maintainer")
    workflow.comment("/eval rerun")
    assert workflow.rerun().code == 1
    workflow.hear(command)
    assert workflow.rerun().code == 0


def test_a_suite_can_bar_the_author(workflow, project, github):
    project.commit(suite(text=SUITE + "self_accept: false\n"))
    project.branch(app(wrong=["banana"]))
    github.open_pull(user="owner")
    workflow.run()
    workflow.comment(ACCEPT, "owner")
    assert "`self_accept: false`" in refusal(github)
    workflow.comment(ACCEPT)
    assert workflow.rerun().code == 0


def test_a_base_that_cannot_run_can_be_accepted(workflow, project):
    project.commit(CRASH)
    project.branch(app())
    assert workflow.run().code == 3
    workflow.comment(ACCEPT)
    assert workflow.rerun().code == 0


@pytest.mark.slow
def test_each_name_keeps_its_own_and_a_crash_stays(workflow, project, github):
    other = suite(name="other", text=SUITE.replace("app.py", "other.py")) | {"other.py": app()["app.py"]}
    project.commit(other | suite(["banana"], name="short"))
    project.branch(app(wrong=["banana"]) | {"other.py": CRASH["app.py"]})

    def codes():
        return [workflow.run(INPUT_NAME=name, INPUT_SUITES=name).code for name in ("shout", "short", "other")]

    assert codes() == [1, 1, 3]
    workflow.comment(ACCEPT)
    assert [RECORD in each["body"] for each in github.comments[:3]] == [True, True, False]
    assert re.search(r"these stay.*\n\n- `other`: ", answers(github)[0])
    assert (attempts(github), codes()) == ([1, 1, 2], [0, 0, 3])


@pytest.mark.slow
@pytest.mark.parametrize("after", [False, True])
def test_502s_and_a_repeated_job_accept_once(workflow, github, report, after):
    github.fail(502, matching="PATCH", after=after)
    github.fail(502, matching="/rerun", after=after)
    command = github.add_comment(1, ACCEPT, "maintainer")
    assert [workflow.hear(command).code for _ in range(2)] == [0, 0]
    assert workflow.rerun().code == 0
    assert workflow.hear(command).code == 0
    assert (attempts(github), answers(github), report["body"].count(RECORD)) == ([2], [], 1)


def test_a_racing_write_does_not_undo_it(workflow, report, monkeypatch):
    stale, restart = report["body"], accept.restart
    monkeypatch.setattr(accept, "restart", lambda *given: report.update(body=stale) or restart(*given))
    workflow.comment(ACCEPT)
    assert workflow.rerun().code == 0


def test_a_record_that_is_forged_or_cannot_be_read_accepts_nothing(workflow, github, report):
    workflow.comment(ACCEPT)
    github.fail(403, matching="GET /repos/owner/name/issues/1/comments")
    step = workflow.rerun()
    assert (step.code, RECORD in report["body"]) == (1, True)
    assert "Could not read what was accepted" in step.log
    report["user"]["login"] = "stranger"
    assert workflow.run().code == 1


def test_a_reason_stays_text_and_is_clipped(workflow, report):
    cmarkgfm = pytest.importorskip("cmarkgfm")
    workflow.comment("/eval accept --> <img src=x> @everyone `<!-- /accepted -->` " + "long " * 1000)
    assert workflow.rerun().code == 0
    page = cmarkgfm.github_flavored_markdown_to_html(report["body"], options=cmarkgfm.cmark.Options.CMARK_OPT_UNSAFE)
    page = re.sub("<!--.*?-->", "", page)
    assert "&lt;img" in page
    for text in ("<img", "@everyone", "long " * 60):
        assert text not in page


def test_a_full_report_makes_way_for_the_record(workflow, report):
    report["body"] = report["body"].ljust(65_400, ".")
    workflow.comment(ACCEPT)
    assert "left no room" in report["body"]
    assert workflow.rerun().code == 0


@pytest.mark.parametrize(
    ("module", "bound", "answer"), [(shown, "SHOWN_BYTES", "keep track"), (comment, "ACCEPTED_BYTES", "no room")]
)
def test_past_a_bound_the_command_is_refused(workflow, project, github, monkeypatch, module, bound, answer):
    monkeypatch.setattr(module, bound, 100)
    project.branch(app(wrong=["banana"]))
    workflow.run()
    workflow.comment(ACCEPT)
    assert answer in refusal(github)


def test_a_forks_missing_secret_can_be_accepted_but_not_by_the_fork(workflow, project, github):
    project.commit(suite(text=SUITE + "requires: [PAID_KEY]\n"))
    project.branch()
    step = run_fork(workflow, PAID_KEY="")
    assert step.code == 3
    claimed = step.result
    claimed["suites"][0]["verdict"] = "pass"
    claimed["suites"][0]["findings"][0]["accepted"] = {"by": "owner", "reason": "planted"}
    upload(github, step.run, claimed)
    assert workflow.relay(step.run).outputs["verdict"] == "error"
    assert "planted" not in github.comments[0]["body"]

    workflow.comment(ACCEPT)
    again = workflow.rerun()
    assert again.code == 0
    for result in (again.result, step.result):
        upload(github, again.run, result)
        assert workflow.relay(again.run).outputs["verdict"] == "pass"

    claimed["suites"][0]["findings"][0]["breaches"][0]["size"] = float("nan")
    upload(github, again.run, claimed)
    assert workflow.relay(again.run).outputs["verdict"] == "error"
    assert RECORD in github.comments[0]["body"]
