"""Where the models of a panel score the same output far apart."""

from dataclasses import dataclass

from evalbot.errors import counted
from evalbot.scorers import judging
from evalbot.tasks.audit import rulings
from evalbot.tasks.audit.bench import Bench
from evalbot.tasks.audit.disagreement import Disagreement, disagreement
from evalbot.tasks.audit.verdict import Gap, Section

NAME = "Panel"
_TASK = "decision"
_SHOWN_CHARS = 300
_ADVICE = {
    "RISK_ASSESSMENT": ("a risk", "Decide yourself how much risk is acceptable, and say so in the rubric."),
    "VALUE_JUDGMENT": ("what matters", "Decide yourself what matters more, and say so in the rubric."),
    "APPROACH": ("the approach", "Go with the consensus. If only one approach will do, name it in the rubric."),
    "FACTUAL": ("the facts", "Check the facts, put them in the case's `expected` or `context`, and audit again."),
}
_ALIKE = " Their reasons read alike, so it may help to say in the rubric what earns each score."


@dataclass(frozen=True, slots=True)
class Split:
    case: str
    label: str
    metric: str
    median: float
    opinions: list[judging.Opinion]
    disagreement: Disagreement


async def check(bench: Bench) -> Section:
    if not bench.tools.panel:
        return Section(NAME, "NOT USED", "It needs several models in `judge`.")
    found, whole = await rulings.at_hand(bench)
    if whole and not found:
        return Section(NAME, "NOT USED", rulings.NOTHING)
    splits = sorted(filter(None, map(_split, found)), key=lambda split: -split.disagreement.disagreement_score)
    gaps = [*map(_gap, splits), *([] if whole else [rulings.over_budget()])]
    models = len(bench.suite.spec.judge)
    evidence = f"{models} models agree on {len(found) - len(splits):,} of {counted(len(found), 'score')}."
    return Section(NAME, "PARTIAL" if gaps else "CONFIRMED", evidence, gaps, {"scores": len(found), "splits": splits})


def _split(ruling: rulings.JudgedOutput) -> Split | None:
    row = ruling.row
    opinions = judging.by_model(judging.votes_on(row, ruling.metric))
    views = {each.model: each.explanation for each in opinions}
    confidences = {each.model: each.confidence for each in opinions if each.confidence is not None}
    if judging.far_apart(opinions) and (found := disagreement(views, confidences)):
        return Split(row.case, ruling.label, ruling.metric, row.scores[ruling.metric], opinions, found)
    return None


def _gap(split: Split) -> Gap:
    found = split.disagreement
    about, fix = _ADVICE[found.disagreement_type]
    message = (
        f"The panel is split on `{split.metric}` for `{split.label}` of `{split.case}`: "
        f"{judging.tally(split.opinions)}. It differs on {about} (disagreement {found.disagreement_score:.2f})."
    )
    roles = {found.consensus_model: "Consensus view", found.minority_model: "Minority view"}
    views = {each.model: each for each in split.opinions}
    detail = "\n".join(
        f"{roles.get(each.model, 'Also')} ({each.model}, score {each.score:g}, confidence {each.confidence:g}): "
        + " ".join(each.explanation.split())[:_SHOWN_CHARS]
        for each in (views[model] for model in roles | views)
    )
    return Gap("medium", message, fix + ("" if found.exceeds(_TASK) else _ALIKE), [split.case], detail)
