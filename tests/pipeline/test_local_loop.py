import shlex
import subprocess

import pytest

from tests.support.project import EVALBOT, clean_environment
from tests.support.suites import CASES, app, cases, qa, suite

SORTED = [case | {"category": "ab"[n // 2], "tags": [f"t{n % 2}"]} for n, case in enumerate(cases())]
OTHER = {"evals/other/suite.yaml": suite(), "evals/other/cases.jsonl": [{"id": "x", "input": "q9", "expected": "q9"}]}


@pytest.mark.parametrize(
    ("flags", "ran", "code"),
    [
        (["--case", "c0", "--case", "c3"], ["c0", "c3"], 1),
        (["--category", "a"], ["c0", "c1"], 0),
        (["--category", "b", "--tag", "t0"], ["c2"], 0),
    ],
)
def test_filters_pick_from_the_whole_suite(project, flags, ran, code):
    project.commit(qa(more="tiers: {pr: {cases: c1}}") | {CASES: SORTED} | OTHER)
    outcome = project.write({"app.py": app(3)}).evalbot("compare", *flags)
    other, own = outcome.result["suites"]
    assert (outcome.code, [row["case"] for row in own["head"]["rows"]], bool(other["skipped"])) == (code, ran, True)
    assert " ".join(flags) in outcome.comment


@pytest.mark.parametrize(
    ("flags", "words"),
    [(["--case", "c11"], "Did you mean `c1`"), (["--case", "c0", "--tag", "t1"], "all of the filters")],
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
    assert "the last run gave none" in project.evalbot("show", "c0").text


@pytest.mark.parametrize("redirection", ["| true", "2>&1 | true", ">&-", "2>&-", "2>/dev/full"])
def test_the_exit_code_does_not_depend_on_a_reader(project, redirection):
    def code(arguments):
        line = f"set -o pipefail; {shlex.join(EVALBOT)} {arguments} {redirection}"
        return subprocess.run(["bash", "-c", line], cwd=root, env=clean_environment(), capture_output=True).returncode

    root = project.write(qa()).root
    assert [code(each) for each in ("run", "validate", "run absent", "absent")] == [0, 0, 2, 2]
