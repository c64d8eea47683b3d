"""How far, and about what, some models disagree."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations
from statistics import pstdev

from evalbot.tasks.audit.words import jaccard, mentions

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
