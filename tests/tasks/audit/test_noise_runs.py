"""`evalbot audit --noise` through the command line."""

import json

import pytest

from tests.support.fake_model import fake_model
from tests.support.judging import material, ruling
from tests.support.suites import CASES, app, cases, qa

pytestmark = pytest.mark.in_process

EVERY_OTHER = """
    import os
    def answer(text):
        with open(os.environ["EVALBOT_RUN"] + "/" + text, "a") as asked:  # each run has new processes
            turn = asked.tell()
            asked.write("x")
        return "wrong" if text == "q1" and turn % 2 else text
"""


def audit(project, *flags, **env):
    out = project.root.parent / "noise"
    outcome = project.evalbot("audit", "--noise", "--out", out, *flags, **env)
    stored = json.loads((out / "audit.json").read_text())
    assert stored["format"] == 1
    return outcome, stored["suites"][0]["checks"][-1]["data"]


def test_a_flaky_case_is_named_with_no_commit_to_compare_with(project):
    outcome, noise = audit(project.write(qa(EVERY_OTHER, more="concurrency: 1")))
    assert (outcome.code, noise["steady"], noise["spreads"][0]["means"]) == (0, False, [1, 0.75, 1, 0.75, 1])
    assert "- c1, equals: 1 0 1 0 1" in outcome.stdout and "of all answers go wrong" in outcome.stdout
    assert noise["unchanged"]["plain"] > 0.1 > noise["unchanged"]["gate"]


def test_an_exact_system_stops_early_and_each_run_asks_the_judge_anew_within_the_budget(project):
    # With nothing expected there are no mutants, and noise has the whole budget.
    project.write(qa(scorers="[relevance]") | {CASES: cases(expected=None)})
    with fake_model(lambda call: ruling(call, 5 if material(call)["output"] else 1)) as judge:
        _, noise = audit(project, **judge.env)
        assert (noise["steady"], noise["runs"], noise["spent"]["calls"]) == (True, 3, 12)
        outcome, noise = audit(project, "--runs", 9, "--set", "budget.calls=18", **judge.env)
        assert (noise["runs"], "It stopped after 4 runs" in outcome.stdout) == (4, True)
        outcome, noise = audit(project, "--set", "budget.calls=5", **judge.env)
        assert (outcome.code, "at least 2 whole runs" in outcome.stdout) == (3, True)


def test_errors_are_reported_and_past_max_errors_nothing_is_measured(project):
    outcome, noise = audit(project.write(qa(app(crash=[2]))))
    assert (outcome.code, noise, "no luck with q2" in outcome.stdout) == (3, None, True)
    outcome, noise = audit(project, "--set", "max_errors=1")
    assert (outcome.code, "3 answers failed" in outcome.stdout) == (0, True)


def test_a_wrong_call_is_refused_and_leaves_no_earlier_figures(project):
    audit(project.write(qa()))
    out = project.root.parent / "noise"
    assert (project.evalbot("audit", "nowhere", "--out", out).code, list(out.iterdir())) == (2, [])
