"""A matrix of shards and the job that merges, through the action's real entry point."""

import shutil

import pytest

from tests.github.shouting import SUITE, app, suite
from tests.github.test_forks import FORK, upload
from tests.support.events import checkout, merge_commit, merge_group_event

pytestmark = pytest.mark.in_process

SHARDS = ["1/2", "2/2"]


def downloaded(steps, clone):
    """The workspace of the job that merges, with the artifacts of these shards."""
    for number, step in enumerate(steps):
        shutil.copytree(step.workspace / "evalbot-results", clone.root / "evalbot-shards" / str(number))
    return clone.root


def test_only_the_merge_comments_and_sets_the_status(workflow, project, github):
    project.branch(app(wrong=["banana"]))
    shards = [workflow.run(INPUT_SHARD=shard) for shard in SHARDS]
    assert [(step.code, step.outputs) for step in shards] == [(0, {}), (0, {})]
    assert (github.comments, github.statuses) == ([], [])

    def merge(steps):
        return workflow.run(downloaded(steps, workflow.checkout()), INPUT_MERGE="evalbot-shards")

    assert merge(shards).code == 1
    [comment] = github.comments
    assert "0.750 (🔴 -0.250)" in comment["body"]
    assert [status["state"] for status in github.statuses] == ["pending", "failure"]

    assert merge(shards[:1]).code == 3
    [comment] = github.comments
    assert "2/2 is missing" in comment["body"]
    assert github.statuses[-1]["state"] == "error"


@pytest.mark.slow
def test_a_forks_missing_secret_and_drop_are_left_to_the_merge_and_can_be_accepted(workflow, project, github):
    project.commit(suite(name="paid", text=SUITE + "requires: [PAID_KEY]\n"))
    project.branch(app(wrong=["banana"]))
    github.open_pull(user="stranger", fork=FORK)
    event, run = workflow.event(fork=FORK), github.add_run()
    env = {"run": run, "PAID_KEY": "", "INPUT_GITHUB-TOKEN": github.read_only_token}

    def matrix():
        shards = [workflow.run(event=event, INPUT_SHARD=shard, **env) for shard in SHARDS]
        merge = workflow.run(downloaded(shards, workflow.checkout()), event, INPUT_MERGE="evalbot-shards", **env)
        assert [step.code for step in shards] == [0, 0]
        assert not any("::warning" in step.log for step in (*shards, merge))
        upload(github, run, merge.result)
        return merge

    red = matrix()
    assert (red.code, github.comments, github.statuses) == (3, [], [])
    assert {each["name"]: each["verdict"] for each in red.result["suites"]} == {"paid": "error", "shout": "fail"}
    for text in ("0.750 (🔴 -0.250)", "`PAID_KEY`", "Actions secrets", "token is read-only"):
        assert text in red.summary
    workflow.relay(run)
    assert github.statuses[-1]["state"] == "error"

    workflow.comment("/eval accept Read and found harmless")
    assert (run["status"], matrix().code) == ("queued", 0)
    workflow.relay(run)
    assert github.statuses[-1]["state"] == "success"


@pytest.mark.parametrize(
    ("wrong", "arrived", "code", "state", "text"),
    [
        ([], SHARDS, 0, "success", "1.000 (±0.000)"),
        (["banana"], SHARDS, 1, "failure", "0.750 (🔴 -0.250)"),
        ([], SHARDS[:1], 3, "error", "2/2 is missing"),
        ([], [], 3, "error", "no shard's file"),
    ],
)
def test_in_the_queue_only_the_merge_sets_the_status(workflow, project, github, wrong, arrived, code, state, text):
    base = project.git("rev-parse", "main")
    project.branch(app(wrong))
    group = merge_commit(project)

    def job(steps=(), **env):
        clone = checkout(project, workflow.new_folder(), group, origin=github.clone_url)
        event = merge_group_event(github.repository, group, base)
        return workflow.run(downloaded(steps, clone), event, GITHUB_EVENT_NAME="merge_group", **env)

    shards = [job(INPUT_SHARD=shard) for shard in arrived]
    assert ([step.code for step in shards], github.statuses) == ([0] * len(arrived), [])
    merge = job(shards, INPUT_MERGE="evalbot-shards")
    assert (merge.code, github.comments) == (code, [])
    assert [(each["sha"], each["state"]) for each in github.statuses] == [(group, "pending"), (group, state)]
    assert text in merge.summary
