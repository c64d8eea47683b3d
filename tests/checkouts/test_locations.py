"""Where the repository is, and how git is told."""

import os
import shlex
import subprocess

import pytest

from tests.support.clones import clone, delta, under
from tests.support.project import EVALBOT, Project, clean_environment
from tests.support.suites import SUITE, app, cases, qa, suite

GUARDED = "paths: [app.py]\nyardstick: [evals/**]"
ODD = os.fsdecode(b"pr\xf8ject")


def git_files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def service(project):
    """A change that breaks one case of a project in a sub-folder."""
    project.commit(under("bot", qa(more=GUARDED)))
    project.branch({"bot/app.py": app(0)})
    return project


@pytest.mark.slow
@pytest.mark.parametrize(
    "env",
    [
        {"GIT_DIR": ".git", "GIT_INDEX_FILE": ".git/index"},
        {"GIT_DIR": "../.git", "GIT_WORK_TREE": ".."},
        {"GIT_DIR": "{top}/.git"},
        {"GIT_DIR": "{top}/.git", "GIT_WORK_TREE": ".", "GIT_INDEX_FILE": "{top}/.git/index"},
        {"GIT_LITERAL_PATHSPECS": "1"},
    ],
)
def test_a_hooks_variables_do_not_mislead_and_the_repository_is_only_read(service, env):
    before = git_files(service.root / ".git")
    outcome = service.at("bot").evalbot("compare", **{k: v.format(top=service.root) for k, v in env.items()})
    assert (delta(outcome), [finding["kind"] for finding in outcome.findings]) == (-0.25, ["regression"])
    assert git_files(service.root / ".git") == before


@pytest.mark.slow
@pytest.mark.parametrize(("folder", "tree"), [("bot", ".."), ("", "."), ("", None)])
def test_a_repository_that_only_the_environment_names(project, folder, tree):
    project.commit(under(folder or ".", qa(more=GUARDED)))
    project.branch(under(folder or ".", {"app.py": app(0)}))
    elsewhere = (project.root / ".git").rename(project.root.with_name("elsewhere.git"))
    here, before = project.at(folder), git_files(elsewhere)
    env = {"GIT_DIR": os.path.relpath(elsewhere, here.root)} | ({"GIT_WORK_TREE": tree} if tree else {})
    assert delta(here.evalbot("compare", **env)) == -0.25
    assert project.evalbot("demo", **env).code == project.evalbot("demo").code
    assert git_files(elsewhere) == before


@pytest.mark.slow
def test_a_real_hook_in_a_linked_worktree_stops_a_bad_commit(project):
    project.commit(under("bot", qa(more=GUARDED)))
    project.git("worktree", "add", "-q", "-b", "change", "../linked")
    hook = project.root / ".git/hooks/pre-commit"
    project.write({str(hook): f"#!/bin/sh\ncd bot && exec {shlex.join(EVALBOT)} compare\n"})
    hook.chmod(0o755)
    linked = project.at("../linked")
    linked.write({"bot/app.py": app(0)})
    done = subprocess.run(
        ["git", "commit", "-am", "Bad"], cwd=linked.root, env=clean_environment(), capture_output=True
    )
    assert (done.returncode, b"c0" in done.stderr) == (1, True), done.stderr
    linked.commit({"bot/app.py": app() + "\n"})
    assert linked.git("status", "--porcelain") == ""


@pytest.mark.slow
def test_a_repository_that_is_reached_through_a_link(service, tmp_path):
    (tmp_path / "link").symlink_to(service.root)
    assert delta(service.at(tmp_path / "link/bot").evalbot("compare", PWD=f"{tmp_path}/link/bot")) == -0.25
    assert delta(service.at(tmp_path).evalbot("compare", "link/bot/evals/qa")) == -0.25


def test_a_repository_with_sha_256(tmp_path):
    subprocess.run(["git", "init", "-q", "-b", "main", "--object-format=sha256", tmp_path / "new"], check=True)
    project = Project(tmp_path / "new")
    project.commit(qa())
    project.branch({"app.py": app(0)})
    assert delta(project.evalbot("compare")) == -0.25


@pytest.mark.slow
@pytest.mark.parametrize(
    ("change", "code"),
    [
        ({"app.py": app(0)}, 1),
        ({"app.py": "1 / 0"}, 3),
        ({"app.py": "def answer(text): return __file__"}, 1),
        ({SUITE: None}, 1),
        ({SUITE: suite("cases: /nowhere.jsonl")}, 2),
        ({f"gold/{ODD}": "edited"}, 1),
        ({SUITE: suite("cases: [cases.jsonl, more]"), f"evals/qa/more/{ODD}.yaml": b"{input: q9, expected: \xe6}"}, 0),
        (under(f"evals/{ODD}", {"suite.yaml": suite(), "cases.jsonl": cases()}), 0),
    ],
)
def test_a_path_outside_the_locale_reaches_every_report(tmp_path, change, code):
    project = Project(tmp_path / ODD)
    project.commit(qa(more="yardstick: [gold/**]") | {f"gold/{ODD}": "1"})
    project.branch(change)
    (scratch := tmp_path / f"tmp-{ODD}").mkdir()
    outcome = project.evalbot("compare", LC_ALL="C.UTF-8", TMPDIR=str(scratch))
    assert outcome.code == code, outcome.text
    assert len([path.read_text(encoding="utf-8") for path in outcome.out.iterdir()]) == 5


def test_unrelated_histories_are_told_from_a_shallow_clone(project):
    project.commit(qa())
    project.branch()
    project.commit()
    shallow = clone(project, "--depth=1", "--no-single-branch")
    assert "git fetch --unshallow" in shallow.evalbot("compare", "--base", "main").text
    project.git("checkout", "-q", "--orphan", "apart")
    assert project.evalbot("compare").code == 2
    project.commit(message="Start again")
    outcome = project.evalbot("compare")
    assert (outcome.code, "histories are unrelated" in outcome.text) == (3, True)
