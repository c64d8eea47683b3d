"""The mutation rules, and the check through the command line."""

import json
from random import Random

import pytest
import yaml

from evalbot.records import Case
from evalbot.scorers.mutation import code, ranking, text
from evalbot.scorers.mutation.making import MOST_A_CASE, Golden, mutants_of, parts_of
from evalbot.scorers.relevance import Ids
from evalbot.scorers.text import Equals
from tests.support.fake_model import fake_model
from tests.support.judging import material, ruling
from tests.support.suites import CASES, SUITE, qa, suite

pytestmark = pytest.mark.in_process

ANSWERS = {
    "How long does a refund take?": "We send the refund within 5 days.",
    "Who pays for a return?": "Postage is paid by the shop. Print a label from your account.",
    "Can I change the address?": "No, the parcel cannot be redirected once it has left.",
    "When do you open?": "Doors open at 9 during the week.",
}


def sentences(key="expected"):
    return [{"id": f"c{n}", "input": asked, key: answer} for n, (asked, answer) in enumerate(ANSWERS.items())]


def audit(project, *flags, **env):
    outcome = project.evalbot("audit", "--out", "audit", *flags, **env)
    [stored] = json.loads((project.root / "audit/audit.json").read_text())["suites"]
    return outcome, next(check for check in stored["checks"] if check["name"] == "Mutants")


def mended(scorers, cases, check):
    mends = check["data"]["mends"]
    for mend in mends:
        cases = [c | {mend["scorer"]["against"]: mend["cases"][c["id"]]} if mend["cases"] else c for c in cases]
    return {SUITE: suite(scorers=json.dumps(scorers + [mend["scorer"] for mend in mends])), CASES: cases}


@pytest.mark.parametrize(
    ("golden", "rule", "mutant"),
    [
        ("It takes 9 days [1].", "changed number", "It takes 20 days [1]."),
        ("It costs $1,200.50.", "changed number", "It costs $2,402.00."),
        ("1. Open v2 at https://example.com/?p=3", "changed number", None),
        ("Yes. It is free.", "negation", "No. It is free."),
        ("It isn't free.", "negation", "It is free."),
        ("You can leave.", "negation", "You cannot leave."),
        ("Paris", "negation", None),
        ("Hello. Returns are free.", "dropped sentence", "Hello."),
    ],
)
def test_text_rules(golden, rule, mutant):
    assert {change.rule: change.value for change in text.changes(golden, Random(0))}.get(rule) == mutant


def test_code_is_changed_and_its_comments_strings_and_prose_are_not():
    source = 'Try 1 + 1:\n```py\n# a + 1\nif a < 2:\n    print("b - 3", a * b)\n```'
    lines = [set(change.value.splitlines()) - set(source.splitlines()) for change in code.changes(source)]
    assert lines == [{"if a >= 2:"}, {'    print("b - 3", a + b)'}, {"if a < 3:"}, {"    "}]


@pytest.mark.parametrize(("grades", "worse"), [({"a": 1, "b": 1}, False), ({"a": 2, "b": 1}, True)])
def test_only_a_worse_order_is_a_miss(grades, worse):
    assert ("reversed ranking" in [each.rule for each in ranking.changes(["a", "b"], Ids(grades), Random(0))]) == worse


def test_mutants_are_few_distinct_repeatable_and_within_the_scored_field():
    random, words = Random(1), ["is", "not", "Yes.", "12", "3.5", "The", "end.", "", "\n", "été"]
    for number in range(200):
        said = " ".join(random.choices(words, k=random.randrange(8)))
        output = {"answer": random.choice([said, {"say": said, "n": [number, True], "usage": 7}]), "other": 1}
        case = Case(f"c{number}", input=said)
        golden = Golden(case, "good_output", output, parts_of(case, [Equals(type="equals", field="answer")]))
        made, again = ([json.dumps(mutant.output) for mutant in mutants_of(golden)] for _ in range(2))
        assert made == again and len({*made, json.dumps(output)}) == len(made) + 1 <= MOST_A_CASE + 1
        assert all(each.endswith('"other": 1}') and '"usage": 15' not in each for each in made)


@pytest.mark.parametrize("key", ["good_output", "expected"])
def test_a_suite_that_only_wants_the_is_rejected_until_it_is_mended(project, key):
    scorers = [{"contains": "the"}]
    outcome, check = audit(project.write(qa(scorers=json.dumps(scorers)) | {CASES: sentences(key)}))
    assert (outcome.code, check["result"]) == (1, "FAILED") and f"`{key}` in 4 cases" in check["evidence"]
    assert "REJECTED" in outcome.stdout and "We send the refund within 11 days." in outcome.stdout
    [shown] = [gap["detail"] for gap in check["gaps"] if gap["message"].startswith("Changed number")]
    assert yaml.safe_load(shown.partition("\n\n")[2])["scorers"][0] in [
        mend["scorer"] for mend in check["data"]["mends"]
    ]
    outcome, check = audit(project.write(mended(scorers, sentences(key), check)))
    assert (outcome.code, "APPROVED" in outcome.stdout) == (0, True), outcome.text
    assert {each["rule"] for each in check["data"]["survivors"]} <= {"negation"}


@pytest.mark.parametrize(("scorers", "expected"), [("[{regex: '.*'}]", None), ("[contains]", "the")])
def test_a_suite_with_no_good_output_is_rejected_if_it_takes_any_answer(project, scorers, expected):
    cases = [{"input": f"What is the {thing}?", "expected": expected} for thing in ("time", "fee")]
    outcome, check = audit(project.write(qa(scorers=scorers) | {CASES: cases}))
    assert (outcome.code, check["result"], check["data"]["mends"]) == (1, "FAILED", [])


@pytest.mark.parametrize(
    ("scorer", "expected", "result"),
    [
        ({"json_schema": {"type": "object"}}, {"total": 4, "paid": True, "state": "sent"}, "FAILED"),
        ({"type": "tool_calls", "arguments": "ignore"}, [{"name": "refund", "arguments": {"order": 7}}], "PARTIAL"),
        ("hit@5", {"a": 2, "b": 1}, "PARTIAL"),
    ],
)
def test_the_mends_of_other_kinds_leave_no_survivor(project, scorer, expected, result):
    cases = [{"id": "c", "input": "q", "expected": expected}]
    _, check = audit(project.write(qa(scorers=json.dumps([scorer])) | {CASES: cases}))
    assert check["result"] == result
    _, check = audit(project.write(mended([scorer], cases, check)))
    assert (check["result"], check["data"]["survivors"]) == ("CONFIRMED", [])


def test_the_judge_sees_only_what_the_free_scorers_pass_and_a_budget_ends_it_quietly(project):
    project.write(qa(scorers="[{contains: the}, correctness]") | {CASES: sentences()})

    def strict(call):
        if "correctness" not in call.schema["properties"]:
            return {"premises": []}
        return ruling(call, 5 if material(call)["output"] == material(call)["reference"] else 1)

    with fake_model(strict) as judge:
        _, check = audit(project, "--no-cache", "--set", "budget.calls=6", **judge.env)
        assert (check["result"], check["measured"], check["data"]["left"] > 0) == ("PARTIAL", True, True)
        assert len(judge.calls) <= 6
        assert audit(project, **judge.env)[1]["result"] == "CONFIRMED"
        assert all("the" in material(call).get("output", "the") for call in judge.calls)
        judge.answer = lambda call: ruling(call, 5)
        assert audit(project, "--no-cache", **judge.env)[1]["result"] == "FAILED"
        judge.answer = lambda call: ruling(call, 1)
        assert audit(project, "--no-cache", **judge.env)[1]["result"] == "NOT USED"
    assert audit(project, "--no-judge")[1]["result"] == "PARTIAL"
