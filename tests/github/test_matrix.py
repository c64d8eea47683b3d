"""A matrix of shards and the job that merges, through the action's real entry point."""

import shutil

from tests.github.shouting import app


def test_only_the_merge_comments_and_sets_the_status(workflow, project, github):
    project.branch(app(wrong=["banana"]))
    shards = [workflow.run(INPUT_SHARD=f"{number}/2") for number in (1, 2)]
    assert [(step.code, step.outputs) for step in shards] == [(0, {}), (0, {})]
    assert (github.comments, github.statuses) == ([], [])

    def merge(steps):
        workspace = workflow.checkout().root
        for number, step in enumerate(steps):
            shutil.copytree(step.workspace / "evalbot-results", workspace / "evalbot-shards" / str(number))
        return workflow.run(workspace, INPUT_MERGE="evalbot-shards")

    assert merge(shards).code == 1
    [comment] = github.comments
    assert "0.750 (🔴 -0.250)" in comment["body"]
    assert [status["state"] for status in github.statuses] == ["pending", "failure"]

    assert merge(shards[:1]).code == 3
    [comment] = github.comments
    assert "2/2 is missing" in comment["body"]
    assert github.statuses[-1]["state"] == "error"
