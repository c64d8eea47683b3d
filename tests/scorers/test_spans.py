import asyncio
import random

import pytest

from evalbot.errors import Invalid, Unscorable
from evalbot.records import Case
from evalbot.scorers.base import Item
from evalbot.scorers.spans import Spans
from tests.support.fake_model import fake_model
from tests.support.judging import material
from tests.support.spans import batch, judge, located, span

pytestmark = pytest.mark.in_process

DEED = "Buyer: Ana Ruiz. Price: 900 EUR."
FACTS = {"F1": "Ana Ruiz buys.", "F2": "The price is 900.", "F3": "It is paid in euros.", "F4": "It closes in May."}
SPANS = located(
    F1=[span(DEED, "Ana Ruiz"), span(DEED, "Ana Ruiz", -1)], F2=[span(DEED, "Price: 900")], F3=[span(DEED, "EUR")]
)
RULINGS = {"Price: 900": (True, 2), "EUR": (True, 3)}
VERIFIED = ("fact_location_rate_raw", "fact_location_rate_verified", "verified_span_precision")
GROUNDED = ("fact_location_rate_raw", "fact_location_rate_grounded", "grounded_span_precision")
SUITE = "evals/deeds/suite.yaml"
PLAIN = "cases: ../../batch\nscorers: [{type: spans, judge: false}]\n"


def heads(outcome, names):
    return [outcome.cell(name)["head"] for name in names]


def grounded(output, document=DEED, facts=FACTS):
    case = Case("a", {"document": document, "facts": [{"id": name, "text": text} for name, text in facts.items()]})
    [scores] = asyncio.run(Spans(type="spans", judge=False).score_all([Item(output, case)], None))
    return scores


def test_four_facts_with_and_without_the_judge(project):
    project.commit(batch(DEED, FACTS, SPANS))
    with fake_model(judge(RULINGS)) as model:
        outcome = project.evalbot("run", "batch", **model.env)
    assert outcome.code == 0, outcome.text
    assert heads(outcome, VERIFIED) == [3 / 4, 2 / 4, 2 / 4]
    assert len(model.calls) == 3
    shown = {"fact": FACTS["F1"], "before": "Buyer: ", "span": "Ana Ruiz", "after": ". Price: 900 EUR."}
    assert shown in map(material, model.calls)
    for report in (outcome.stdout, outcome.comment):
        assert "Buyer:⟦ Ana Rui⟧z. Price" in report
        assert "which is at 7-15" in report
        assert "⟦Price: 900⟧ EUR." in report
        assert "loose (tightness 2). As I read it." in report

    outcome = project.evalbot("run", "batch", "--no-judge")
    assert outcome.code == 0, outcome.text
    assert heads(outcome, GROUNDED) == [3 / 4] * 3
    assert [(outcome.cell(n)["status"], outcome.cell(n)["head"]) for n in VERIFIED[1:]] == [("skipped", None)] * 2


def test_counts_are_pooled_and_a_document_with_no_spans_counts_its_facts(project):
    one = batch(DEED, {"F1": "Ana buys."}, located(F1=[span(DEED, "Ana")]), case="one")
    project.commit(batch(DEED, FACTS, SPANS) | one | batch(DEED, FACTS, case="bare") | {SUITE: PLAIN})
    assert heads(project.evalbot("run"), GROUNDED) == pytest.approx([4 / 9, 4 / 9, 4 / 5])


def test_with_no_span_at_all_precision_is_null(project):
    project.commit(batch(DEED, FACTS) | {SUITE: PLAIN})
    assert heads(project.evalbot("run"), GROUNDED) == [0, 0, None]


@pytest.mark.parametrize("before", [None, located(F1=[span(DEED, "Ana", 1)])], ids=["no span", "already none right"])
def test_added_bad_spans_are_a_regression_though_no_fact_is_lost(project, before):
    project.commit(batch(DEED, FACTS, SPANS) | batch(DEED, FACTS, before, case="other") | {SUITE: PLAIN})
    project.branch(batch(DEED, FACTS, located(F1=[span(DEED, "Ana", n) for n in range(1, 6)]), case="other"))
    outcome = project.evalbot("compare", "--base", "main")
    assert outcome.code == 1, outcome.text
    assert outcome.cell("grounded_span_precision")["status"] == "regressed"
    assert [finding["cases"] for finding in outcome.findings] == [["other/deed"]]


def test_offsets_are_code_points_with_newlines_as_they_are_and_no_bom(project):
    text = "Zoë 🎉\r\nCafe\u0301 👩‍🔧\r\nRent: 900 €\r\n"
    right = {"start": 24, "end": 29, "located_text": "900 €"}
    wrong = [right | {"start": at, "end": at + 5} for at in (22, 25, 27, text.encode().index(b"900"))]
    project.commit(batch("\ufeff" + text, {"F1": "Rent is 900."}, located(F1=[right, *wrong])))
    with fake_model(judge({})) as model:
        outcome = project.evalbot("run", "batch", "--set", "scorers.0.context_chars=8", **model.env)
    assert heads(outcome, VERIFIED) == [1, 1, 1 / 5]
    assert list(map(material, model.calls)) == [
        {"fact": "Rent is 900.", "before": "\r\nRent: ", "span": "900 €", "after": "\r\n"}
    ]


@pytest.mark.parametrize(
    "reply", ["Yes.", {"entailed": "yes"}, {"tightness_score": 50}, {"tightness_score": True}, {"tightness_score": 4.5}]
)
def test_a_malformed_ruling_is_an_error(project, reply):
    project.commit(batch(DEED, FACTS, SPANS))
    good = judge({})

    def answer(call):
        if material(call)["span"] != "EUR":
            return good(call)
        return good(call) | reply if isinstance(reply, dict) else reply

    with fake_model(answer) as model:
        outcome = project.evalbot("run", "batch", **model.env)
    assert outcome.code == 3
    assert "got no ruling from the judge" in outcome.text


def test_votes_take_the_majority_and_the_median(project):
    project.commit(batch(DEED, {"F1": "Ana buys."}, located(F1=[span(DEED, "Ana")])))
    votes = iter([(True, 5), (False, 1), (False, 4)])
    with fake_model(lambda call: judge({"Ana": next(votes)})(call)) as model:
        outcome = project.evalbot("run", "batch", "--set", "judge.votes=3", **model.env)
    [kept] = outcome.suite["head"]["rows"][0]["details"]["verified_span_precision"]["spans"]
    assert (kept["entailed"], kept["tightness_score"], kept["failure"]) == (False, 4, "not entailed")


def test_a_live_target_gets_the_document_and_facts_alone_and_a_crash_loses_every_fact(project):
    app = """
        def locate(given):
            assert set(given) == {"document", "facts"} and set(given["facts"][0]) == {"id", "text"}
            at = given["document"].index("Ana")
            return [{"id": "F1", "locations": [{"start": at, "end": at + 3, "located_text": "Ana"}]}]
    """
    suite = PLAIN + "target: {python: app.py:locate}\nmax_errors: 1\n"
    project.commit(batch(DEED, FACTS, SPANS) | batch("Void.", FACTS, case="void") | {SUITE: suite, "app.py": app})
    assert heads(project.evalbot("run"), GROUNDED[:2]) == [1 / 8, 1 / 8]


def test_repeats_count_once_and_an_unknown_fact_fails():
    ana = span(DEED, "Ana")
    output = {"facts": located(F1=[ana, ana | {"confidence": 1}], F2=[ana], F9=[ana])["facts"] * 2}
    scores = grounded(output)
    assert [(scores[name].value, scores[name].weight) for name in GROUNDED] == [(2 / 4, 4), (2 / 4, 4), (2 / 3, 3)]
    assert "`F9` at 7-10" in scores[GROUNDED[2]].note


@pytest.mark.parametrize(
    "location",
    [
        None,
        [7, 10],
        {"start": 7, "end": 10},
        {"start": "7", "end": 10, "located_text": "Ana"},
        {"start": False, "end": True, "located_text": "B"},
        {"start": -4, "end": -1, "located_text": "EUR"},
        {"start": 28, "end": 99, "located_text": "EUR."},
        {"start": 7, "end": 7, "located_text": ""},
        {"start": 10**30, "end": 10**31, "located_text": "Ana"},
    ],
)
def test_a_malformed_or_misplaced_span_fails(location):
    scores = grounded(located(F1=[location], F2=[span(DEED, "900")]))
    assert [scores[name].value for name in GROUNDED] == [2 / 4, 1 / 4, 1 / 2]


def test_a_malformed_entry_fails_and_an_output_of_another_shape_is_an_error():
    scores = grounded([7, {"locations": []}, {"id": "F1", "location": []}, {"id": "F2", "locations": None}])
    assert (scores[GROUNDED[2]].value, scores[GROUNDED[2]].weight) == (0, 3)
    assert all(isinstance(grounded(output), Unscorable) for output in (None, "Ana", {"spans": []}))


def test_a_span_is_grounded_exactly_when_its_slice_is_its_text():
    rng = random.Random(6)
    for _ in range(300):
        text = "".join(rng.choices("aé🎉\r\n`", k=rng.randint(0, 8)))
        start, end = rng.randint(-2, 9), rng.randint(-2, 9)
        claimed = text[start + rng.choice([0, 0, 1]) : end]
        scores = grounded(located(F1=[{"start": start, "end": end, "located_text": claimed}]), text)
        assert scores[GROUNDED[2]].value == (0 <= start < end <= len(text) and text[start:end] == claimed)
        assert (scores[GROUNDED[2]].note or "").count("`") % 2 == 0


@pytest.mark.parametrize("facts", [None, ["text"], [{"id": "a"}], [{"id": 1, "text": "x"}, {"id": "1", "text": "y"}]])
def test_a_case_needs_a_document_and_distinct_facts(facts):
    with pytest.raises(Invalid, match="fact"):
        Spans(type="spans").check(Case("a", {"document": DEED, "facts": facts}))
