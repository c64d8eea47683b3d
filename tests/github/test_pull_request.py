"""The `pull_request` job, through the real entry point, git and PyGithub."""

import re
import signal
import sys
import time

import pytest

from tests.github.shouting import SUITE, app, suite
from tests.support.events import checkout, merge_commit, merge_group_event
from tests.support.fake_github import ACTIONS_BOT
from tests.support.workflow import Workflow

MARKER = "<!-- evalbot: evalbot -->\n"


def states(github):
    return [status["state"] for status in github.statuses]


def test_a_regression_is_red_everywhere(workflow, project, github):
    head = project.branch(app(wrong=["banana"]))
    step = workflow.run()

    assert step.code == 1
    [comment] = github.comments
    assert comment["body"].startswith(MARKER)
    for text in (comment["body"], step.summary):
        assert "0.750 (🔴 -0.250)" in text
        assert "say-banana" in text
    assert [(s["sha"], s["context"], s["state"]) for s in github.statuses] == [
        (head, "evalbot", "pending"),
        (head, "evalbot", "failure"),
    ]
    assert github.statuses[-1]["target_url"] == comment["html_url"]
    assert step.outputs == {
        "verdict": "fail",
        "result": "evalbot-results/evalbot/result.json",
        "comment-url": comment["html_url"],
    }
    assert step.result["verdict"] == "fail"
    assert "::error title=evalbot::" in step.log


@pytest.mark.slow
def test_a_regression_stays_until_it_is_fixed_in_one_comment(workflow, project, github):
    base = project.git("rev-parse", "main")
    project.branch(app(wrong=["banana"]))
    assert workflow.run().code == 1

    typo = project.commit({"README.md": "A typo, fixed."})
    assert workflow.run().code == 1
    [comment] = github.comments
    assert base[:7] in comment["body"]
    assert typo[:7] in comment["body"]
    assert "say-banana" in comment["body"]

    fix = project.commit(app())
    step = workflow.run()
    assert (step.code, step.outputs["verdict"]) == (0, "pass")
    assert github.comments == [comment]
    assert "1.000 (±0.000)" in comment["body"]
    assert (github.statuses[-1]["sha"], github.statuses[-1]["state"]) == (fix, "success")
    assert "::error" not in step.log


def test_the_pull_request_that_adds_evalbot_is_a_first_run(github, project, tmp_path):
    project.commit(app())
    project.branch(suite())
    step = Workflow(github, tmp_path).run()
    assert step.code == 0
    assert "1.000 (new)" in github.comments[0]["body"]
    assert step.result["suites"][0]["notes"]


def test_a_comment_only_suite_shows_its_failure_and_blocks_nothing(workflow, project, github):
    project.commit(suite(text=SUITE + "blocking: false\n"))
    project.branch(app(wrong=["banana"]))
    step = workflow.run()
    assert (step.code, step.outputs["verdict"], states(github)[-1]) == (0, "fail", "success")
    assert "say-banana" in github.comments[0]["body"]


@pytest.mark.slow
def test_a_huge_report_is_cut_to_fit_and_links_the_rest(workflow, project, github):
    project.commit(suite([f"word{number}-{'long ' * 10}" for number in range(400)]))
    project.branch({"app.py": "def answer(word):\n    return '語' * 3000\n"})
    step = workflow.run()

    assert step.code == 1
    [comment] = github.comments
    assert comment["body"].startswith(MARKER)
    assert "0.000 (🔴 -1.000)" in comment["body"]
    assert f"{github.url}/owner/name/actions/runs/" in comment["body"]
    assert len(comment["body"].encode()) <= 65_536
    assert len(comment["body"]) < len(step.summary)
    assert len(step.summary.encode()) < 1024 * 1024


def test_the_comment_is_found_beyond_the_first_page(workflow, project, github):
    for number in range(230):
        github.add_comment(1, f"Remark {number}", "reviewer")
    ours = github.add_comment(1, f"{MARKER}An earlier verdict", ACTIONS_BOT)
    project.branch(app(wrong=["banana"]))
    workflow.run()
    assert len(github.comments) == 231
    assert "say-banana" in ours["body"]


@pytest.mark.slow
def test_each_name_keeps_its_own_suites_comment_status_and_result(workflow, project, github):
    project.commit(suite(["apple"], name="easy") | suite(["cherry"], name="easier"))
    project.branch(app(wrong=["banana"]))
    clone = workflow.checkout()
    first = workflow.run(clone.root, INPUT_SUITES="shout")
    second = workflow.run(clone.root, INPUT_SUITES="easy,\n easier", INPUT_NAME="evalbot / easy -->")

    assert (first.code, second.code) == (1, 0)
    assert len(github.comments) == 2
    assert github.comments[1]["body"].split("\n")[0].count("-->") == 1
    assert {s["context"]: s["state"] for s in github.statuses} == {
        "evalbot": "failure",
        "evalbot / easy -->": "success",
    }
    assert [each["name"] for each in first.result["suites"]] == ["shout"]
    assert {each["name"] for each in second.result["suites"]} == {"easy", "easier"}
    assert clone.git("status", "--porcelain", "--", "evalbot-results") == ""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("change", "code", "reason"),
    [
        (suite(text=SUITE + "scorerz: []\n"), 2, "scorerz"),
        (suite(text=SUITE + "requires: [ABSENT_KEY]\n"), 3, "ABSENT_KEY"),
        ({"app.py": "import a_module_that_is_absent\n"}, 3, "a_module_that_is_absent"),
    ],
)
def test_a_run_that_cannot_measure_replaces_a_green_comment(workflow, project, github, change, code, reason):
    github.add_comment(1, f"{MARKER}All green", ACTIONS_BOT)
    project.branch(change)
    step = workflow.start().wait()

    assert (step.code, step.outputs["verdict"], states(github)) == (code, "error", ["pending", "error"])
    [comment] = github.comments
    assert "All green" not in comment["body"]
    for text in (comment["body"], step.summary, step.log):
        assert reason in text.replace("\\", "")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("broken", "comments"), [("evalbot.github.pull_request.compare", 1), ("evalbot.report.terminal.show", 0)]
)
def test_a_crash_of_evalbot_itself_leaves_no_pending_status(workflow, project, github, broken, comments):
    project.branch()
    faulty = f"""
from unittest.mock import patch
from evalbot.cli import main
with patch({broken!r}, side_effect=KeyError("private")):
    main()
"""
    step = workflow.start(program=[sys.executable, "-I", "-c", faulty]).wait()

    assert step.code == 3
    assert "KeyError: 'private'" in step.log
    assert states(github) == ["pending", "error"]
    assert len(github.comments) == comments
    for comment in github.comments:
        assert "KeyError" in comment["body"]
        assert "private" not in comment["body"]


@pytest.mark.slow
@pytest.mark.parametrize("cancel", [signal.SIGINT, signal.SIGTERM])
def test_a_cancelled_run_leaves_no_pending_status(workflow, project, github, tmp_path, cancel):
    started = tmp_path / "started"
    slow = f"import time\ndef answer(word):\n    open({str(started)!r}, 'w').close()\n    time.sleep(600)\n"
    project.branch({"app.py": slow})
    step = workflow.start()
    while not started.exists() and step.process.poll() is None:
        time.sleep(0.05)
    step.process.send_signal(cancel)

    assert step.wait().code == 130
    assert states(github) == ["pending", "error"]
    assert "cancelled" in github.statuses[-1]["description"]
    assert github.comments == []
    assert "Traceback" not in step.log


@pytest.mark.slow
@pytest.mark.parametrize(("wrong", "code", "cell"), [([], 0, "±0.000"), (["banana"], 1, "🔴 -0.250")])
def test_a_read_only_token_still_gives_the_verdict(workflow, project, github, wrong, code, cell):
    project.branch(app(wrong))
    step = workflow.run(**{"INPUT_GITHUB-TOKEN": github.read_only_token})

    assert step.code == code
    assert github.comments == github.statuses == []
    assert "comment-url" not in step.outputs
    assert cell in step.summary
    for permission in ("pull-requests: write", "statuses: write"):
        assert step.summary.count(permission) == step.log.count(permission) == 1


def test_a_502_after_each_write_took_effect_doubles_none(workflow, project, github):
    project.branch(app(wrong=["banana"]))
    github.fail(502, after=True, matching="POST /repos/owner/name/issues")
    github.fail(502, after=True, matching="POST /repos/owner/name/statuses", times=2)
    step = workflow.run()

    assert [request.status for request in github.requests].count(502) == 3
    [comment] = github.comments
    assert (step.code, step.outputs["comment-url"]) == (1, comment["html_url"])
    assert states(github) == ["pending", "failure"]


@pytest.mark.slow
def test_a_result_that_cannot_be_saved_is_still_posted(workflow, project, github):
    project.branch(app(wrong=["banana"]) | {"evalbot-results": "A file is in the way."})
    step = workflow.run()
    assert (step.code, len(github.comments), states(github)[-1]) == (1, 1, "failure")
    assert "result" not in step.outputs
    assert "Could not save the result" in step.log


@pytest.mark.slow
def test_hostile_text_stays_text_in_the_comment_and_the_log(workflow, project, github):
    cmarkgfm = pytest.importorskip("cmarkgfm")
    hostile = "a|b `c`\n::error::planted\r::add-mask::x ##[error]planted <img src=x> @someone ![i](http://x/i)"
    case = {"id": hostile, "category": hostile, "input": hostile, "expected": hostile}
    project.commit({"evals/shout/cases.jsonl": [case], "app.py": "def answer(text):\n    return text\n"})
    project.branch({"app.py": "def answer(text):\n    print(text)\n    return text + '!'\n"})
    step = workflow.run()

    assert step.code == 1
    unsafe = cmarkgfm.cmark.Options.CMARK_OPT_UNSAFE
    page = cmarkgfm.github_flavored_markdown_to_html(github.comments[0]["body"], options=unsafe)
    assert "planted" in page
    assert "<img" not in page
    assert "@someone" not in re.sub(r"<code.*?</code>", "", page, flags=re.DOTALL)
    assert "planted" in step.log
    assert "##[" not in step.log
    commands = [line.strip() for line in step.log.splitlines() if line.strip().startswith("::")]
    assert [command.split("::")[1] for command in commands] == ["add-mask", "error title=evalbot"]


def test_the_target_gets_the_anthropic_key_and_no_github_token(workflow, project, github, tmp_path):
    seen = tmp_path / "seen"
    spy = f"import os\nopen({str(seen)!r}, 'w').write(repr(dict(os.environ)))\n"
    project.branch({"app.py": spy + app()["app.py"]})
    step = workflow.run(**{"INPUT_ANTHROPIC-API-KEY": "made-up-key-for-a-test"})

    assert step.code == 0
    assert "'ANTHROPIC_API_KEY': 'made-up-key-for-a-test'" in seen.read_text()
    assert "AUTHORIZATION" not in seen.read_text()
    config = (step.workspace / ".git" / "config").read_text()
    assert "AUTHORIZATION" not in config
    for text in (seen.read_text(), config, step.log, step.summary, github.comments[0]["body"]):
        assert github.token not in text


@pytest.mark.parametrize(
    ("event", "reason"), [("release", "no job for the `release` event"), ("pull_request_target", "your secrets")]
)
def test_another_event_is_refused_before_any_request(workflow, project, github, event, reason):
    project.branch()
    step = workflow.run(GITHUB_EVENT_NAME=event)
    assert (step.code, github.requests) == (2, [])
    assert reason in step.log


@pytest.mark.slow
def test_an_older_commits_run_leaves_the_newer_ones_comment(workflow, project, github):
    old = project.branch(app())
    workspace, event = workflow.checkout().root, workflow.event()
    new = project.commit(app(wrong=["banana"]))
    workflow.run()
    red = github.comments[0]["body"]
    late = workflow.run(workspace, event)

    assert (late.code, [comment["body"] for comment in github.comments]) == (0, [red])
    assert {s["sha"]: s["state"] for s in github.statuses} == {old: "success", new: "failure"}
    assert f"has moved on to `{new[:7]}`" in late.summary


@pytest.mark.slow
def test_a_forged_comment_is_neither_edited_nor_believed(workflow, project, github):
    project.branch(app(wrong=["banana"]))
    workflow.run()
    body = github.comments.pop()["body"].replace('"fail"', '"pass"')
    forged = github.add_comment(1, body, "stranger")
    workflow.run()
    assert (len(github.comments), forged["body"]) == (2, body)
    assert "Earlier verdicts" not in github.comments[1]["body"]


@pytest.mark.slow
@pytest.mark.parametrize("state", ["{", '{"format":2}', '{"attempts":[{"verdict":"<img>"}]}'])
def test_a_damaged_record_of_verdicts_is_said_to_start_again(workflow, project, github, state):
    ours = github.add_comment(1, f"{MARKER}<!-- evalbot-state: {state} -->\nOld", ACTIONS_BOT)
    project.branch()
    assert workflow.run().code == 0
    assert "could not be read" in ours["body"]
    assert "<img>" not in ours["body"]


@pytest.mark.slow
def test_a_comment_that_cannot_be_posted_costs_only_a_warning(workflow, project, github):
    project.branch(app(wrong=["banana"]))
    github.fail(429, matching="/issues/1/comments", times=99, headers={"Retry-After": "3600"})
    step = workflow.run()
    assert (step.code, github.comments, states(github)[-1]) == (1, [], "failure")
    assert "say-banana" in step.summary
    assert "could not post the comment" in step.summary


@pytest.mark.parametrize(
    ("wrong", "ref", "code", "state"),
    [([], None, 0, "success"), (["banana"], None, 1, "failure"), (["banana"], "main", 2, "error")],
)
def test_a_merge_group_is_compared_with_its_base(workflow, project, github, wrong, ref, code, state):
    base = project.git("rev-parse", "main")
    project.branch(app(wrong))
    group = merge_commit(project)
    clone = checkout(project, workflow.new_folder(), ref or group, origin=github.clone_url)
    step = workflow.run(clone.root, merge_group_event(github.repository, group, base), GITHUB_EVENT_NAME="merge_group")

    assert (step.code, github.comments) == (code, [])
    assert {s["sha"]: (s["context"], s["state"]) for s in github.statuses} == {group: ("evalbot", state)}
    assert ("Remove `ref`" if ref else base[:7]) in step.summary


@pytest.mark.slow
def test_blame_marks_the_lines_as_the_head_numbers_them(workflow, project, github):
    def code(top, wrong):
        return {"app.py": f"{top}\n\n\n\n{app(wrong)['app.py']}"}

    project.commit(code("import os", []))
    project.branch(code("import os", ["banana"]))
    event = workflow.event()
    project.git("checkout", "-q", "main")
    project.commit(code("import os\nimport re\nimport sys", []))
    clone = checkout(project, workflow.new_folder(), merge_commit(project), origin=github.clone_url)
    step = workflow.run(clone.root, event, INPUT_BLAME="true")
    assert step.result["suites"][0]["findings"][0]["causes"] == [{"file": "app.py", "start": 6, "end": 6}]
    assert "::error file=app.py,line=6,endLine=6,title=" in step.log
    assert "Reverting this restores 1 of 1 case." in github.comments[0]["body"]


def test_lines_that_no_case_reaches_are_linked_as_the_head_numbers_them(workflow, project, github):
    def code(top, reply):
        return {"app.py": f"{top}\n\n\n\ndef answer(word):\n    return word.upper() if word else {reply}\n"}

    project.commit(code("import os", "None"))
    project.branch(code("import os", "str(word)"))
    head, event = project.git("rev-parse", "HEAD").strip(), workflow.event()
    project.git("checkout", "-q", "main")
    project.commit(code("import os\nimport re\nimport sys", "None"))
    clone = checkout(project, workflow.new_folder(), merge_commit(project), origin=github.clone_url)
    step = workflow.run(clone.root, event)
    for text in (github.comments[0]["body"], step.summary):
        assert re.search(rf"- \[`app.py:6`\]\(http\S+/blob/{head}/app.py#L6\)\n", text)
    assert github.statuses[-1]["description"] == "Passed, but no case reaches this change"
