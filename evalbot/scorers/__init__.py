"""The kinds of scorer, by the `type` that a suite names them with."""

from evalbot.scorers.base import Scorer
from evalbot.scorers.escalation.scorer import Escalation
from evalbot.scorers.facts import Facts
from evalbot.scorers.function import FunctionScorer
from evalbot.scorers.number import NumberScorer
from evalbot.scorers.program import Program
from evalbot.scorers.retrieval import AveragePrecision, Hit, Ndcg, Precision, Recall, ReciprocalRank
from evalbot.scorers.rubric import ReadyMade, Rubric
from evalbot.scorers.schema import JsonSchema
from evalbot.scorers.spans import Spans
from evalbot.scorers.text import F1, Contains, Equals, Regex
from evalbot.scorers.tool_calls import ToolCalls

KINDS: dict[str, type[Scorer]] = {
    "equals": Equals,
    "contains": Contains,
    "regex": Regex,
    "json_schema": JsonSchema,
    "number": NumberScorer,
    "f1": F1,
    "tool_calls": ToolCalls,
    "recall@K": Recall,
    "precision@K": Precision,
    "hit@K": Hit,
    "mrr": ReciprocalRank,
    "mrr@K": ReciprocalRank,
    "ndcg@K": Ndcg,
    "map": AveragePrecision,
    "rubric": Rubric,
    "faithfulness": ReadyMade,
    "relevance": ReadyMade,
    "correctness": ReadyMade,
    "facts": Facts,
    "spans": Spans,
    "escalation": Escalation,
    "program": Program,
    "python": FunctionScorer,
}

NAMES = [name.replace("@K", "@5") for name in KINDS]
"""The types as a user would write them."""
KNOWN_ELSEWHERE = {"exact": "equals", "exact_match": "equals"}
"""What other tools call a type, where the spelling would not suggest it."""


def kind_of(type_name: str) -> type[Scorer] | None:
    """The class for a type such as `equals` or `recall@5`. The class checks what follows the `@`."""
    name, at, _ = type_name.partition("@")
    return KINDS.get(f"{name}@K" if at else name)
