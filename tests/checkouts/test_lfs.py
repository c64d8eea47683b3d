import shutil
import sys
from pathlib import Path

import pytest

from tests.support.clones import clone, delta
from tests.support.lfs import ALL, ATTRIBUTES, FEWER, PROJECT, READER, use_lfs
from tests.support.suites import app, qa


@pytest.fixture
def project(project):
    return use_lfs(project)


def checkout(project, *, content):
    """As actions/checkout leaves it, with or without `lfs: true`."""
    cloned = use_lfs(clone(project, "--no-checkout"))
    cloned.git("-c", "filter.lfs.process=git-lfs filter-process --skip", "checkout", "-q", "change")
    if content:
        cloned.git("lfs", "pull")
    return cloned


def compare(project, **env):
    return project.evalbot("compare", "--base", "main", **env)


@pytest.mark.slow
@pytest.mark.parametrize("env", [{}, {"GIT_LFS_SKIP_SMUDGE": "1"}])
def test_the_base_gets_the_content_that_the_clone_never_had(project, env):
    project.commit(PROJECT)
    project.branch(FEWER)
    cloned = checkout(project, content=True)
    assert delta(compare(cloned, **env)) == -0.25
    assert cloned.git("status", "--porcelain") == ""


@pytest.mark.slow
@pytest.mark.parametrize(
    "change",
    [{"words.bin": None, "moved/new.bin": "q0 q1 q2"}, {".gitattributes": None} | FEWER],
    ids=["moved", "taken out of LFS"],
)
def test_so_it_does_for_a_file_that_is_not_in_the_heads_lfs(project, change):
    project.commit(PROJECT)
    project.branch(change)
    assert delta(compare(checkout(project, content=True))) == -0.25


def test_pointers_on_both_sides_need_no_content_and_an_edit_is_not_measured(project):
    project.commit(PROJECT | {"app.py": app(), "gone.bin": "x"})
    project.branch(FEWER | {"gone.bin": None})
    cloned = checkout(project, content=False)
    shutil.rmtree(project.root / ".git/lfs")
    outcome = compare(cloned)
    assert (outcome.code, "`words.bin`, which neither side ran with" in outcome.comment) == (3, True)
    assert len(outcome.suite["findings"][0]["breaches"]) == 2  # the deleted file too


def test_a_pointer_on_the_head_against_content_on_the_base_is_no_regression(project):
    project.commit(qa(READER) | ALL)
    project.branch(ATTRIBUTES | {"words.bin": "q3 q2 q1 q0"})
    outcome = compare(checkout(project, content=False))
    assert (outcome.code, "`words.bin`" in outcome.text, "git lfs pull" in outcome.text) == (3, True, True)


def test_a_change_cannot_keep_the_content_from_both_sides(project):
    project.commit(PROJECT)
    project.branch({".lfsconfig": "[lfs]\nfetchexclude = *.bin\n"})
    outcome = compare(checkout(project, content=True))
    assert (outcome.code, "edits `.lfsconfig`" in outcome.findings[0]["message"]) == (3, True)


def test_content_that_cannot_be_had_is_not_measured(project):
    project.commit(PROJECT)
    project.branch(FEWER)
    cloned = checkout(project, content=True)
    shutil.rmtree(project.root / ".git/lfs")
    outcome = compare(cloned)
    assert (outcome.code, "Git LFS did not give the base's `words.bin`" in outcome.findings[0]["message"]) == (3, True)


@pytest.mark.slow
@pytest.mark.parametrize("more", ["", "paths: ['*.bin']"])
def test_a_missing_git_lfs_is_named(project, tmp_path, more):
    project.commit(PROJECT | qa(READER, more))
    head = project.branch(FEWER)
    (project.root / "words.bin").touch()
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/git").symlink_to(shutil.which("git"))
    path = f"{tmp_path}/bin:{Path(sys.executable).parent}"
    outcome = compare(project, PATH=path)
    assert (outcome.code, "`git-lfs` is not on PATH" in outcome.comment) == (3, True)
    assert project.evalbot("run", PATH=path).suite["head"]["commit"] == head
