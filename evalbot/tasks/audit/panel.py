"""Where the models of a panel score the same output far apart."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations
from statistics import pstdev

from evalbot.errors import counted
from evalbot.scorers import judging
from evalbot.tasks.audit import rulings
from evalbot.tasks.audit.bench import Bench
from evalbot.tasks.audit.verdict import Gap, Section
from evalbot.tasks.audit.words import jaccard, mentions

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
_THRESHOLDS = {"code": 0.30, "research": 0.40, "decision": 0.25}
_OTHER_THRESHOLD = 0.35
_TYPES = (
    ("RISK_ASSESSMENT", ("dangerous", "safe", "risk", "unlikely", "threat"), "request_user_judgment"),
    ("VALUE_JUDGMENT", ("more important", "prefer", "recommend", "should"), "request_user_judgment"),
    ("APPROACH", ("instead", "alternatively", "better to", "approach"), "proceed_with_consensus"),
)
_OTHER_TYPE = ("FACTUAL", "run_additional_queries")


@dataclass(frozen=True, slots=True)
class Disagreement:
    """How far, and about what, some models disagree."""

    consensus_model: str
    consensus_view: str
    minority_model: str
    minority_view: str
    disagreement_type: str
    disagreement_score: float
    recommended_action: str

    def exceeds(self, task: str) -> bool:
        """Whether the words and confidences differ by more than this kind of task allows."""
        return self.disagreement_score > _THRESHOLDS.get(task, _OTHER_THRESHOLD)


def disagreement(views: Mapping[str, str], confidences: Mapping[str, float]) -> Disagreement | None:
    """None for one model. The most confident speaks for the consensus, the least confident other for the minority."""
    if views.keys() != confidences.keys() or not all(0 <= each <= 1 for each in confidences.values()):
        raise ValueError("Each model needs one view, and one confidence from 0 to 1.")
    if len(views) < 2:
        return None
    apart = max(1 - jaccard(a, b) for a, b in combinations(views.values(), 2))
    score = round(0.6 * apart + 0.4 * pstdev(confidences.values()), 4)
    most = max(views, key=confidences.__getitem__)
    least = min((model for model in views if model != most), key=confidences.__getitem__)
    kind, action = next(
        ((kind, action) for kind, words, action in _TYPES if any(mentions(view, words) for view in views.values())),
        _OTHER_TYPE,
    )
    return Disagreement(most, views[most], least, views[least], kind, score, action)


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


def _split(judged: rulings.JudgedOutput) -> Split | None:
    row = judged.row
    opinions = judging.by_model(judging.votes_on(row, judged.metric))
    views = {each.model: each.explanation for each in opinions}
    confidences = {each.model: each.confidence for each in opinions if each.confidence is not None}
    if judging.far_apart(opinions) and (found := disagreement(views, confidences)):
        return Split(row.case, judged.label, judged.metric, row.scores[judged.metric], opinions, found)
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
