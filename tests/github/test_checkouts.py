"""What actions/checkout can leave, with no credentials kept, and histories that have nothing in common."""

import pytest

from tests.github.default_branch import BRANCH, DefaultBranch
from tests.github.shouting import SUITE, app, suite
from tests.support import lfs
from tests.support.clones import ALLOW, missing_objects, under
from tests.support.events import checkout, merge_commit
from tests.support.project import Project

pytestmark = pytest.mark.in_process


def delta(step):
    assert step.result["suites"][0]["cells"], step.log
    return step.result["suites"][0]["cells"][0]["delta"]


def start_again(project, files):
    """Replace the history of `main` with one commit."""
    project.git("checkout", "-q", "--orphan", "again")
    sha = project.commit(files, "Start again")
    project.git("branch", "-M", "main")
    return sha


@pytest.mark.slow
@pytest.mark.parametrize("omitted", ["blob:none", "tree:0"])
def test_a_sparse_partial_clone_fetches_with_the_token_which_the_app_never_sees(workflow, project, github, omitted):
    nosy = "import os\nassert not any('AUTHORIZATION' in value for value in os.environ.values())\n"
    project.git("config", "uploadpack.allowFilter", "true")
    base = project.commit(suite(["elder"], "other"))
    project.branch({"app.py": nosy + app(["banana"])["app.py"]})
    merge_commit(project)
    clone = Project(workflow.new_folder())
    clone.git("remote", "add", "origin", project.root.as_uri())
    clone.git("fetch", "-q", "--depth=1", f"--filter={omitted}", "origin", "refs/pull/1/merge")
    clone.git("sparse-checkout", "set", "evals/shout")
    clone.git("checkout", "-q", "--detach", "FETCH_HEAD")
    clone.git("remote", "set-url", "origin", github.clone_url)
    step = workflow.run(clone.root)
    assert (step.code, delta(step), "outside this sparse checkout" in step.summary) == (1, -0.25, True)
    assert missing_objects(clone, base) == {project.git("rev-parse", "main:evals/other/cases.jsonl")}


@pytest.mark.slow
@pytest.mark.parametrize("credentials", ["the job's token", "its own"])
def test_the_bases_commit_of_a_private_submodule_is_fetched(workflow, project, github, tmp_path, credentials):
    library = Project(tmp_path / "library")
    library.commit(app())
    project.git(*ALLOW, "submodule", "add", "-q", library.root.as_uri(), "lib")
    project.commit({"app.py": "from lib.app import answer"})
    library.commit(app(["banana"]))
    project.git(*ALLOW, "submodule", "update", "-q", "--remote")
    project.branch()
    clone = workflow.checkout()
    clone.git(*ALLOW, "submodule", "update", "-q", "--init", "--depth=1")
    token = github.token if credentials == "the job's token" else github.issue_token("someone")
    url = github.serve(library, "owner/library", token)
    clone.at("lib").git("remote", "set-url", "origin", url)
    if token != github.token:
        clone.at("lib").git("config", f"http.{github.url}/.extraheader", f"AUTHORIZATION: basic {github.basic(token)}")
    assert delta(workflow.run(clone.root)) == -0.25


@pytest.mark.slow
def test_the_bases_lfs_content_is_fetched_with_the_token(workflow, project, github):
    lfs.use_lfs(project).commit(lfs.PROJECT | dict.fromkeys(suite()))
    project.branch(lfs.FEWER)
    clone = lfs.with_content(workflow.checkout(), project)
    assert delta(workflow.run(clone.root)) == -0.25


def test_a_renamed_folder_is_followed_to_the_suite_that_the_workflow_names(workflow, project):
    def service(name, wrong=()):
        return under(name, app(wrong) | suite(text=SUITE.replace("app.py", f"{name}/app.py")))

    project.commit(service("bot"))
    project.branch(dict.fromkeys(service("bot")) | service("chat", ["banana"]))
    step = workflow.run(INPUT_SUITES="chat/evals/shout")
    assert (step.code, delta(step)) == (1, -0.25)


def test_a_pull_request_without_a_common_ancestor_is_told_so(workflow, project, github):
    project.branch()
    start_again(project, {})
    step = workflow.run(checkout(project, workflow.new_folder(), "change", origin=github.clone_url).root)
    assert (step.code, "shares no history with `main`" in step.summary) == (3, True)


@pytest.fixture
def main(workflow):
    return DefaultBranch(workflow)


def test_a_push_that_replaces_the_history_is_measured_and_the_old_run_gives_way(main, project):
    project.git("branch", "old")
    before = project.git("rev-parse", "main")
    start_again(project, {})
    late = main.push("old")
    assert (late.code, "has moved on" in late.summary, main.pulls) == (0, True, [])
    assert (main.push(before=before).code, len(main.pulls)) == (0, 1)


def test_a_baseline_branch_from_the_old_history_is_not_overwritten(main, project):
    main.push()
    tip = project.git("rev-parse", BRANCH)
    start_again(project, app(["apple"]))
    step = main.push()
    assert (step.code, "Delete the branch" in step.summary, project.git("rev-parse", BRANCH)) == (0, True, tip)


def test_a_tracking_issue_from_the_old_history_is_closed(main, project, github):
    project.commit(app(["apple"]) | suite(text=SUITE + "gate: [{min: 1}]\n"))
    main.schedule()
    start_again(project, app())
    assert (main.schedule().code, github.issues[0]["state"]) == (0, "closed")
