"""Contradictions among cases: the pure rules, the search, the judge and the ledger."""

import json
import re

import pytest

from evalbot.suite.load import load
from evalbot.tasks.audit.contradictions.claims import claim_of, conflict, words_of
from evalbot.tasks.audit.contradictions.pairs import Candidate, classify, health
from evalbot.tasks.audit.contradictions.search import Search
from evalbot.tasks.audit.words import jaccard, mentions, tokens
from tests.support.fake_model import fake_model
from tests.support.judging import material
from tests.support.suites import CASES, qa
from tests.tasks.audit.test_fixtures import audit

pytestmark = pytest.mark.in_process

LEDGER = "evals/qa/contradictions.json"
REFUNDS = [
    {"id": "a", "input": "How long do refunds take?", "expected": "Refunds take 5 days."},
    {"id": "b", "input": "When is my money back?", "expected": "Sorry to hear that. Refunds take 10 days."},
]
OFFICE = [
    {"id": "c", "input": "Where are you?", "expected": "The office is in Paris."},
    {"id": "d", "input": "What address should I write to?", "expected": "The office is now in Berlin."},
]


def test_the_text_rules():
    assert tokens('"Paris." (paris) ... 3.5') == ["paris", "paris", "3.5"]
    assert (jaccard("", ""), jaccard("", "a")) == (1, 0)
    assert not mentions("snow on paper is unlikely", ["now", "per", "like"])
    assert mentions("She LIKED it", ["like"]) and mentions("Source:Ann", ["source:"])


@pytest.mark.parametrize(
    ("a", "b", "overlap", "kind"),
    [
        ("Refunds take 5 days", "Refunds take 10 days", 3 / 5, "FACTUAL"),
        ("The office opened in 2019", "The office opened in 2025", 4 / 6, "TEMPORAL"),
        ("The office is in Paris", "The office is now in Berlin", 4 / 7, "TEMPORAL"),
        ("According to Ann the fee is 5", "According to Bob the fee is 9", 5 / 9, "SOURCE"),
        ("I prefer tea", "I prefer coffee", 2 / 4, "PREFERENCE"),
        ("The snow depth is 5 cm", "The snow depth is 9 cm", 5 / 7, "FACTUAL"),
        ("The sky is blue", "Refunds take 5 days", 0, None),
        ("It is Paris.", "it is paris", 1, None),
        ("Alice manages Bob", "Bob manages Alice", 1, "FACTUAL"),
        ("Refunds take 5 days", "Refunds take 5 business days", 4 / 5, "FACTUAL"),
        (" ".join("abcdefg"), " ".join("abcdefghijklmnopqrst"), 0.35, "FACTUAL"),
    ],
)
def test_pairs_are_typed(a, b, overlap, kind):
    assert (jaccard(a, b), classify(a, b), classify(b, a)) == (overlap, kind, kind)


def test_health_counts_resolved_pairs_too():
    pairs = [Candidate("", "facts", ("", ""), [], entity, "FACTUAL", "") for entity in "CBBBAAAAA"]
    pairs[0].status = pairs[1].status = "resolved"
    assert health(pairs) == {
        "total": 9,
        "unresolved": 7,
        "by_type": {"TEMPORAL": 0, "SOURCE": 0, "PREFERENCE": 0, "FACTUAL": 9},
        "most_contradicted_entities": ["A", "B", "C"],
    }


@pytest.mark.parametrize(
    ("a", "b", "real"),
    [
        ("Refunds take 5 days", "Refunds take five weeks", True),
        ("Alice manages Bob", "Bob manages Alice", True),
        ("Pets are allowed indoors", "Pets aren't allowed indoors", True),
        ("A receipt is required", "A receipt is optional", True),
        ("The office opened in 2019", "The office opened in 2025", True),
        ("Refunds take 5 days", "Refunds take 5 business days", False),
        ("Refunds take 3-5 days", "Refunds take 4 days", False),
        ("The lease runs 12 months", "The lease runs 1 year", False),
        ("Bikes have a 2 year warranty", "Used bikes have a 1 year warranty", False),
        ("Delivery costs $5", "Delivery costs $9 for sofas", False),
        ("Gold members get 10% off", "Silver members get 5% off", False),
        ("Order 17 ships in 2 days", "Order 18 ships in 2 days", False),
        ("Parcels of 2 kg cost $5", "Parcels of 9 kg cost $8", False),
        ("A receipt is not required", "A receipt is optional", False),
        ("We sell tea and coffee", "We sell coffee and tea", False),
        ("Parcels under 2 kg are insured", "Parcels under 2 kg are insured fully", False),
    ],
)
def test_overlap_is_not_conflict(a, b, real):
    assert bool(conflict(claim_of(a), claim_of(b))) == bool(conflict(claim_of(b), claim_of(a))) == real


def search(project, cases, **parts):
    project.write(qa(**parts) | {CASES: cases})
    return Search(load(project.root, project.root / "evals/qa", {}))


@pytest.mark.parametrize(
    ("a", "b", "kinds"),
    [
        (("What's the capital of Peru?", "Lima"), ("what is the capital of Peru, please", "Cusco"), ["expectations"]),
        (("Name Peru's capital city", "Lima"), ("Name Peru's capital city!", "It is Lima."), ["duplicate"]),
        (({"n": 1}, {"odd": True}), ({"n": 1}, {"odd": False}), ["expectations"]),
        (("What is 2 + 3?", "The result is 5"), ("What is 2 + 4?", "The result is 6"), []),
        (("Bike warranty?", "The warranty lasts 2 years"), ("Lamp warranty?", "The warranty lasts 1 year"), []),
        (("Fly from Oslo to Rome", "south"), ("Fly from Rome to Oslo", "north"), []),
    ],
)
def test_inputs_decide_what_may_differ(project, a, b, kinds):
    cases = [{"id": name, "input": each[0], "expected": each[1]} for name, each in zip("ab", (a, b), strict=True)]
    assert [pair.kind for pair in search(project, cases)] == kinds


def test_passed_fields_are_input_and_hard_negatives_are_left_out(project):
    cases = [{"id": who, "input": "May I?", "user": who, "expected": who} for who in ("admin", "guest")]
    cases.append(cases[0] | {"id": "hard", "expected": "no", "output": "x", "at_most": {"equals": 0}})
    assert list(search(project, cases, target="{python: app.py:answer, with: [user]}")) == []
    assert len(list(search(project, cases))) == 1


def test_a_conflict_is_found_among_templated_cases(project):
    cases = [
        {"id": f"o{n}", "input": f"Where is order {n}?", "expected": f"Order {n} ships in {n % 9} days."}
        for n in range(1000)
    ]
    cases.append({"id": "late", "input": "Any news on my sofa?", "expected": "Order 77 ships in 30 days."})
    assert [sorted(pair.cases) for pair in search(project, cases)] == [["late", "o77"]]


def test_a_candidate_gates_only_on_request_and_stays_resolved(project):
    project.write(qa(more="cases: '*.json*'") | {CASES: REFUNDS})
    outcome, checks, _ = audit(project)
    assert checks["Contradictions"]["result"] == "PARTIAL"
    assert "lexical" in outcome.stdout and "10 days against 5 days" in outcome.stdout
    outcome, checks, _ = audit(project, "--fail-on-contradictions")
    assert (outcome.code, checks["Contradictions"]["result"]) == (1, "FAILED")
    [key] = re.findall(r"--resolve (\w+)", outcome.stdout)
    unknown = project.evalbot("audit", "--resolve", "nope", "--reason", "x")
    assert (unknown.code, "No pair" in unknown.stderr) == (2, True)
    assert project.evalbot("audit", "qa", "--resolve", key, "--reason", "Two shops").code == 0
    assert json.loads((project.root / LEDGER).read_text())["resolved"][key]["reason"] == "Two shops"

    project.write({CASES: [case | {"id": f"new{n}"} for n, case in enumerate(reversed(REFUNDS))]})
    check = audit(project, "--fail-on-contradictions")[1]["Contradictions"]
    assert (check["result"], check["data"]["health"]["total"]) == ("CONFIRMED", 1)

    project.write({LEDGER: "<<<<<<< HEAD"})
    refused = project.evalbot("audit", "--resolve", key, "--reason", "x")
    assert (refused.code, LEDGER in refused.stderr, (project.root / LEDGER).read_text()) == (2, True, "<<<<<<< HEAD")
    outcome = audit(project)[0]
    assert (outcome.code, "The ledger cannot be read" in outcome.stdout) == (3, True)


def test_the_judge_rules_within_the_budget_and_hints_are_flagged(project):
    def statuses(*flags, more=""):
        hinted = {"id": "h", "input": "Hm?", "expected": "This should score low."}
        project.write(qa(more=f"judge: {{model: claude-haiku-5-5}}\n{more}") | {CASES: [*REFUNDS, *OFFICE, hinted]})
        check = audit(project, *flags, **judge.env)[1]["Contradictions"]
        assert (check["result"], list(check["data"]["hints"])) == ("PARTIAL", ["h"])
        return sorted(pair["status"] for pair in check["data"]["pairs"])

    with fake_model(
        lambda call: {"explanation": "So.", "conflict": "Refund" in material(call)["statement_a"]}
    ) as judge:
        assert statuses("--no-judge") == ["candidate", "candidate"] and not judge.calls
        assert statuses(more="budget: {calls: 1}").count("candidate") == len(judge.calls) == 1
        assert statuses() == ["confirmed", "dismissed"]


def test_a_word_keeps_its_vowel_and_tone_marks():
    assert words_of("ไม่ ไม้, दिन दान?") == ["ไม่", "ไม้", "दिन", "दान"]
