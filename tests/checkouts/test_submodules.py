import shutil

import pytest

from tests.support.clones import ALLOW, LOCAL_SUBMODULES, clone, delta
from tests.support.project import Project
from tests.support.suites import app, cases, qa, suite

TOLERANT = """
    import glob, runpy
    FOUND = glob.glob("**/core.py", recursive=True)
    answer = runpy.run_path(FOUND[0])["answer"] if FOUND else lambda text: "no library"
"""
"""Without the library it scores 0 and does not crash, so a base that lacked it would make any head look better."""


def add(project, library, path="lib"):
    project.git(*ALLOW, "submodule", "add", "-q", f"../{library.root.name}", path)


def bump(project, path="lib"):
    project.git(*ALLOW, "submodule", "update", "-q", "--remote", path)
    project.commit()


def shallow_clone(project):
    return clone(project, "--recurse-submodules", "--shallow-submodules")


def compare(project):
    return project.evalbot("compare", "--base", "main", **LOCAL_SUBMODULES)


@pytest.fixture
def library(tmp_path):
    library = Project(tmp_path / "library")
    library.commit({"core.py": app()})
    return library


@pytest.fixture
def using(project, library):
    add(project, library)
    project.commit(qa(TOLERANT))
    project.branch()
    return project


def test_the_bases_commit_of_a_shallow_submodule_is_fetched(using, library):
    library.commit({"core.py": app(0)})
    bump(using)
    assert delta(compare(shallow_clone(using))) == -0.25


@pytest.mark.slow
def test_so_is_that_of_a_nested_one(project, library, tmp_path):
    middle = Project(tmp_path / "middle")
    add(middle, library)
    middle.commit()
    add(project, middle, "vendor/middle")
    project.commit(qa(TOLERANT))
    project.branch()
    library.commit({"core.py": app(0)})
    bump(middle)
    bump(project, "vendor/middle")
    assert delta(compare(shallow_clone(project))) == -0.25


@pytest.mark.slow
def test_a_moved_submodule_is_at_its_old_place_on_the_base(using, library):
    using.git("mv", "lib", "moved")
    library.commit({"core.py": app(0)})
    bump(using, "moved")
    assert delta(compare(shallow_clone(using))) == -0.25


@pytest.mark.slow
@pytest.mark.parametrize("cloned", [False, True])
def test_a_removed_submodule_is_on_the_base(using, cloned):
    using.git("rm", "-q", "lib")
    using.commit({"lib/core.py": app(0)})
    assert delta(compare(shallow_clone(using) if cloned else using)) == -0.25


@pytest.mark.slow
def test_a_submodule_that_is_pointed_at_another_repository(using, tmp_path):
    fork = Project(tmp_path / "fork")
    fork.commit({"core.py": app(0)})
    using.git("rm", "-q", "lib")
    shutil.rmtree(using.root / ".git/modules")
    add(using, fork)
    using.commit()
    assert delta(compare(shallow_clone(using))) == -0.25


def test_an_added_submodule_is_only_on_the_head(project, library):
    project.commit(qa(TOLERANT))
    project.branch()
    add(project, library)
    project.commit()
    assert delta(compare(shallow_clone(project))) == 1


def test_a_base_that_cannot_have_its_submodule_is_not_measured(using, library):
    library.commit({"core.py": app(0)})
    bump(using)
    checkout = shallow_clone(using)
    shutil.rmtree(library.root)
    outcome = compare(checkout)
    [finding] = outcome.findings
    assert (outcome.code, "submodule `lib` could not be fetched" in finding["message"]) == (3, True)
    assert finding["breaches"]  # it can be accepted, or a dead submodule could never be removed


@pytest.mark.slow
def test_one_that_is_not_initialised_is_on_neither_side_and_its_bump_is_not_measured(using, library):
    using.git("checkout", "-q", "main")
    using.commit({"app.py": app()})
    using.git("checkout", "-qB", "change")
    library.commit({"core.py": app(0)})
    bump(using)
    checkout = clone(using)
    shutil.rmtree(library.root)
    outcome = compare(checkout)
    assert (outcome.code, "`lib`, which neither side ran with" in outcome.comment) == (3, True)
    assert outcome.suite["findings"][0]["breaches"]
    checkout.write({"app.py": app(9)})
    codes = [
        checkout.evalbot("compare", "--base", "main", "--set", f"paths={paths}").code for paths in ("[app.py]", "[lib]")
    ]
    assert codes == [0, 3]


def test_a_change_cannot_hide_a_suite_by_keeping_its_submodule_from_the_checkout(project, library):
    library.commit({"suite.yaml": suite(), "cases.jsonl": cases()})
    add(project, library, "evals/shared")
    project.commit(qa())
    project.git("config", "-f", ".gitmodules", "submodule.evals/shared.update", "none")
    project.branch()
    outcome = compare(shallow_clone(project))
    assert (outcome.code, "deletes or renames it" in outcome.comment) == (1, True)


@pytest.mark.slow
@pytest.mark.parametrize("committed", [False, True])
def test_paths_and_the_dirty_flag_see_into_a_submodule_that_git_is_told_to_ignore(project, library, committed):
    add(project, library)
    project.git("config", "-f", ".gitmodules", "submodule.lib.ignore", "all")
    project.commit(qa(TOLERANT, "paths: ['**/*.py']"))
    project.branch()
    if committed:
        library.commit({"core.py": app(0)})
        project.git("update-index", "--cacheinfo", f"160000,{library.git('rev-parse', 'HEAD')},lib")
        bump(project)
    else:
        project.write({"lib/core.py": app(0)})
    outcome = compare(project)
    assert (delta(outcome), outcome.suite["head"]["dirty"]) == (-0.25, not committed)
