"""Whether a draft is faithful and answers the question: by the judge, or as recorded in the output."""

from collections.abc import Sequence
from typing import NamedTuple

from pydantic import StrictBool
from typing_extensions import TypedDict

from evalbot.errors import Unscorable
from evalbot.files.values import quoted
from evalbot.scorers import judging
from evalbot.scorers.base import Inquiry, Item, Tools, Vote
from evalbot.scorers.escalation.reply import BotReply
from evalbot.scorers.relevance import text_of

INSTRUCTIONS = (
    "You check a draft that a support bot wrote for a customer's question, given as the task. Rule on two things, "
    "each by itself, after a sentence or two of explanation.\n\n"
    "- faithfulness: from 1 (its main claim is unsupported) to 5 (the context supports every claim). Being true "
    "elsewhere does not count, and a draft that claims nothing is faithful.\n"
    "- answered: true if the draft gives what the question asks for, right or not. False if it declines, says that "
    "it does not know, refers the customer to someone else, or only offers related facts."
)
_SCHEMA = judging.record({"explanation": judging.TEXT, "faithfulness": judging.GRADE, "answered": judging.TRUTH})


class DraftRuling(NamedTuple):
    faithfulness: float
    answered: bool | None
    """None where a recording lacks it, which skips that step."""
    explanation: str = ""


class _Ballot(TypedDict):
    explanation: str
    faithfulness: judging.Grade
    answered: StrictBool


def recorded(reply: BotReply) -> DraftRuling | Unscorable:
    score = reply.fields.get("faithfulness")
    answered = reply.fields.get("answered")
    if score is None:
        return Unscorable("Its draft has no `faithfulness`. Record that in the output, or give the suite a `judge`.")
    if isinstance(score, bool) or not isinstance(score, int | float) or not 1 <= score <= 5:
        return Unscorable(f"`faithfulness` must be a number from 1 to 5, not {quoted(score)}.")
    if not isinstance(answered, bool | None):
        return Unscorable(f"`answered` must be true or false, not {quoted(answered)}.")
    return DraftRuling(score, answered)


async def judged(drafts: Sequence[tuple[Item, BotReply]], tools: Tools) -> list[DraftRuling | Unscorable]:
    """No threshold shapes a prompt, so one ruling serves every setting of them."""
    inquiries = [_inquiry(item, reply) for item, reply in drafts]
    votes = iter(await tools.judge(list(filter(None, inquiries))))
    lacking = Unscorable("The judge has nothing to check the draft against. Give each retrieved item its `text`.")
    results = (next(votes) if inquiry else lacking for inquiry in inquiries)
    return [result if isinstance(result, Unscorable) else _settled(result) for result in results]


def _inquiry(item: Item, reply: BotReply) -> Inquiry[_Ballot] | None:
    context = judging.context(item) or list(filter(None, map(text_of, reply.retrieved)))
    if not context:
        return None
    material = {"task": judging.task(item), "context": context, "output": reply.draft}
    prompt = judging.prompt(INSTRUCTIONS, material, _SCHEMA)
    return Inquiry(item, prompt, lambda text: judging.read_reply(text, _Ballot))


def _settled(votes: Sequence[Vote[_Ballot]]) -> DraftRuling:
    score = judging.settle([judging.Opinion(v.model, v.ruling["faithfulness"], v.ruling["explanation"]) for v in votes])
    answered = judging.middle((vote.model, vote.ruling["answered"]) for vote in votes) > 0.5
    return DraftRuling(score.value, answered, score.note or "")
