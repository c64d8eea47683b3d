"""Sparse checkouts and partial clones."""

import pytest

from tests.support.clones import clone, delta, missing_objects, packs, under
from tests.support.suites import SUITE, app, cases, qa, suite

pytestmark = pytest.mark.in_process

OTHER = {"evals/other/suite.yaml": suite(), "evals/other/cases.jsonl": cases(3)}
MODES = {
    "cone": ["--cone", "evals/qa"],
    "sparse index": ["--cone", "--sparse-index", "evals/qa"],
    "patterns": ["--no-cone", "/app.py", "/evals/qa/"],
}


@pytest.mark.parametrize("mode", MODES)
def test_a_suite_outside_is_skipped_and_a_file_outside_is_not_edited(project, mode):
    project.commit(qa(more="yardstick: [gold/**]") | OTHER | {"gold/a": "1"})
    project.branch({"app.py": app(0), "gold/a": "2"})
    project.git("sparse-checkout", "set", *MODES[mode])
    outcome = project.evalbot("compare")
    own, other = outcome.result["suites"]
    assert (outcome.code, delta(outcome), [finding["kind"] for finding in own["findings"]]) == (
        1,
        -0.25,
        ["regression"],
    )
    assert (other["name"], other["verdict"], other["skipped"]) == (
        "other",
        "pass",
        "It is outside this sparse checkout.",
    )


def test_both_sides_see_the_same_folders(project):
    code = "import os\ndef answer(text): return text if os.path.exists('far/away') else 'wrong'"
    project.commit(qa(code) | {"far/away": ""})
    project.branch({"app.py": code.replace("'wrong'", "text if text == 'q0' else 'wrong'")})
    project.git("sparse-checkout", "set", "evals")
    assert delta(project.evalbot("compare")) == 0.25


@pytest.mark.parametrize("change", [["rm", "-r", "evals/other"], ["mv", "evals/qa", "evals/hidden"]])
def test_a_suite_that_the_change_removes_is_missed_wherever_it_was(project, change):
    project.commit(qa() | OTHER)
    project.branch()
    project.git(*change)
    project.commit()
    project.git("sparse-checkout", "set", "evals/qa")
    outcome = project.evalbot("compare")
    assert (outcome.code, "deletes or renames it" in outcome.comment) == (1, True)


def test_a_named_suite_that_is_outside_is_a_bad_call(project):
    project.commit(qa() | OTHER)
    project.git("sparse-checkout", "set", "evals/qa")
    assert project.evalbot("compare", "other").code == 2


def test_a_project_that_moved_into_the_cone_is_compared(project):
    project.commit(under("bot", qa()))
    project.branch()
    project.git("mv", "bot", "chat")
    project.commit({"chat/app.py": app(0)})
    project.git("sparse-checkout", "set", "chat")
    assert delta(project.at("chat").evalbot("compare")) == -0.25


@pytest.mark.slow
@pytest.mark.parametrize(("omitted", "most"), [("blob:none", 1), ("tree:0", 2)])
@pytest.mark.parametrize("index", ["--sparse-index", "--no-sparse-index"])
def test_a_partial_clone_fetches_in_one_batch_and_only_what_is_checked_out(project, omitted, most, index):
    def files(version):
        return {f"{folder}/{n}/file": f"{folder} {n} {version}" for folder in ("near", "far") for n in range(8)}

    project.commit(qa() | files(1) | {"far/same": "the same"})
    project.branch({"app.py": app(0)} | files(2))
    partial = clone(project, f"--filter={omitted}", "--sparse")
    partial.git("sparse-checkout", "set", index, "evals", "near")
    before = packs(partial)
    assert delta(partial.evalbot("compare", "--base", "main")) == -0.25
    assert packs(partial) - before <= most
    far = project.git("ls-tree", "-r", "--object-only", "main", "far").split()
    assert missing_objects(partial, "origin/main") == set(far)


def test_a_partial_clone_without_its_remote_says_so(project):
    project.commit(qa())
    project.branch({SUITE: suite("title: New")})
    partial = clone(project, "--filter=blob:none")
    partial.git("remote", "set-url", "origin", str(project.root / "gone"))
    outcome = partial.evalbot("compare", "--base", "main")
    assert (outcome.code, "must be able to reach its remote" in outcome.text) == (3, True)
