"""The kinds of scorer, by the `type` that a suite names them with."""

from evalbot.kinds import Kinds
from evalbot.scorers.base import Scorer

KINDS: Kinds[type[Scorer]] = Kinds(
    __name__,
    {
        "equals": "text:Equals",
        "contains": "text:Contains",
        "regex": "text:Regex",
        "json_schema": "schema:JsonSchema",
        "number": "number:NumberScorer",
        "f1": "text:F1",
        "similarity": "similarity:Similarity",
        "tool_calls": "tool_calls:ToolCalls",
        "recall@K": "retrieval:Recall",
        "precision@K": "retrieval:Precision",
        "hit@K": "retrieval:Hit",
        "mrr": "retrieval:ReciprocalRank",
        "mrr@K": "retrieval:ReciprocalRank",
        "ndcg@K": "retrieval:Ndcg",
        "map": "retrieval:AveragePrecision",
        "rubric": "rubric:Rubric",
        "faithfulness": "rubric:ReadyMade",
        "relevance": "rubric:ReadyMade",
        "correctness": "rubric:ReadyMade",
        "pairwise": "pairwise:Pairwise",
        "goal_met": "rubric:ReadyMade",
        "facts": "facts:Facts",
        "spans": "spans:Spans",
        "escalation": "escalation.scorer:Escalation",
        "program": "program:Program",
        "python": "function:FunctionScorer",
    },
)

NAMES = [name.replace("@K", "@5") for name in KINDS]
"""The types as a user would write them."""
KNOWN_ELSEWHERE = {"exact": "equals", "exact_match": "equals"}
"""What other tools call a type, where the spelling would not suggest it."""


def kind_of(type_name: str) -> type[Scorer] | None:
    """The class for a type such as `equals` or `recall@5`. The class checks what follows the `@`."""
    name, at, _ = type_name.partition("@")
    return KINDS.get(f"{name}@K" if at else name)
