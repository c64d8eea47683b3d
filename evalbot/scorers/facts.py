"""The `facts` scorer: the share of the expected facts that the output states."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from pydantic import StrictBool
from typing_extensions import TypedDict

from evalbot.errors import Unscorable
from evalbot.files.values import quoted
from evalbot.scorers import judging
from evalbot.scorers.base import Inquiry, Item, Score, Scores, Tools, Vote
from evalbot.scorers.reference import ReferenceScorer, texts


class _FactRuling(TypedDict):
    explanation: str
    stated: StrictBool


class Facts(ReferenceScorer[dict[str, str]]):
    @property
    def judged(self) -> bool:
        return True

    def instructions(self) -> str:
        return (
            "You check the output that a system gave for a task against some facts. For each fact, rule whether the "
            "output states it, in any words and without contradicting it elsewhere. Explain each ruling in a sentence."
        )

    def read(self, value: Any) -> dict[str, str]:
        return {f"fact_{number}": fact for number, fact in enumerate(texts(value), 1)}

    async def score_all(self, items: Sequence[Item], tools: Tools) -> list[Scores | Unscorable]:
        facts = [self.reference(item.case) for item in items]
        results = await tools.judge(list(map(self._inquiry, items, facts)))
        return [
            votes if isinstance(votes, Unscorable) else _share(some, votes)
            for some, votes in zip(facts, results, strict=True)
        ]

    def _inquiry(self, item: Item, facts: dict[str, str]) -> Inquiry[dict[str, _FactRuling]]:
        ruling = judging.record({"explanation": judging.TEXT, "stated": judging.TRUTH})
        material = {"task": judging.task(item), **facts, "output": judging.shown(item)}
        prompt = judging.prompt(self.instructions(), material, judging.record(dict.fromkeys(facts, ruling)))
        return Inquiry(item, prompt, partial(judging.read_rulings, shape=_FactRuling, names=facts))


def _share(facts: dict[str, str], votes: Sequence[Vote[dict[str, _FactRuling]]]) -> Score:
    stated = {name: judging.middle((vote.model, vote.ruling[name]["stated"]) for vote in votes) for name in facts}
    lacking = [
        f"lacks {quoted(fact)}: " + next(v.ruling[name]["explanation"] for v in votes if not v.ruling[name]["stated"])
        for name, fact in facts.items()
        if stated[name] < 1
    ]
    return Score(sum(stated.values()) / len(facts), " ".join(lacking) or None)
