"""A change that moves a project, or a suite."""

import pytest

from tests.support.clones import delta, under
from tests.support.suites import CASES, SUITE, app, cases, qa, suite

pytestmark = pytest.mark.in_process

REWRITTEN = {
    "app.py": "def answer(question):\n    return 'something else entirely'\n",
    SUITE: "scorers:\n- equals\ntarget:\n  python: app.py:answer\n",
    CASES: [{"input": "another thing", "expected": "something else entirely"}],
}


def moved(files, old, new, change=None):
    return under(old, dict.fromkeys(files)) | under(new, files | (change or {}))


@pytest.mark.parametrize(("old", "new"), [("services/bot", "services/chat"), (".", "bot"), ("apps/bot", ".")])
@pytest.mark.parametrize("committed", [True, False])
def test_a_moved_project_is_compared_with_its_old_folder(project, old, new, committed):
    files = qa(more="paths: [app.py]\nyardstick: [gold/**]") | {"gold/a": "right"}
    project.commit(under(old, files))
    (project.branch if committed else project.write)(moved(files, old, new, {"app.py": app(0)}))
    before = sorted(project.root.glob(".git/**/*"))
    outcome = project.at(new).evalbot("compare")
    assert (delta(outcome), [finding["kind"] for finding in outcome.findings]) == (-0.25, ["regression"])
    assert (outcome.suite["yardstick"], "moves the suite" in outcome.comment) == ([], True)
    assert sorted(project.root.glob(".git/**/*")) == before


@pytest.mark.parametrize("loss", ["gold/a", "evals/other"])
def test_a_move_does_not_hide_what_the_change_deletes(project, loss):
    other = {"evals/other/suite.yaml": suite(), "evals/other/cases.jsonl": cases(9)}
    files = qa(more="yardstick: [gold/**]") | {"gold/a": "1", "gold/b": "2"} | other
    project.commit(under("bot", files))
    project.branch()
    project.git("mv", "bot", "chat")
    project.git("rm", "-rqf", f"chat/{loss}")
    outcome = project.at("chat").evalbot("compare")
    assert (outcome.code, [f["kind"] for s in outcome.result["suites"] for f in s["findings"]]) == (1, ["yardstick"])


def test_two_like_projects_that_both_move_are_told_apart_by_their_other_files(project):
    one, two = qa() | {"a.txt": "one", "b.txt": "uno"}, qa(app(1, 2)) | {"c.txt": "two", "d.txt": "dos"}
    project.commit(under("one", one) | under("two", two))
    project.branch(moved(one, "one", "z") | moved(two, "two", "a"))
    assert [delta(project.at(folder).evalbot("compare")) for folder in "az"] == [0, 0]


def test_the_suites_that_stay_behind_are_not_deleted(project):
    project.commit(qa() | {"evals/other/suite.yaml": suite(), "evals/other/cases.jsonl": cases(9)})
    project.branch({SUITE: None, CASES: None} | under("bot", qa(app(0))))
    outcome = project.at("bot").evalbot("compare")
    assert (delta(outcome), len(outcome.result["suites"])) == (-0.25, 1)


def test_a_project_that_joins_the_suites_at_the_top(project):
    project.commit(
        under("bot", qa()) | {"evals/z/suite.yaml": suite(target="{command: cat}"), "evals/z/cases.jsonl": cases(9)}
    )
    project.branch(moved(qa(), "bot", ".", {"app.py": app(0)}))
    assert delta(project.evalbot("compare")) == -0.25


@pytest.mark.parametrize("new", ["chat", "."])
def test_a_suite_that_is_run_from_the_top_as_the_action_does(project, new):
    old = qa(target="{python: bot/app.py:answer}")
    project.commit(under("bot", old))
    project.branch(moved(old, "bot", new, qa(app(0), target=f"{{python: {new}/app.py:answer}}")))
    assert delta(project.evalbot("compare", f"{new}/evals/qa")) == -0.25


def test_a_move_that_git_cannot_follow_does_not_pass_as_a_first_run(project):
    project.commit(under("bot", qa()))
    project.branch(moved(qa(), "bot", "chat", REWRITTEN))
    outcome = project.at("chat").evalbot("compare")
    [finding] = outcome.findings
    assert (outcome.code, "removes `bot/evals/qa`" in finding["message"], bool(finding["breaches"])) == (3, True, True)


@pytest.mark.parametrize("moves", [False, True])
def test_a_new_suite_beside_the_old_ones_is_a_first_run(project, moves):
    project.commit(under("bot", qa()))
    new = under("evals/new", {"suite.yaml": suite(), "cases.jsonl": cases(9)})
    project.branch(moved(qa(), "bot", "chat", new) if moves else under("chat", qa() | new))
    outcome = project.at("chat").evalbot("compare", "new")
    assert (outcome.code, "first run" in outcome.comment) == (0, True)
