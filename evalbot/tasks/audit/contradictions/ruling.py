"""The judge confirms or dismisses candidates."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from pydantic import StrictBool
from typing_extensions import TypedDict

from evalbot.errors import Unmeasured, Unscorable
from evalbot.llm.base import OverBudget
from evalbot.scorers import judging
from evalbot.scorers.base import Inquiry, Item
from evalbot.tasks.audit.bench import Bench
from evalbot.tasks.audit.contradictions.pairs import Candidate

_INSTRUCTIONS = (
    "You check two statements from the cases of one test suite. Each comes with its case's input. Rule whether they "
    "conflict: whether no system could be right by both. They do not if they are about different things or "
    "conditions, or if one is only more exact. Explain your ruling in a sentence."
)
_SCHEMA = judging.record({"explanation": judging.TEXT, "conflict": judging.TRUTH})


class _Ruling(TypedDict):
    explanation: str
    conflict: StrictBool


async def rule_on(bench: Bench, pairs: Sequence[Candidate]) -> str | None:
    """Sets their status. Returns why some are still candidates, if any is."""
    cases = {case.id: case for case in (bench.suite.whole or bench.suite).cases}
    read = partial(judging.read_reply, shape=_Ruling)
    problems: list[str] = []

    def inquiry(pair: Candidate) -> Inquiry[_Ruling]:
        a, b = (cases[name] for name in pair.cases[:2])
        material = {"input_a": a.input, "statement_a": pair.texts[0], "input_b": b.input, "statement_b": pair.texts[1]}
        return Inquiry(Item(None, a), judging.prompt(_INSTRUCTIONS, material, _SCHEMA), read)

    async def ask(some: Sequence[Candidate]) -> None:
        for pair, votes in zip(some, await bench.tools.judge(list(map(inquiry, some))), strict=True):
            if isinstance(votes, Unscorable):
                problems.append(votes.message)
                continue
            real = 2 * sum(vote.ruling["conflict"] for vote in votes) >= len(votes)  # a tie dismisses nothing
            pair.status = "confirmed" if real else "dismissed"
            pair.resolution = next(vote.ruling["explanation"] for vote in votes if vote.ruling["conflict"] == real)

    try:
        await ask(pairs)
    except OverBudget as error:
        with suppress(Unmeasured):
            for pair in pairs:  # the rulings that were paid for are in the cache
                await ask([pair])
        return error.message
    except Unmeasured as error:
        return error.message
    return next(iter(problems), None)
