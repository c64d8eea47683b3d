"""The `push` job, through the action's entry function, real git and PyGithub."""

import json

import pytest

from evalbot.github import baseline_pr
from evalbot.github.baseline_branch import branch_name
from tests.github.default_branch import BASELINE, BRANCH, HISTORY, DefaultBranch
from tests.github.shouting import SUITE, app, suite
from tests.support.fake_github import ACTIONS_BOT

pytestmark = pytest.mark.in_process

CRASH = {"app.py": "def answer(word):\n    raise RuntimeError('down')\n"}


@pytest.fixture
def fresh(workflow):
    """A default branch without a baseline."""
    return DefaultBranch(workflow)


@pytest.fixture
def main(fresh, project, github):
    """A default branch whose baseline scores 1."""
    fresh.push()
    github.merge_pull(github.pulls[-1]["number"])
    project.git("branch", "-D", BRANCH)
    fresh.pulls[0]["head"] |= {"ref": "gone", "label": "owner:gone"}
    return fresh


def mean(project, ref=BRANCH, path=BASELINE):
    return json.loads(project.git("show", f"{ref}:{path}"))["means"][0]["mean"]


def history(project, ref=BRANCH):
    return [json.loads(line)["means"][0]["value"] for line in project.git("show", f"{ref}:{HISTORY}").splitlines()]


def writes(github, since):
    return [request for request in github.requests[since:] if request.method != "GET" and request.path != "/graphql"]


def meanwhile(monkeypatch, owner, name, happen):
    """Make something happen once, just after the first call of a function."""
    original = getattr(owner, name)

    def call(*args, **kwargs):
        monkeypatch.setattr(owner, name, original)
        answer = original(*args, **kwargs)
        happen()
        return answer

    monkeypatch.setattr(owner, name, call)


def test_the_first_push_proposes_a_first_baseline_and_nothing_else(fresh, project):
    step = fresh.push()
    [pull] = fresh.pulls
    assert (step.code, pull["title"]) == (0, "Update the eval baseline")
    assert "1.000 (new)" in pull["body"]
    assert pull["html_url"] in step.summary
    assert project.git("diff", "--name-only", "main", BRANCH).split() == [BASELINE, HISTORY]


def test_one_pull_request_rolls_on_and_says_what_got_worse_and_why(main, project):
    first = main.merge(app(["apple"]), "Fixes #1 for @everyone <img src=x>")
    assert main.push().code == 0
    second = main.merge(app(["apple", "banana"]))
    direct = project.commit({"README.md": "Hello"})
    main.push()

    [pull] = main.pulls
    assert pull["title"] == "Update the eval baseline: scores got worse in shout"
    for words in ("0.500 (🔴 -0.500)", f"(#{first})", f"(#{second})", f"{direct}, pushed without"):
        assert words in pull["body"]
    for words in ("#1 ", "@everyone", " <img"):
        assert words not in pull["body"]
    assert (mean(project), history(project)) == (0.5, [1, 0.75, 0.5])


def test_a_better_baseline_does_not_say_worse(fresh, project, github):
    project.commit(app(["apple"]))
    fresh.push()
    github.merge_pull(fresh.pulls[0]["number"])
    fresh.merge(app())
    fresh.push()
    merged, pull = fresh.pulls
    assert pull["title"] == "Update the eval baseline"
    assert "1.000 (🟢 +0.250)" in pull["body"]
    assert f"(#{merged['number']})" not in pull["body"]


def test_no_change_writes_nothing(main, github):
    main.merge({"README.md": "Hello"})
    since = len(github.requests)
    assert main.push().code == 0
    assert writes(github, since) == []


def test_merging_the_baseline_runs_nothing(main, github):
    since = len(github.requests)
    step = main.push()
    assert (step.code, step.outputs, writes(github, since)) == (0, {}, [])
    assert "only baselines and history" in step.summary


def test_running_the_job_again_adds_no_commit(fresh, project):
    fresh.push()
    tip = project.git("rev-parse", BRANCH)
    fresh.push()
    assert (project.git("rev-parse", BRANCH), len(fresh.pulls)) == (tip, 1)


def test_a_push_with_the_same_scores_adds_no_commit_to_the_open_pull_request(main, project):
    main.merge(app(["apple"]))
    main.push()
    tip = project.git("rev-parse", BRANCH)
    main.merge({"README": "words"}, title="Reword")
    main.push()
    assert (project.git("rev-parse", BRANCH), "Reword" in main.pulls[0]["body"]) == (tip, True)


def test_an_open_pull_request_is_told_when_nothing_was_measured(main, github):
    main.merge(app(["apple"]))
    main.push()
    main.merge(CRASH)
    assert main.push().code == 3
    assert "No suite was measured" in github.comments[-1]["body"]


def test_the_body_says_what_leaves_the_baseline(main):
    main.merge(suite(text=SUITE.replace("equals", "contains")))
    main.push()
    assert "no longer in the suite: `equals`" in main.pulls[0]["body"]


@pytest.mark.slow
def test_restored_scores_close_the_pull_request_and_keep_their_history(main, project):
    for wrong in (["apple"], []):
        main.merge(app(wrong))
        main.push()
    assert [(pull["state"], pull["title"]) for pull in main.pulls] == [("closed", "The eval baseline needs no update")]
    assert project.git("diff", "--name-only", f"main...{BRANCH}") == HISTORY

    main.merge(app(["apple"]))
    main.push()
    assert [pull["state"] for pull in main.pulls] == ["closed", "open"]
    assert history(project) == [1, 0.75, 1, 0.75]


@pytest.mark.slow
@pytest.mark.parametrize(("files", "code"), [(CRASH, 3), (suite(text="scorers: 5"), 2)])
def test_a_run_that_errored_is_never_blessed(main, github, files, code):
    main.merge(files)
    since = len(github.requests)
    step = main.push()
    assert (step.code, step.outputs["verdict"], writes(github, since)) == (code, "error", [])


@pytest.mark.slow
def test_a_suite_that_errors_keeps_its_earlier_proposal(main, project):
    main.merge(app(["apple"]))
    main.push()
    main.merge(suite(name="other") | suite(text=SUITE + "requires: [NO_SUCH_KEY]\nblocking: false\n"))
    assert main.push().code == 3
    [pull] = main.pulls
    assert pull["title"].endswith("worse in shout")
    assert "kept from an earlier run, in which scores got worse" in pull["body"]
    assert (mean(project), mean(project, path="evals/other/baseline.json")) == (0.75, 0.75)


def test_a_deleted_suite_leaves_the_pull_request(fresh, project):
    fresh.push()
    fresh.merge(dict.fromkeys(suite()) | suite(name="other"))
    fresh.push()
    assert "shout" not in project.git("diff", "--name-only", f"main...{BRANCH}")


@pytest.mark.slow
@pytest.mark.parametrize("newer", [["apple", "banana"], []])
def test_an_older_run_that_finishes_late_writes_nothing(main, project, github, monkeypatch, newer):
    marks = []

    def overtake():
        main.merge(app(newer))
        main.push()
        marks.append(len(github.requests))

    main.merge(app(["apple"]))
    meanwhile(monkeypatch, baseline_pr, "propose", overtake)
    step = main.push()
    assert (step.code, writes(github, marks[0]), len(main.pulls)) == (0, [], bool(newer))
    assert "moved on" in step.summary


@pytest.mark.slow
@pytest.mark.parametrize("last_call", ["commit", "move"])
def test_an_older_run_that_is_overtaken_while_writing_yields(main, project, monkeypatch, last_call):
    main.merge(app(["apple"]))
    meanwhile(
        monkeypatch, baseline_pr.Repository, last_call, lambda: (main.merge(app(["apple", "banana"])), main.push())
    )
    assert main.push().code == 0
    [pull] = main.pulls
    assert (mean(project), "0.500" in pull["body"]) == (0.5, True)


def test_a_newer_commit_that_starts_no_run_is_not_waited_for(main, project):
    measured = project.commit(app(["apple"]))
    project.commit({"VERSION": "2"}, "Release 2 [skip ci]")
    main.push(measured)
    assert mean(project) == 0.75


@pytest.mark.slow
def test_a_newer_commit_that_had_a_run_after_all_is_not_overwritten(main, project):
    older = project.commit(app(["apple"]))
    project.write(app(["apple", "banana"])).git("commit", "-qam", "Bump", f"--author={ACTIONS_BOT} <bot@example.com>")
    main.push()
    main.push(older)
    assert mean(project) == 0.5


@pytest.mark.slow
def test_a_baseline_that_is_merged_during_a_run_is_taken_in(main, project, github, monkeypatch):
    main.merge(app(["apple"]))
    main.push()
    main.merge(app())
    meanwhile(monkeypatch, baseline_pr, "propose", lambda: github.merge_pull(main.pulls[0]["number"], squash=True))
    main.push()
    _, pull = main.pulls
    assert "1.000 (🟢 +0.250)" in pull["body"]
    github.merge_pull(pull["number"])
    assert (mean(project, "main"), history(project, "main")) == (1, [1, 0.75, 1])


@pytest.mark.slow
@pytest.mark.parametrize("when", ["before", "while writing"])
def test_a_persons_commit_stays_and_the_baseline_rolls_on(fresh, project, monkeypatch, when):
    fresh.push()
    fresh.merge(app(["apple"]))
    if when == "before":
        fresh.commit(BRANCH, {"NOTES.md": "Mine"})
    else:  # after evalbot's last look at the branch
        arm = lambda: meanwhile(  # noqa: E731
            monkeypatch, baseline_pr.Repository, "_expect", lambda: fresh.commit(BRANCH, {"NOTES.md": "Mine"})
        )
        meanwhile(monkeypatch, baseline_pr.Repository, "commit", arm)
    assert fresh.push().code == 0
    assert (project.git("show", f"{BRANCH}:NOTES.md"), mean(project)) == ("Mine", 0.75)


@pytest.mark.slow
def test_a_baseline_edited_by_hand_is_left_alone_until_it_is_merged(fresh, project, github):
    fresh.push()
    edited = fresh.commit(BRANCH, {BASELINE: project.git("show", f"{BRANCH}:{BASELINE}") + "\n\n"})
    for wrong in (["apple"], ["banana"]):
        fresh.merge(app(wrong))
        step = fresh.push()
    [comment] = github.comments
    assert (step.code, project.git("rev-parse", BRANCH)) == (0, edited)
    assert BASELINE in comment["body"]
    assert "::warning" in step.log

    github.merge_pull(fresh.pulls[0]["number"], squash=True)
    fresh.merge({"README.md": "Hello"})
    fresh.push()
    assert (mean(project), fresh.pulls[-1]["state"]) == (0.75, "open")


@pytest.mark.slow
@pytest.mark.parametrize("notes", [False, True])
def test_a_baseline_committed_by_hand_restarts_the_branch_unless_that_loses_work(fresh, project, github, notes):
    fresh.push()
    tip = fresh.commit(BRANCH, {"NOTES.md": "Mine"} if notes else {})
    project.commit(app(["apple"]))
    assert project.evalbot("baseline").code == 0
    project.commit(app(["apple", "banana"]))
    fresh.push()
    if notes:
        assert project.git("rev-parse", BRANCH) == tip
    else:
        github.merge_pull(fresh.pulls[0]["number"])
        assert (mean(project, "main"), history(project, "main")) == (0.5, [1, 0.5])


@pytest.mark.slow
@pytest.mark.parametrize("squash", [False, True])
def test_a_merged_branch_that_was_left_behind_starts_again(fresh, project, github, squash):
    fresh.push()
    github.merge_pull(fresh.pulls[0]["number"], squash=squash)
    fresh.merge(app(["apple"]))
    fresh.push()
    assert [pull["state"] for pull in fresh.pulls] == ["closed", "open"]
    assert project.git("rev-parse", f"{BRANCH}^") == project.git("rev-parse", "main")
    assert history(project) == [1, 0.75]


@pytest.mark.slow
def test_declined_scores_are_not_proposed_again_but_new_ones_are(main):
    main.merge(app(["apple"]))
    main.push()
    main.pulls[0]["state"] = "closed"
    main.merge({"README.md": "Hello"})
    assert "closed unmerged" in main.push().summary
    assert len(main.pulls) == 1
    main.merge(app(["banana"]))
    main.push()
    assert [pull["state"] for pull in main.pulls] == ["closed", "open"]


def test_where_actions_may_not_open_one_the_branch_and_a_link_remain(fresh, project, github):
    github.actions_may_open_pulls = False
    step = fresh.push()
    assert (step.code, fresh.pulls, mean(project)) == (0, [], 1)
    for text in (step.log, step.summary):
        assert f"{github.clone_url}/compare/main...{BRANCH}?expand=1" in text
        assert "Allow GitHub Actions to create and approve pull requests" in text

    pull = github.open_pull(BRANCH, user="maintainer")
    fresh.merge(app(["apple"]))
    fresh.push()
    assert (fresh.pulls, "0.750" in pull["body"]) == ([pull], True)


@pytest.mark.parametrize("login", [ACTIONS_BOT, "team-app[bot]", "maintainer"])
def test_only_the_workflows_token_needs_its_checks_started_by_hand(fresh, github, login):
    fresh.token = github.issue_token(login, writes=("contents", "pull-requests"))
    fresh.push()
    [pull] = fresh.pulls
    assert pull["user"]["login"] == login
    assert ("approve the waiting workflows" in pull["body"]) == (login == ACTIONS_BOT)


def test_a_token_that_cannot_write_fails_the_job_but_keeps_the_scores(fresh, github):
    fresh.token = github.read_only_token
    step = fresh.push()
    assert (step.code, step.outputs["verdict"]) == (3, "pass")
    assert "`contents: write`" in step.summary


def test_a_checkout_of_another_commit_is_refused(fresh, project):
    workspace = fresh.checkout()
    project.commit(app(["apple"]))
    step = fresh.push(workspace=workspace)
    assert (step.code, fresh.pulls) == (2, [])
    assert "not at the pushed commit" in step.summary


def test_a_forced_push_from_a_commit_that_is_gone_still_runs(fresh):
    assert (fresh.push(before="f" * 40).code, len(fresh.pulls)) == (0, 1)


def test_each_name_has_a_branch_of_its_own(fresh, project):
    names = ["evalbot", "a-b", "a b", "a~b", "a..b.lock"]
    branches = {project.git("check-ref-format", "--branch", branch_name(name)) for name in names}
    assert len(branches) == len(names)
    for name in names[::2]:
        fresh.push(INPUT_NAME=name)
    assert [pull["head"]["ref"] for pull in fresh.pulls] == [branch_name(name) for name in names[::2]]


def test_a_body_that_is_too_long_drops_detail(fresh, monkeypatch):
    monkeypatch.setattr("evalbot.report.markdown.COMMENT_BYTES", 100)
    fresh.push()
    assert "left out for length" in fresh.pulls[0]["body"]
