"""Confirmation through the command line, with targets that are really random."""

import pytest

from tests.support.fake_model import fake_model
from tests.support.judging import material, ruling
from tests.support.suites import app, qa


def dice(*broken):
    """Cases 0 to 7 pass half of the time."""
    return f"""
        import random
        def answer(text):
            number = int(text[1:])
            return "wrong" if number in {list(broken)} or (number < 8 and random.random() < 0.5) else text
    """


def most_of(attempt):
    """The gate errs in under 1% of runs, so two of three runs err in under 0.03%."""
    return sum(attempt() for _ in range(2)) == 2 or (attempt() and attempt())


def test_an_unchanged_pull_request_passes_and_one_broken_case_is_named(project):
    project.commit(qa(dice(), count=30))
    project.branch({"README": "words"})
    assert most_of(lambda: project.evalbot("compare").code == 0)
    project.commit({"app.py": dice(17)})

    def caught():
        outcome = project.evalbot("compare")
        assert len(outcome.suite["head"]["rows"]) == 30
        return outcome.code == 1 and "c17" in outcome.findings[0]["cases"] and "re-runs" in outcome.comment

    assert most_of(caught)


ONCE = """
    import pathlib
    def answer(text):
        seen = pathlib.Path("seen")
        if text == "q1" and not seen.exists():
            seen.touch()
            return "wrong"
        return text
"""


@pytest.mark.parametrize(("more", "code", "status"), [("", 0, "noise"), ("confirm: false", 1, "regressed")])
def test_a_slip_that_does_not_come_back_is_noise(project, more, code, status):
    project.commit(qa(more=more))
    project.branch({"app.py": ONCE})
    outcome = project.evalbot("compare")
    assert (outcome.code, outcome.cell("equals")["status"], outcome.cell("equals")["delta"]) == (code, status, -0.25)


def test_serial_sides_are_started_again_once_for_a_steady_drop(project, tmp_path):
    project.commit(qa(more=f"start: echo $EVALBOT_SIDE >> {tmp_path}/starts"))
    project.branch({"app.py": app(1)})
    outcome = project.evalbot("compare")
    assert (outcome.code, "worse in 4 of 4 re-runs" in outcome.comment) == (1, True)
    assert (tmp_path / "starts").read_text().split() == ["base", "head", "base", "head"]


def test_a_base_that_stops_working_does_not_turn_a_drop_into_noise(project):
    tiring = "calls = []\ndef answer(text):\n    calls.append(1)\n    assert len(calls) <= 4\n    return text\n"
    project.commit(qa(tiring, more="concurrency: 1"))
    project.branch({"app.py": app(1)})
    outcome = project.evalbot("compare")
    assert (outcome.code, "plain threshold" in outcome.comment) == (1, True)


def test_one_crash_of_the_base_does_not_end_the_reruns(project):
    blip = "calls = []\ndef answer(text):\n    calls.append(1)\n    assert len(calls) != 5\n    return text\n"
    project.commit(qa(blip, more="concurrency: 1"))
    project.branch({"app.py": ONCE})
    assert project.evalbot("compare").cell("equals")["status"] == "noise"


def test_reruns_ask_the_judge_anew_and_a_spent_budget_falls_back(project):
    project.commit(qa(scorers="[relevance]"))
    project.branch({"app.py": app(1)})
    with fake_model(lambda call: ruling(call, 1 if material(call)["output"] == "wrong" else 5)) as judge:
        assert [project.evalbot("compare", **judge.env).suite["spent"]["calls"] for _ in range(2)] == [13, 8]
        poor = project.evalbot("compare", "--set", "budget.calls=2", **judge.env)
    assert (poor.code, "plain threshold" in poor.comment and "budget" in poor.comment) == (1, True)


def test_ten_changes_inside_the_tolerance_do_not_all_pass(project):
    project.write(qa(more="gate: {tolerance: 0.06}", count=20)).evalbot("baseline")
    project.commit()
    codes = []
    for files in ({"app.py": app(0)}, {"app.py": app(0, 1)}, {"README": "no worse"}):
        project.commit(files)
        codes.append(project.evalbot("compare", "--base", "HEAD~1").code)
    assert codes == [0, 1, 0]


def test_noise_neither_fails_a_run_nor_renews_the_baseline(project):
    project.write(qa()).evalbot("baseline")
    project.write({"app.py": ONCE})
    assert project.evalbot("run").cell("equals")["status"] == "noise"
    project.write({"seen": None})
    assert "up to date" in project.evalbot("baseline").stdout
    for code in (app(1), app()):
        assert "Wrote" in project.write({"app.py": code}).evalbot("baseline").stdout
