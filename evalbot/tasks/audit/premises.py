"""What the judge took for granted, and is not sure of."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from evalbot.calls import Answer, Call
from evalbot.errors import Unmeasured, Unscorable, counted
from evalbot.llm.spec import Judge
from evalbot.records import Variant
from evalbot.running.grading import Grader
from evalbot.scorers import judging
from evalbot.scorers.base import Inquiry, Item
from evalbot.scorers.protocols import ShowsMaterial
from evalbot.tasks.audit import rulings
from evalbot.tasks.audit.assumptions import MOST_QUESTIONS, THRESHOLD, Rated, premises_in, triage
from evalbot.tasks.audit.bench import Bench
from evalbot.tasks.audit.rulings import JudgedOutput
from evalbot.tasks.audit.verdict import Audit, Gap, Section

NAME = "Premises"
_MOST_EXPLANATIONS, _MOST_PREMISES = 20, 10
_INSTRUCTIONS = (
    "You graded the output that a system gave for a task, and your explanation rested on the numbered premises. "
    "For each premise, give your confidence that it is true, from 0 (surely false) to 1 (certain). "
    "Be less confident of what the material does not show."
)


async def check(bench: Bench) -> Section:
    found, whole = await rulings.at_hand(bench)
    reasoned = [ruling for ruling in found if premises_in(_explanation(ruling))]
    if whole and not reasoned:
        return Section(NAME, "NOT USED", "No explanation of the judge's states one." if found else rulings.NOTHING)
    chosen = rulings.sample(reasoned, _MOST_EXPLANATIONS)
    rated: list[Rated] = []
    for judge in bench.suite.spec.judge:
        own = [ruling for ruling in chosen if _author(bench, ruling) == judge.name]
        some, paid = await rulings.affordable(partial(_rate, bench, judge), own)
        rated, whole = rated + some, whole and paid
    questions, unresolved = triage(rated)
    gaps = [*map(_question, questions), *([] if whole else [rulings.over_budget()])]
    shaky, total = len(questions) + len(unresolved), len({each.premise.lower() for each in rated})
    evidence = f"The judge is under {THRESHOLD:.0%} sure of {shaky:,} of {counted(total, 'premise')}."
    if len(chosen) < len(reasoned):
        evidence += f" They come from {len(chosen)} of {len(reasoned):,} explanations."
    return Section(NAME, "PARTIAL" if gaps else "CONFIRMED", evidence, gaps, _data(questions, unresolved))


def ration(audits: Sequence[Audit]) -> None:
    """Leave several suites no more questions between them than one has. The others become unresolved."""
    checks = [check for audit in audits for check in audit.checks if check.name == NAME and check.data]
    ranked = sorted((each.confidence, at) for at, check in enumerate(checks) for each in check.data["questions"])
    for at, each in enumerate(checks):
        questions, kept = each.data["questions"], sum(owner == at for _, owner in ranked[:MOST_QUESTIONS])
        del each.gaps[kept : len(questions)]
        each.data = _data(questions[:kept], questions[kept:] + each.data["unresolved"]["gaps"])


def _data(questions: list[Rated], unresolved: list[Rated]) -> dict[str, Any]:
    return {"questions": questions, "unresolved": {"total": len(unresolved), "gaps": unresolved}}


def _explanation(ruling: JudgedOutput) -> str:
    return (ruling.row.notes or {}).get(ruling.metric, "")


def _author(bench: Bench, ruling: JudgedOutput) -> str:
    votes = judging.votes_on(ruling.row, ruling.metric)
    return next((v.model for v in votes if v.explanation == _explanation(ruling)), bench.suite.spec.judge[0].name)


async def _rate(bench: Bench, judge: Judge, some: list[JudgedOutput]) -> list[Rated]:
    """One call an explanation, to the model that wrote it."""
    grader = Grader(bench.suite.but(judge=[judge.model_copy(update={"votes": 1})]), bench.app)
    calls = {case.id: Call(case, Variant(), 0) for case in bench.suite.cases}
    items = [grader.item(ruling.scorer, calls[ruling.row.case], Answer(ruling.row.output)) for ruling in some]
    asked = [
        {f"premise_{n}": text for n, text in enumerate(premises_in(_explanation(ruling))[:_MOST_PREMISES], 1)}
        for ruling in some
    ]
    results = await grader.tools.judge(list(map(_inquiry, items, some, asked))) if some else []
    rated = []
    for ruling, premises, votes in zip(some, asked, results, strict=True):
        if isinstance(votes, Unscorable):
            raise Unmeasured.of(votes, f"On `{ruling.row.case}`: `{judge.name}` gave no confidences.")
        rated += [Rated(text, votes[0].ruling[name], ruling.row.case, judge.name) for name, text in premises.items()]
    return rated


def _inquiry(item: Item, ruling: JudgedOutput, premises: dict[str, str]) -> Inquiry[dict[str, float]]:
    assert isinstance(ruling.scorer, ShowsMaterial)
    schema = judging.record(dict.fromkeys(premises, judging.CONFIDENCE))
    prompt = judging.prompt(_INSTRUCTIONS, ruling.scorer.material(item) | premises, schema)
    return Inquiry(item, prompt, partial(judging.read_rulings, shape=judging.Confidence, names=premises))


def _question(rated: Rated) -> Gap:
    message = f"Is this true? `{rated.model}` relied on it for `{rated.case}`, and is {rated.confidence:.0%} sure."
    fix = "Put the answer in the case's `context` or in the rubric, so that the judge need not guess."
    return Gap("low", message, fix, [rated.case], rated.premise)
