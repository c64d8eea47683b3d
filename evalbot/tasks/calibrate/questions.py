"""What a labeller is asked, and is shown of an answer. Nothing here tells what the judge said."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from evalbot.errors import Invalid
from evalbot.files.values import MISSING, as_text
from evalbot.messages.base import RawMessage
from evalbot.messages.transcript import listed_calls, messages_of
from evalbot.records import Metric
from evalbot.scorers import judging
from evalbot.scorers.base import Item, Scorer
from evalbot.scorers.facts import Facts
from evalbot.scorers.rubric import Judged
from evalbot.suite.model import Suite
from evalbot.tasks.calibrate.sample import JudgedAnswer


class SheetQuestion(NamedTuple):
    scorer: Scorer
    metric: Metric
    text: str


def questions(suite: Suite) -> list[SheetQuestion]:
    return [
        SheetQuestion(
            scorer, suite.metric(scorer, name), f"{text} Look only at `{scorer.field}`." if scorer.field else text
        )
        for scorer in suite.spec.scorers
        for name, text in _asked(scorer)
    ]


def _asked(scorer: Scorer) -> Iterator[tuple[str, str]]:
    if isinstance(scorer, Facts):
        yield scorer.label, "from 0 to 1: The share of the expected facts that the answer states."
    elif isinstance(scorer, Judged):
        single = len(scorer.metrics()) == 1
        for name, text in scorer.asked.items():
            yield scorer.label if single else name, f"from 1 (absent or wrong) to 5 (excellent): {text}"


def shown(suite: Suite, answer: JudgedAnswer, asked: Sequence[SheetQuestion]) -> dict[str, str]:
    """By column."""
    case = answer.case
    own = [question for question in asked if question.metric.name in answer.rulings]
    item = Item(answer.output, case, answer.output, context=answer.context, passed=suite.target.passed(case))
    expected = [case.expected]
    for question in own:
        with suppress(Invalid):  # a rubric needs no reference
            scorer = question.scorer
            expected.append([*scorer.reference(case).values()] if isinstance(scorer, Facts) else scorer.expected(case))
    return {
        "input": _readable(judging.task(item)),
        "context": _readable(judging.context(item)),
        "expected": "\n\n".join(dict.fromkeys(filter(None, map(_readable, expected)))),
        "answer": _answer(item) or "(empty)",
        "criteria": "\n\n".join(f"{question.metric.name}, {question.text}" for question in own),
    }


def _answer(item: Item) -> str:
    if (messages := messages_of(item.whole)) is None:
        return _readable(judging.shown(item))
    state = [f"State at the end: {_readable(item.whole['state'])}"] if "state" in item.whole else []
    return "\n\n".join([*(said for message in messages for said in _turn(message)), *state])


def _turn(message: RawMessage) -> Iterator[str]:
    role = as_text(message["role"]).capitalize()
    calls = listed_calls(message)
    if message.get("content") or not calls:
        yield f"{role}: {_readable(message.get('content'))}"
    for call in calls:
        arguments = "" if call.arguments is MISSING else as_text(call.arguments)
        yield f"{role} calls {call.name}({arguments})" if call.name else f"{role} calls {as_text(call.raw)}"


def _readable(value: Any) -> str:
    if isinstance(value, list) and value and all(isinstance(each, str) for each in value):
        return "\n".join(f"• {each}" for each in value)
    if isinstance(value, dict | list):
        return json.dumps(value, ensure_ascii=False, indent=2)
    return "" if value is None else as_text(value)
