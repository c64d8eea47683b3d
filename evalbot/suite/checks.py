"""The scorers that a case brings. They add up to two metrics, so that either means the same without a judge."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from json import dumps, loads
from typing import Any, cast

from pydantic import ValidationError

from evalbot.conversation.scoring import score_all, seen_by
from evalbot.errors import Invalid, Unscorable, counted, foremost
from evalbot.files.source import Keys, Place
from evalbot.files.validation import adapter, explain
from evalbot.files.values import MISSING, dig
from evalbot.records import Case, Usage
from evalbot.scorers.base import Inquiry, Item, Score, Scorer, Scores, Tools, Vote
from evalbot.suite.cases import Cases
from evalbot.suite.spec import ScorerList, Spec
from evalbot.targets.results import ResultsTarget

FREE, JUDGED = "checks", "judged_checks"


class Checks(Scorer):
    """1 if a case passes all of its own scorers that need no judge; or, as `judged_checks`, all that need one."""

    @property
    def judged(self) -> bool:
        return self.type == JUDGED

    def instructions(self) -> str:
        from evalbot.scorers.rubric import Rubric

        return Rubric.model_validate({"type": "rubric", "criterion": "the case's own"}).instructions()

    def of(self, case: Case) -> list[Scorer]:
        return [scorer for scorer in own_scorers(case) if scorer.judged == self.judged]

    def applies(self, case: Case) -> bool:
        return case.derived_by is None and bool(self.of(case))

    def check(self, case: Case) -> None:
        for scorer in self.of(case):
            scorer.check(case)

    async def score_all(self, items: Sequence[Item], tools: Tools) -> list[Scores | Unscorable]:
        if not self.judged:
            return [await self._score(item, tools) for item in items]
        pooled = cast(Tools, _OneBatch(tools))
        return await asyncio.gather(*(self._score(item, pooled) for item in items))

    async def _score(self, item: Item, tools: Tools) -> Scores | Unscorable:
        scorers = self.of(item.case)
        asked = [_fault(scorer, item, tools) for scorer in scorers]
        faults = await asyncio.gather(*asked) if self.judged else [await each for each in asked]
        if error := foremost(fault for fault in faults if isinstance(fault, Unscorable)):
            return error
        notes = [fault for fault in faults if isinstance(fault, str)]
        return Score(0.0, "; ".join(notes)) if notes else 1.0


async def _fault(scorer: Scorer, item: Item, tools: Tools) -> str | Unscorable | None:
    """Why the output does not pass this scorer, if it does not."""
    part = replace(item, output=dig(item.output, scorer.field) if scorer.field else item.output, judging=None)
    part = seen_by(scorer, part) if item.conversation else part
    if part.output is MISSING:
        return Unscorable(f"The output has no `{scorer.field}`")
    [result] = await score_all(scorer, [part], tools)
    if part.judging:
        item.judging = (item.judging or Usage()) + part.judging
    if isinstance(result, Unscorable):
        return result
    for name, given in (result if isinstance(result, Mapping) else {scorer.label: result}).items():
        score = given if isinstance(given, Score) else Score(given)
        if not scorer.metric(name).passes(score.value):
            return f"`{name}` fails" + (f": {score.note}" if score.note else "")
    return None


class _OneBatch:
    """Puts the questions that many scorers ask at once to the judge together, under its one limit on calls."""

    def __init__(self, tools: Tools) -> None:
        self.panel = tools.panel
        self._tools = tools
        self._waiting: list[Inquiry[Any]] = []
        self._answers: asyncio.Task[list[list[Vote[Any]] | Unscorable]] | None = None
        self._turn = asyncio.Lock()

    async def judge(self, inquiries: Sequence[Inquiry[Any]]) -> list[list[Vote[Any]] | Unscorable]:
        start = len(self._waiting)
        self._waiting += inquiries
        self._answers = self._answers or asyncio.create_task(self._ask())
        return (await self._answers)[start : start + len(inquiries)]

    async def _ask(self) -> list[list[Vote[Any]] | Unscorable]:
        # As a new task, this starts after every scorer that was ready to run has asked.
        async with self._turn:
            waiting = self._waiting
            self._waiting = []
            self._answers = None
            return await self._tools.judge(waiting)


def own_scorers(case: Case) -> list[Scorer]:
    return _parsed(dumps(written)) if (written := case.extra.get("scorers")) else []


@lru_cache(maxsize=1 << 16)
def _parsed(text: str) -> list[Scorer]:
    return adapter(ScorerList).validate_python(loads(text))


def with_checks(spec: Spec, cases: Cases, where: Callable[[Keys], str]) -> Spec:
    """The spec, with the scorers that run the cases' own."""
    own = {case.id: _checked(case, cases.places[case.id]) for case in cases.by_id.values() if "scorers" in case.extra}
    if not own and not spec.scorers and not isinstance(spec.target, ResultsTarget):
        raise Invalid(f"{where(())}: `scorers` is missing. Add one, as in `scorers: [equals]`.")
    kinds = {JUDGED if scorer.judged else FREE for scorers in own.values() for scorer in scorers}
    scorers = [*spec.scorers, *(Checks(type=kind) for kind in sorted(kinds))]
    if own and (idle := [c.id for c in cases.by_id.values() if not any(scorer.applies(c) for scorer in scorers)]):
        more = f", nor {counted(len(idle) - 1, 'other case')}" if len(idle) > 1 else ""
        raise cases.places[idle[0]].error(
            f"nothing checks this case{more}. Give each an assertion or `scorers`, or give the suite `scorers`."
        )
    return spec.model_copy(update={"scorers": scorers})


def _checked(case: Case, place: Place) -> list[Scorer]:
    try:
        scorers = own_scorers(case)
    except ValidationError as error:
        raise explain(error, place.at("scorers")) from None
    for index, scorer in enumerate(scorers):
        # The yardstick must know of the files that a scorer runs, and weights take a whole run.
        if scorer.categories or scorer.calls_out or scorer.varies_by_case or scorer.relative:
            what = "categories" if scorer.categories else scorer.type
            raise place.at("scorers", index).error(f"a case's own scorers cannot use `{what}`. Move it to the suite's.")
    return scorers
