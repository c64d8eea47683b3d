"""The ranking metrics, as trec_eval defines them."""

import re
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from math import log2
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from evalbot.errors import Invalid, Unscorable
from evalbot.options import Number, problem
from evalbot.records import Case, Ranks
from evalbot.scorers.base import Score, Scorer
from evalbot.scorers.relevance import Anchors, GoldHit, Ids, case_gold, read_ranking


class RetrievalScorer(Scorer):
    reads = "ranking"

    relevant_from: Annotated[Number, Field(gt=0)] | None = None
    """The grade from which an item is relevant; by default, any above 0."""
    anchors: bool = False
    """Plain strings in the gold are quoted text, not ids."""

    @model_validator(mode="after")
    def _whole_depth(self) -> Self:
        name, at, depth = self.type.partition("@")
        if at and not re.fullmatch(r"[1-9][0-9]{0,8}", depth):
            raise problem(f"`{name}@` needs a whole number from 1, as in `{name}@5`", "type")
        return self

    @cached_property
    def depth(self) -> int | None:
        """The K of `@K`: how many of the retrieved items count."""
        depth = self.type.partition("@")[2]
        return int(depth) if depth else None

    def measure(self, found: list[GoldHit], grades: list[float]) -> float:
        """The score, from the relevant items within `depth` (by rank) and the grades of all there are."""
        raise TypeError(f"{type(self).__name__} must define `measure`")

    def counts(self, grade: float) -> bool:
        return grade > 0 if self.relevant_from is None else grade >= self.relevant_from

    def check(self, case: Case) -> None:
        self._graded(case)

    def score(self, output: Any, case: Case) -> Score:
        gold, grades = self._graded(case)
        items = read_ranking(output)
        found = gold.find(items, self.depth)
        value = self.measure([item for item in found if self.counts(item.grade)], grades)
        if self.depth and len(items) > self.depth and len(found) < len(gold.grades):
            with suppress(Unscorable):  # what lies below the depth is only shown, and decides nothing
                found = gold.find(items, None)
        detail = Ranks(ranks=[item.rank for item in found if self.counts(item.grade)], of=len(grades))
        if self.field:
            detail["field"] = self.field
        return Score(value, detail=detail)

    def ideal(self, case: Case) -> list[Any]:
        if isinstance(gold := self.gold(case), Ids):
            return sorted((name for name, grade in gold.by_id.items() if grade > 0), key=lambda name: -gold.by_id[name])
        return [{"text": anchor.text} | ({"doc": anchor.doc} if anchor.doc else {}) for anchor in gold.anchors]

    def gold(self, case: Case) -> Ids | Anchors:
        return case_gold(self, case, self.anchors, self.relevant_from or 1.0)

    def _graded(self, case: Case) -> tuple[Ids | Anchors, list[float]]:
        gold = self.gold(case)
        if not (grades := [grade for grade in gold.grades if self.counts(grade)]):
            raise Invalid(
                "it has no relevant item, so no ranking could score. "
                "Label one, or leave the case out with the scorer's `categories`."
            )
        return gold, grades


class Recall(RetrievalScorer):
    def measure(self, found: list[GoldHit], grades: list[float]) -> float:
        return len(found) / len(grades)


class Precision(RetrievalScorer):
    def measure(self, found: list[GoldHit], grades: list[float]) -> float:
        assert self.depth is not None
        return len({item.rank for item in found}) / self.depth


class Hit(RetrievalScorer):
    def measure(self, found: list[GoldHit], grades: list[float]) -> float:
        return float(bool(found))


class ReciprocalRank(RetrievalScorer):
    def measure(self, found: list[GoldHit], grades: list[float]) -> float:
        return 1 / found[0].rank if found else 0.0


class AveragePrecision(RetrievalScorer):
    def measure(self, found: list[GoldHit], grades: list[float]) -> float:
        return sum(count / item.rank for count, item in enumerate(_spread(found), 1)) / len(grades)


class Ndcg(RetrievalScorer):
    def counts(self, grade: float) -> bool:
        """As in trec_eval, every positive grade is a gain, whatever `relevant_from` says."""
        return grade > 0

    def measure(self, found: list[GoldHit], grades: list[float]) -> float:
        ideal = enumerate(sorted(grades, reverse=True)[: self.depth], 1)
        return min(1.0, _dcg(_spread(found)[: self.depth]) / _dcg(ideal))


def _spread(found: list[GoldHit]) -> list[GoldHit]:
    """One passage may hold several anchors. The nth counts from rank n at best, so none beats the ideal."""
    return [GoldHit(max(rank, count), grade) for count, (rank, grade) in enumerate(found, 1)]


def _dcg(gains: Iterable[tuple[int, float]]) -> float:
    return sum(grade / log2(rank + 1) for rank, grade in gains)
