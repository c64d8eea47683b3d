"""A panel of judges and shaky premises, through the command line."""

import json

import pytest

from tests.support.fake_model import fake_model, fault
from tests.support.judging import material, ruling
from tests.support.suites import CASES, SUITE, cases, suite

pytestmark = pytest.mark.in_process

RUBRIC = "[{rubric: Is right}]"


def files(more, count=2, name="qa"):
    recorded = [case | {"output": case["input"]} for case in cases(count)]
    return {f"evals/{name}/suite.yaml": f"scorers: {RUBRIC}\n{more}\n", f"evals/{name}/cases.jsonl": recorded}


def panel(**views):
    """Each model's score, explanation and confidence for `q0`. On the rest they differ only a little."""

    def answer(call):
        usual = (4 + (call.model == "a"), f"Words of {call.model}", 0.9)
        score, why, confidence = views[call.model] if material(call)["output"] == "q0" else usual
        return {"criterion": {"score": score, "explanation": why, "confidence": confidence}}

    return answer


def audit(project, answer):
    out = project.root.parent / "audit"
    with fake_model(answer) as model:
        outcome = project.evalbot("audit", "--out", out, **model.env)
    stored = json.loads((out / "audit.json").read_text())["suites"]
    return outcome, [{check["name"]: check for check in each["checks"]} for each in stored], model.calls


def test_each_model_weighs_the_same_and_a_split_is_listed(project):
    project.write(files("judge: [{model: a, votes: 5}, b, c]", 1))
    with fake_model(panel(a=(1, "No", 1), b=(4, "Yes", 1), c=(5, "Sure", 1))) as model:
        outcome = project.evalbot("run", **model.env)
    assert "The panel is split on 1 score" in outcome.stdout and "`a` 1, `b` 4, `c` 5" in outcome.stdout, outcome.text
    assert (len(model.calls), outcome.cell("rubric")["head"]) == (7, 4)


@pytest.mark.parametrize("reply", [fault(400), {"criterion": {"score": 5, "explanation": "", "confidence": 1.5}}])
def test_one_failing_model_is_a_judge_error(project, reply):
    with fake_model(lambda call: reply if call.model == "b" else panel(a=(5, "Yes", 1))(call)) as model:
        outcome = project.write(files("judge: [a, b]", 1)).evalbot("run", **model.env)
    assert (outcome.code, "`b`" in outcome.text) == (3, True), outcome.text


@pytest.mark.parametrize(
    ("judge", "flags", "code", "words"),
    [
        ("[a, {model: a}]", [], 2, "`a` is on the panel twice"),
        ("[]", [], 2, "List from 1 to 9"),
        ("[a, {model: b, vote: 2}]", [], 2, "Did you mean `votes`"),
        ("[a, {provider: openai}]", [], 2, "has no default model"),
        ("[a, b]", ["--set", "judge.1.model=a"], 2, "twice"),
        ("[a, b]", ["--set", "judge.model=c"], 2, "judge.model"),
        ("a", ["--set", "judge.model=c"], 0, ""),
    ],
)
def test_a_panel_is_validated(project, judge, flags, code, words):
    outcome = project.write(files(f"judge: {judge}")).evalbot("validate", *flags)
    assert (outcome.code, words in outcome.stderr) == (code, True), outcome.text


def test_the_audit_explains_a_split_and_only_a_split(project):
    five, ten = "Refunds take 5 days", "Refunds take 10 days"
    answer = panel(a=(5, five, 0.9), b=(5, five, 0.8), c=(3, ten, 0.4))
    outcome, [checks], _ = audit(project.write(files("judge: [a, b, c]")), answer)
    [split] = checks["Panel"]["data"]["splits"]
    assert (checks["Panel"]["result"], split["case"], split["median"]) == ("PARTIAL", "c0", 5)
    assert split["disagreement"]["disagreement_score"] == 0.3264
    assert f"Minority view (c, score 3, confidence 0.4): {ten}" in outcome.stdout
    assert f"Consensus view (a, score 5, confidence 0.9): {five}" in outcome.stdout
    assert "Check the facts" in outcome.stdout and "read alike" not in outcome.stdout


@pytest.mark.parametrize(("score", "result"), [(1, "PARTIAL"), (4, "CONFIRMED")])
def test_a_split_on_a_fixture_is_shown_even_in_the_same_words(project, score, result):
    project.write({SUITE: suite("judge: [a, b]", scorers=RUBRIC), CASES: cases(1, good_output="q0"), "app.py": ""})
    outcome, [checks], _ = audit(project, panel(a=(5, "Fine", 0.8), b=(score, "Fine", 0.8)))
    assert (checks["Panel"]["result"], "read alike" in outcome.stdout) == (result, result == "PARTIAL")


def doubting(call):
    """Surer of a later case's premise: 0.7 for `q7`."""
    shown = material(call)
    if "premise_1" in shown:
        return {"premise_1": int(shown["output"][1:]) / 10}
    return ruling(call, 5, f"Good. Assuming {shown['output']} holds")


def test_three_questions_an_audit_and_the_rest_are_kept(project):
    project.write(files("judge: {model: a, votes: 2}", 8) | files("judge: b", 2, "rest"))
    outcome, suites, calls = audit(project, doubting)
    found = [checks["Premises"]["data"] for checks in suites]
    assert [[each["confidence"] for each in data["questions"]] for data in found] == [[0, 0.1], [0]]
    assert [data["unresolved"]["total"] for data in found] == [5, 1]
    assert found[1]["unresolved"]["gaps"][0].keys() >= {"premise", "confidence", "timestamp"}
    assert outcome.stdout.count("Is this true?") == 3 and "Assuming q1 holds" in outcome.stdout
    assert (suites[0]["Premises"]["result"], suites[0]["Panel"]["result"]) == ("PARTIAL", "NOT USED")
    graded = [call for call in calls if "premise_1" not in material(call)]
    assert len(calls) - len(graded) == 10 and not any("confidence" in call.system for call in graded)


def test_the_budget_leaves_premises_partial(project):
    negatives = [case | {"output": case["input"], "at_most": {"rubric": 2}} for case in cases(2)]  # have no mutants
    _, [checks], calls = audit(
        project.write(files("budget: {calls: 3}\nconcurrency: 1") | {CASES: negatives}), doubting
    )
    premises = checks["Premises"]
    assert (len(calls), premises["result"], len(premises["data"]["questions"])) == (3, "PARTIAL", 1)
    assert "`budget` ran out" in premises["gaps"][-1]["message"]


@pytest.mark.parametrize(
    ("reply", "result"), [({"premise_1": 0.7}, "CONFIRMED"), ({"premise_1": 70}, "FAILED"), ({"other": 1}, "FAILED")]
)
def test_a_confidence_that_does_not_fit_is_a_judge_error(project, reply, result):
    project.write(files("", 1))
    outcome, [checks], _ = audit(project, lambda call: reply if "premise_1" in material(call) else doubting(call))
    assert (checks["Premises"]["result"], outcome.code == 3) == (result, result == "FAILED")


def test_premises_that_cannot_be_stored_are_not_lost_silently(project):
    out = project.write(files("") | {"out/audit.json/taken": ""}).root / "out"
    with fake_model(doubting) as model:
        outcome = project.evalbot("audit", "--out", out, **model.env)
    assert outcome.code > 1 and "audit.json" in outcome.stderr and "Traceback" not in outcome.stderr
