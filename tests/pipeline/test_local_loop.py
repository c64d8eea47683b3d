import re
import shlex
import subprocess

import pytest

from tests.support.fake_model import fake_model
from tests.support.judging import material, ruling
from tests.support.project import EVALBOT, clean_environment
from tests.support.suites import CASES, app, cases, qa, suite

SORTED = [case | {"category": "ab"[n // 2], "tags": [f"t{n % 2}"]} for n, case in enumerate(cases())]
OTHER = {"evals/other/suite.yaml": suite(), "evals/other/cases.jsonl": [{"id": "x", "input": "q9", "expected": "q9"}]}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("flags", "ran", "code"),
    [
        (["--case", "c0", "--case", "c3"], ["c0", "c3"], 1),
        (["--case", "c[01]", "--case", "*2"], ["c0", "c1", "c2"], 0),
        (["--category", "a"], ["c0", "c1"], 0),
        (["--category", "b", "--tag", "t0"], ["c2"], 0),
    ],
)
def test_filters_pick_from_the_whole_suite(project, flags, ran, code):
    project.commit(qa(more="tiers: {pr: {cases: c1}}") | {CASES: SORTED} | OTHER)
    outcome = project.write({"app.py": app(3)}).evalbot("compare", *flags)
    other, own = outcome.result["suites"]
    assert (outcome.code, [row["case"] for row in own["head"]["rows"]], bool(other["skipped"])) == (code, ran, True)
    assert shlex.join(flags) in outcome.comment


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--case", "c11"], "Did you mean `c1`"),
        (["--case", "d*"], "no case has that"),
        (["--failed"], "needs a last result"),
        (["--case", "c0", "--tag", "t1"], "all of the filters"),
    ],
)
def test_a_filter_that_matches_nothing_is_an_error(project, flags, words):
    outcome = project.write(qa() | {CASES: SORTED}).evalbot("run", *flags)
    assert (outcome.code, words in outcome.stderr) == (2, True)


def test_show_gives_one_case_of_the_last_result_uncut(project):
    project.commit(qa(scorers="[contains]"))
    assert "no result yet" in project.evalbot("show", "c1").stderr
    project.write({"app.py": "def answer(text): return 'x' * 5000 + '\\x1b[2J' if text == 'q1' else text"})
    first = project.evalbot("compare")
    shown = project.evalbot("show", "c1").stdout
    assert "x" * 5000 + "\\x1b[2J" in shown and "lacks" in shown and "finding" in shown and "\nbase" in shown
    assert project.evalbot("show", "c1", "--from", first.out).stdout == shown
    assert "Did you mean" in project.evalbot("show", "c11").stderr


def test_the_shell_completes_commands_suites_and_cases(project):
    project.write(qa()).evalbot("run")
    for words, wanted in [("evalbot com", "compare"), ("evalbot run q", "qa"), ("evalbot show c3", "c3")]:
        asked = {"COMP_WORDS": words, "COMP_CWORD": str(words.count(" ")), "_EVALBOT_COMPLETE": "bash_complete"}
        assert project.evalbot("--help", **asked).stdout == f"plain,{wanted}\n"


def test_show_does_not_pass_an_older_result_off_as_that_of_a_run_that_gave_none(project):
    assert project.write(qa()).evalbot("run").code == project.evalbot("show", "c0").code == 0
    assert project.evalbot("run", "--case", "absent").code == 2
    assert "from an earlier run" in project.evalbot("show", "c0").stdout


def ran(outcome):
    return [row["case"] for suite in outcome.result["suites"] for row in suite["head"]["rows"]]


def test_an_id_with_the_signs_of_a_glob_stands_for_itself(project):
    odd = [case | {"id": name} for case, name in zip(cases(), ["t[1]", "t1", "t*", "t2"], strict=True)]
    project.write(qa() | {CASES: odd})
    assert ran(project.evalbot("run", "--case", "t[1]", "--case", "t*")) == ["t[1]", "t*"]


def test_run_lists_the_cases_that_did_not_pass_and_does_not_say_passed(project):
    outcome = project.write(qa(app(1), scorers="[contains]")).evalbot("run")
    assert (outcome.code, outcome.result["verdict"]) == (0, "pass")
    assert "met the rules, but 1 of 4 cases did not pass" in outcome.stdout and "passed" not in outcome.stdout
    assert re.search("- c1: contains 0.000. .*lacks", outcome.stdout) and "Did not pass: `c1`" in outcome.comment
    mended = project.write({"app.py": app()}).evalbot("run").stdout
    assert "passed" in mended and "not pass" not in mended


def test_failed_runs_what_is_left_in_every_suite_until_nothing_is(project):
    project.commit(qa(app(1, 2, 9)) | {CASES: SORTED} | OTHER)
    project.evalbot("run")
    some = project.evalbot("run", "--failed", "--category", "b")
    assert (ran(some), "Check the scorer" in some.stdout) == (["c2"], False)
    assert ran(project.evalbot("run", "other", "--failed")) == ["x"]
    project.write({"app.py": app(2)})
    assert ran(project.evalbot("compare", "--failed")) == ["x", "c1", "c2"]
    project.write({"app.py": app()})
    assert ran(project.evalbot("run", "--failed")) == ["c2"]
    done = project.evalbot("run", "--failed")
    assert (done.code, ran(done), "No case failed when it was last run" in done.stdout) == (0, [], True)


@pytest.mark.slow
def test_failed_remembers_the_judges_failures_until_the_judge_is_asked_again(project):
    project.write(qa(app(0), "tiers: {cheap: {judge: false}}", scorers="[equals, relevance]"))
    with fake_model(lambda call: ruling(call, 1 if material(call)["task"] == "q1" else 5)) as model:
        project.evalbot("run", **model.env)
    project.write({"app.py": app()}).evalbot("run", "--no-judge")
    project.evalbot("run", "--tier", "cheap")
    assert "relevance" in project.evalbot("show", "c1").stdout
    with fake_model(lambda call: ruling(call, 5)) as model:
        assert ran(project.evalbot("run", "--failed", "--no-cache", **model.env)) == ["c1"]
        assert ran(project.evalbot("run", "--failed", **model.env)) == []


@pytest.mark.slow
def test_a_narrowed_run_forgets_no_case_and_a_whole_one_forgets_those_that_are_gone(project):
    project.write(qa(app(0))).evalbot("run")
    project.write({"app.py": app()}).evalbot("run", "--case", "c1")
    old, new = (project.evalbot("show", case).stdout for case in ("c0", "c1"))
    assert ("earlier run" in old, "wrong" in old, "earlier run" in new) == (True, True, False)
    project.write({CASES: cases()[1:]}).evalbot("run", "qa")
    assert project.evalbot("show", "c0").code == 2


@pytest.mark.slow
@pytest.mark.parametrize("redirection", ["| true", "2>&1 | true", ">&-", "2>&-", "2>/dev/full"])
def test_the_exit_code_does_not_depend_on_a_reader(project, redirection):
    def code(arguments):
        line = f"set -o pipefail; {shlex.join(EVALBOT)} {arguments} {redirection}"
        return subprocess.run(["bash", "-c", line], cwd=root, env=clean_environment(), capture_output=True).returncode

    root = project.write(qa()).root
    assert [code(each) for each in ("run", "validate", "run absent", "absent")] == [0, 0, 2, 2]
