"""The outside world as scorers see it: the judge, and the code of their own checkout."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeVar, cast

from evalbot.errors import Invalid, Unjudged, Unscorable, foremost
from evalbot.llm.attachments import with_files
from evalbot.llm.base import LEAST_SECONDS, Question, Response
from evalbot.llm.spec import Judge, ModelSpec
from evalbot.process.child import Environment
from evalbot.process.pool import Pool
from evalbot.process.tasks import map_limited
from evalbot.records import Usage
from evalbot.redaction import redacted
from evalbot.running.app import App
from evalbot.running.progress import Silent, task
from evalbot.scorers.base import Inquiry, Vote
from evalbot.suite.model import Suite
from evalbot.targets.base import DEFAULT_CONCURRENCY

T = TypeVar("T")

_ATTEMPTS = 3


class ScorerTools:
    def __init__(self, suite: Suite, app: App) -> None:
        self.suite = suite
        self.app = app

    @property
    def concurrency(self) -> int:
        return self.suite.spec.concurrency or DEFAULT_CONCURRENCY

    @property
    def panel(self) -> bool:
        return len(self.suite.spec.judge) > 1

    async def environment(self) -> Environment:
        where = await self.app.installation.environment()
        secret = {*self.suite.spec.requires, *self.app.suite.spec.requires}
        return replace(where, variables={name: value for name, value in where.variables.items() if name not in secret})

    async def function(self, reference: str) -> Pool:
        return await self.app.function(reference, metered=True)

    async def judge(self, inquiries: Sequence[Inquiry[T]]) -> list[list[Vote[T]] | Unscorable]:
        seats = [(judge, number) for judge in self.suite.spec.judge for number in range(judge.votes)]
        ballots = [(inquiry, *seat) for inquiry in inquiries for seat in seats]
        rerun = any(inquiry.item.rerun for inquiry in inquiries)
        with task(Silent() if rerun else self.app.progress, f"{self.suite.name}: judge", len(ballots)) as advance:
            votes = await map_limited(lambda ballot: self._vote(*ballot), self.concurrency, ballots, advance)
        return [_all_cast(votes[at : at + len(seats)]) for at in range(0, len(votes), len(seats))]

    async def embed(self, model: ModelSpec, texts: Sequence[str]) -> Mapping[str, Response[Sequence[float]]]:
        app = self.app
        return await app.gateway.embed(model, texts, app, max(app.timeout, LEAST_SECONDS), self.concurrency)

    async def _vote(self, inquiry: Inquiry[T], judge: Judge, number: int) -> Vote[T] | Unscorable:
        from evalbot.scorers.judging import without_answer

        app, item = self.app, inquiry.item
        try:
            prompt = with_files(inquiry.prompt, item.case)
        except Invalid as unfit:
            return Unjudged(unfit.message)
        prompt = prompt._replace(text=redacted(prompt.text))
        control = partial(without_answer, prompt, item)
        question = Question(prompt, inquiry.read, (item.repeat, number), _ATTEMPTS, control, item.fresh)
        reply = await app.gateway.ask(judge, question, app, max(app.timeout, LEAST_SECONDS))
        item.judging = (item.judging or Usage()) + reply.usage
        item.replayed |= reply.provenance.replayed
        if reply.error is None:
            return Vote(judge.name, cast(T, reply.value))
        error = f"`{judge.name}`: {reply.error}" if self.panel else reply.error
        return Unscorable(f"The judge cannot take it. {error}") if reply.rejected else Unjudged(error)


def _all_cast(votes: Sequence[Vote[T] | Unscorable]) -> list[Vote[T]] | Unscorable:
    """A median of the votes that happened to arrive would be another measure."""
    return foremost([vote for vote in votes if isinstance(vote, Unscorable)]) or cast(list[Vote[T]], list(votes))
