import pytest

from evalbot.store.history import joined
from tests.support.suites import CASES, app, cases, qa

pytestmark = pytest.mark.in_process


def test_the_trend_names_the_commit_at_which_a_metric_moved(project):
    commits = []
    for files in (qa(), {"README": "x"}, {"app.py": app(0)}, {"app.py": app(crash=[0])}, {CASES: cases(5)[1:]}):
        commits.append(project.commit(files)[:7])
        project.evalbot("run")
    shown = project.evalbot("history").stdout
    assert "qa in this checkout: 4 runs" in shown and "equals  ██▁█  1.000" in shown
    assert f"{commits[1]}..{commits[2]}  1.000 → 0.750 (-0.250, worse)" in shown
    assert f"{commits[4]}  0.750 → 1.000 (+0.250, the cases changed)" in shown
    assert commits[0] not in shown
    assert project.git("status", "--porcelain") == ""


def test_a_line_cut_short_costs_no_other(project):
    project.write(qa()).evalbot("run")
    history = project.root / ".evalbot/history.jsonl"
    whole = history.read_text()
    history.write_text(whole + whole[:30])
    project.write({"evals/qa/history.jsonl": whole}).evalbot("run")
    outcome = project.evalbot("history")
    assert "history.jsonl:2" in outcome.stderr
    assert "in this checkout: 2 runs" in outcome.stdout and "on the default branch: 1 run" in outcome.stdout


def test_no_history_is_no_error(project):
    outcome = project.write(qa()).evalbot("history")
    assert outcome.code == 0 and "no history yet" in outcome.stdout


def test_joining_keeps_one_line_a_commit_and_whatever_is_not_ours():
    first, again, second = '{"commit": "a", "at": 1}\n', '{"commit": "a", "at": 2}\n', '{"commit": "b"}\n'
    assert joined(first + "note\n", first + again, second) == first + "note\n" + second


def test_the_trend_follows_ancestry_and_not_the_order_of_runs(project):
    old, _, new = project.commit(qa()), project.commit(), project.commit({"app.py": app(0)})
    project.git("checkout", "-q", old)
    aside = project.commit({"app.py": app(0, 1, 2)})
    for commit in (new, old, aside, new, old):
        project.git("checkout", "-q", commit)
        project.evalbot("run")
    project.git("checkout", "-q", "main")
    _, trend, move, rest = project.evalbot("history").stdout.strip().splitlines()
    assert (trend, move[14:]) == ("  equals  █▁▁  0.750", f"  {old[:7]}..{new[:7]}  1.000 → 0.750 (-0.250, worse)")
    assert "Not shown: 2 runs" in rest
