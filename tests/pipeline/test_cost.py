"""Cost, the budget and dry runs, through the command line."""

import pytest

from tests.support.fake_model import fake_model
from tests.support.judging import ruling
from tests.support.suites import app, qa

pytestmark = pytest.mark.in_process


def spender(usd):
    return f"""
        def answer(text):
            open("calls", "a").write(".")
            return {{"answer": text, "usage": {{"usd": {usd}}}}}
    """


ANSWER = "[{type: equals, field: answer}]"


@pytest.fixture
def judge():
    with fake_model(lambda call: ruling(call, 5)) as model:
        yield model


@pytest.mark.slow
@pytest.mark.parametrize(("usd", "code"), [(0.011, 0), (0.03, 1)])
def test_a_rule_that_names_cost_gates_what_the_target_reports(project, usd, code):
    project.commit(qa(spender(0.01), more="gate: {metric: cost, tolerance: 0.005}", scorers=ANSWER))
    project.branch({"app.py": spender(usd)})
    outcome = project.evalbot("compare")
    assert (outcome.code, outcome.cell("cost")["head"]) == (code, pytest.approx(usd))


def test_a_budget_stops_the_users_code_before_the_call_that_would_pass_it(project):
    outcome = project.write(qa(spender(1), more="budget: {usd: 5.5}", count=20, scorers=ANSWER)).evalbot("run")
    assert (outcome.code, (project.root / "calls").read_text()) == (3, "." * 5)
    assert "budget" in outcome.findings[0]["message"]


def test_a_spent_budget_is_an_error_and_the_next_run_goes_on_from_the_cache(project, judge):
    project.write(qa(more="budget: {calls: 3}", scorers="[relevance]"))
    assert (project.evalbot("run", **judge.env).code, len(judge.calls)) == (3, 3)
    assert (project.evalbot("run", **judge.env).code, len(judge.calls)) == (0, 4)


def test_an_unknown_price_is_not_zero_until_the_suite_gives_one(project, judge):
    project.write(qa(more="judge: {model: homemade}", scorers="[relevance]"))
    outcome = project.evalbot("run", **judge.env)
    assert (outcome.suite["spent"]["usd"], "cost unknown" in outcome.comment) == (None, True)
    priced = project.evalbot("run", "--no-cache", "--set", "prices.homemade={input: 1000, output: 0}", **judge.env)
    assert "$0.40" in priced.stdout


def test_a_dry_run_counts_calls_with_no_key_and_runs_nothing(project):
    project.commit(qa(spender(1), more="judge: {votes: 3}\nsetup: exit 1\nbudget: {calls: 9}", scorers="[relevance]"))
    project.branch({"app.py": app()})
    outcome = project.evalbot("compare", "--dry-run")
    assert (outcome.code, "8 answers, and make 24 model calls (about" in outcome.stdout) == (0, True), outcome.text
    assert "over the suite's `budget`" in outcome.stdout and project.git("status", "--porcelain") == ""


def test_a_dry_run_knows_what_the_cache_holds(project, judge):
    judge.answer = lambda call: ruling(call, 5) if call.schema else "An answer"
    project.write(qa(target="{prompt: ask.j2}", scorers="[relevance]") | {"ask.j2": "Say {{ input }}"})
    assert "make 8 model calls" in project.evalbot("run", "--dry-run", **judge.env).stdout
    assert judge.calls == []
    assert (project.evalbot("run", **judge.env).code, len(judge.calls)) == (0, 8)
    assert "make 0 model calls" in project.evalbot("run", "--dry-run", **judge.env).stdout
