"""Which base each kind of checkout is compared with, and who owns the workspace afterwards."""

import base64
import os

import pytest

from tests.github.shouting import app
from tests.support.events import checkout


def commits(step):
    [suite] = step.result["suites"]
    return suite["base"]["commit"], suite["head"]["commit"]


def move_main(project):
    project.git("checkout", "-q", "main")
    return project.commit({"other.txt": "Merged since."})


def test_the_base_is_the_merge_commits_first_parent_and_not_the_stale_payloads(workflow, project):
    stale = project.git("rev-parse", "main")
    head = project.branch(app(wrong=["banana"]))
    tip = move_main(project)
    assert commits(workflow.run(event=workflow.event(base_sha=stale))) == (tip, head)


def test_a_checkout_of_the_head_is_compared_with_the_merge_base(workflow, project, github):
    stale = project.git("rev-parse", "main")
    fork_point = project.commit()
    head = project.branch(app(wrong=["banana"]))
    project.git("branch", "release/1", move_main(project))
    clone = checkout(project, workflow.new_folder(), "change", origin=github.clone_url)
    step = workflow.run(clone.root, workflow.event(base_ref="release/1", base_sha=stale))
    assert (step.code, commits(step)) == (1, (fork_point, head))


@pytest.mark.slow
def test_a_head_that_is_merged_already_is_not_compared_with_itself(workflow, project, github):
    base = project.git("rev-parse", "main")
    head = project.branch(app(wrong=["banana"]))
    event = workflow.event()
    project.git("branch", "-f", "main", head)
    step = workflow.run(checkout(project, workflow.new_folder(), head, origin=github.clone_url).root, event)
    assert (step.code, commits(step)) == (1, (base, head))


def test_a_checkout_of_another_commit_is_refused(workflow, project, github):
    project.branch(app(wrong=["banana"]))
    step = workflow.run(checkout(project, workflow.new_folder(), "main").root)
    assert (step.code, github.statuses[-1]["state"]) == (2, "error")
    assert "nor its merge commit" in github.comments[0]["body"]


def test_a_missing_checkout_names_the_step_to_add(workflow, project, github):
    project.branch()
    step = workflow.run(workflow.new_folder())
    assert (step.code, github.statuses[-1]["state"]) == (2, "error")
    assert "actions/checkout" in github.comments[0]["body"]


def test_credentials_that_checkout_kept_are_not_sent_twice(workflow, project, github):
    project.branch()
    clone = workflow.checkout()
    kept = base64.b64encode(f"x-access-token:{github.read_only_token}".encode()).decode()
    clone.git("config", f"http.{github.url}/.extraheader", f"AUTHORIZATION: basic {kept}")
    assert workflow.run(clone.root).code == 0


def test_a_base_that_cannot_be_fetched_is_not_measured(workflow, project):
    project.branch()
    step = workflow.run(**{"INPUT_GITHUB-TOKEN": "a-token-that-expired"})
    assert (step.code, step.outputs["verdict"]) == (3, "error")
    assert "could not be fetched" in step.summary
    assert "Bad credentials" in step.log


def test_a_base_that_is_there_is_not_fetched(workflow, project):
    project.branch()
    workflow.checkout()
    clone = checkout(project, workflow.new_folder(), "refs/pull/1/merge", depth=2)
    clone.git("remote", "remove", "origin")
    assert workflow.run(clone.root).code == 0


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a folder to another user")
def test_root_works_in_another_users_workspace_and_hands_its_files_back(workflow, project, tmp_path):
    outside, config = tmp_path / "outside", tmp_path / "gitconfig"
    outside.touch()
    config.touch()
    (project.root / "link").symlink_to(outside)
    project.branch(app(wrong=["banana"]))
    workspace = workflow.checkout().root
    for path in (workspace, *workspace.rglob("*")):
        os.lchown(path, 1001, 1002)
    step = workflow.run(workspace, GIT_CONFIG_GLOBAL=str(config))

    assert (step.code, step.result["verdict"]) == (1, "fail")
    assert {(path.lstat().st_uid, path.lstat().st_gid) for path in workspace.rglob("*")} == {(1001, 1002)}
    assert outside.stat().st_uid == 0
    assert config.read_text() == ""
