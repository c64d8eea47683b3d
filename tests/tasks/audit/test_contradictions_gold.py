"""Real gold sets raise no false alarm, and conflicts that are planted in them are found."""

import pytest
import yaml

from evalbot.suite.load import load
from evalbot.tasks.audit.contradictions.search import Search

# The gold set, the case that is contradicted, and the new case. `...` copies that case's input.
PLANTED = [
    (
        "generation",
        "q02",
        "My laptop died after 18 months. Am I covered?",
        "Electronics carry a 24-month warranty against manufacturing defects.",
    ),
    ("generation", "q13", "When is the money back on my Visa?", "Card refunds typically settle in 5–7 weeks."),
    ("generation", "q50", "I got a present that I won't use. Options?", "Gift cards are refundable."),
    (
        "generation",
        "q14",
        "Which state do parcels come from?",
        "Acme Co dispatches from a fulfillment center in Nevada.",
    ),
    (
        "generation",
        "q54",
        "My hook keeps timing out. What now?",
        "After 20 consecutive delivery failures, the webhook endpoint is automatically enabled "
        "and the integrator is notified by email.",
    ),
    (
        "generation",
        "q19",
        "Any yearly perks at the top level?",
        "Good news! Platinum members get an annual $150 store credit.",
    ),
    ("generation", "q22", ..., "No, it is too late for that by then."),
    ("retrieval", "q09", "My novel has blank pages", ["Books carry a 45-day warranty against printing defects"]),
    (
        "retrieval",
        "q17",
        "what carrier do we use for international shipping to most destinations",
        ["Parcels abroad go by Royal Mail"],
    ),
    ("escalation", "e7-p3-01", ..., None),
]
SCORERS = {"generation": "[contains]", "retrieval": "[mrr]", "escalation": "[escalation]"}


def gold(shared, name):
    def read(name):
        return yaml.safe_load((shared / "purvia/gold_2026-08" / f"{name}_gold.yaml").read_text())

    if name == "generation":
        answers = read(name)["answers"]
        return [
            {"id": q["id"], "question": q["question"], "expected": answers[q["id"]]} for q in gold(shared, "retrieval")
        ]
    return [q | {"category": q.get("escalation") or q["category"]} for q in read(name)["questions"]]


def found(project, name, cases):
    suite = f"target: {{command: cat}}\nscorers: {SCORERS[name]}"
    project.write({"evals/gold/suite.yaml": suite, "evals/gold/cases.jsonl": cases})
    return list(Search(load(project.root, project.root / "evals/gold", {})))


def planted(cases, name, other, question, expected):
    original = next(case for case in cases if case["id"] == other)
    new = {"id": "planted", "question": original["question"] if question is ... else question}
    if name == "escalation":
        return original | new | {"category": "answerable_faithful"}
    return new | {"gold_anchors" if name == "retrieval" else "expected": expected}


@pytest.mark.parametrize("name", SCORERS)
def test_sound_gold_sets_raise_no_alarm(project, shared, name):
    assert found(project, name, gold(shared, name)) == []


@pytest.mark.parametrize("plant", PLANTED, ids=lambda plant: plant[1])
def test_a_planted_conflict_is_found(project, shared, plant):
    name, other = plant[:2]
    cases = gold(shared, name)
    pairs = found(project, name, [*cases, planted(cases, *plant)])
    assert any({other, "planted"} <= set(pair.cases) and pair.kind != "duplicate" for pair in pairs)
    assert all("planted" in pair.cases for pair in pairs)
