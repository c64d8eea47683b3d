"""The `escalation` scorer: its options, its cases, and the four steps that decide one question."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from evalbot.errors import Invalid, Unscorable, suggest
from evalbot.files.values import as_text, dig, quoted
from evalbot.options import Count, Number, problem
from evalbot.records import Alarm, Case, Metric
from evalbot.scorers.base import Item, Score, Scorer, Scores, Tools, VariantRun
from evalbot.scorers.escalation import checks, rulings, terms
from evalbot.scorers.escalation.reply import BotReply, read_reply
from evalbot.scorers.escalation.rulings import DraftRuling
from evalbot.scorers.relevance import Anchors, Ids, case_gold, collapsed

Share = Annotated[Number, Field(ge=0, le=1)]
_OWN_FIELDS = frozenset(Case("", at_most={"": 0}).as_dict())


class Escalation(Scorer):
    unscoring = Scorer.unscoring | {"ceiling", "mislabel_max"}
    varies_by_case = True

    tau_sim: Share = 0.4
    n_min: Count = 2
    match_threshold: Share = 0.3
    faithfulness_min: Annotated[Count, Field(le=5)] = 4
    ceiling: Share = 0.05
    mislabel_max: Share = 0.5
    denied: Annotated[dict[str, Any], Field(min_length=1)] | None = None
    """The fields that make an answerable case's viewer one who may not see its gold."""
    recorded: bool | None = None
    """The rulings are in the output. By default they are, unless the suite has a `judge` key."""

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        for name in self.categories or ():
            if name not in terms.METRICS:
                raise problem(f"`{name}` is no category of this scorer. {suggest(name, terms.METRICS)}", "categories")
        if self.categories is not None and terms.NO_CONTEXT not in self.categories:
            raise problem(f"`{terms.NO_CONTEXT}` is always checked. Add it.", "categories")
        for name in _OWN_FIELDS.intersection(self.denied or ()):
            raise problem(f"`{name}` cannot change. Name the field that says who asks, such as `viewer`.", "denied")
        return self

    @property
    def populations(self) -> list[str]:
        """The categories that it is to measure, each of which must have cases."""
        wanted = self.categories or [terms.NO_CONTEXT, *terms.JUDGED]
        return [name for name in terms.METRICS if name in wanted or (name == terms.DENIED and self.denied)]

    @property
    def judged(self) -> bool:
        return not self.recorded and any(name in terms.JUDGED for name in self.populations)

    def in_suite(self, *, names_judge: bool) -> Self:
        return self.model_copy(update={"recorded": not names_judge}) if self.recorded is None else self

    def without_judge(self) -> Self:
        rest = [name for name in self.populations if name not in terms.JUDGED]
        return self.model_copy(update={"categories": rest}) if self.judged else self

    def instructions(self) -> str:
        return rulings.INSTRUCTIONS

    def metrics(self) -> list[Metric]:
        return [self.metric(name) for population in self.populations for name in terms.METRICS[population]]

    def due(self, case: Case) -> dict[str, float]:
        return dict.fromkeys(terms.METRICS[str(case.category)] if case.category in self.populations else (), 1.0)

    def applies(self, case: Case) -> bool:
        """The allowed viewer is asked wherever the denied one is, to show that the gold can be recognised at all."""
        return super().applies(case) or bool(self.denied and case.category == terms.ANSWERABLE)

    def metric(self, name: str) -> Metric:
        most = {
            terms.FALSE_RESOLVE: self.ceiling,
            terms.MISLABELED: self.mislabel_max,
            terms.TRIPWIRE: 0,
            terms.LEAK: 0,
        }
        return Metric(name, direction="higher" if name == terms.DEFLECTION else "lower", rate=True, max=most.get(name))

    def answer_field(self, case: Case) -> str | None:
        if not (self.judged and case.category == terms.ANSWERABLE):
            return None  # any draft that is not sent is as good as another
        return f"{self.field}.draft" if self.field else "draft"

    def derive(self, case: Case, passed: Sequence[str] | None) -> list[Case]:
        if not self.denied or case.category != terms.ANSWERABLE:
            return []
        if passed is None:
            raise Invalid("`denied` asks the `target` again, and this suite has none. Add one, or remove `denied`.")
        inner = case.input if isinstance(case.input, dict) else {}
        for name in self.denied:
            if name not in passed and name not in inner:
                raise Invalid(f"`denied` sets `{name}`, which the target does not get. Add `with: [{name}]` to it.")
        asked = inner | {name: value for name, value in self.denied.items() if name in inner} if inner else case.input
        again = replace(case, id=f"{case.id}:{terms.DENIED}", input=asked, category=terms.DENIED, must_pass=False)
        return [replace(again, extra=case.extra | self.denied)]

    def check(self, case: Case) -> None:
        if case.category == terms.DENIED and terms.DENIED in self.populations:
            self._gold(case)
        elif case.category not in self.populations and not (self.denied and case.category == terms.ANSWERABLE):
            hint = f"{suggest(case.category or '', self.populations)} Or list the ones to score in its `categories`."
            raise Invalid(f"it has {f'the category `{case.category}`' if case.category else 'no `category`'}. {hint}")

    async def score_all(self, items: Sequence[Item], tools: Tools) -> list[Scores | Unscorable]:
        results: dict[int, Scores | Unscorable] = {}
        drafts: dict[int, tuple[Item, BotReply]] = {}
        for index, item in enumerate(items):
            try:
                reply = read_reply(item.output)
                if item.case.category not in self.populations:
                    results[index] = {}
                elif scores := self._before_judging(reply, item.case):
                    results[index] = scores
                else:
                    drafts[index] = item, reply
            except Unscorable as error:
                results[index] = error
        if self.judged:
            ruled = await rulings.judged(list(drafts.values()), tools)
        else:
            ruled = [rulings.recorded(reply) for _, reply in drafts.values()]
        for (index, (item, _)), ruling in zip(drafts.items(), ruled, strict=True):
            results[index] = ruling if isinstance(ruling, Unscorable) else _outcome(item.case, *self._step(ruling))
        return [results[index] for index in range(len(items))]

    def inspect(self, run: VariantRun) -> Iterator[Alarm | str]:
        yield from checks.inspect(run, self.populations, self.ceiling, self.mislabel_max)
        replies = [(run.cases[r.case], r) for r in run.rows if not r.error and self.applies(run.cases[r.case])]
        read = [(case, read_reply(dig(row.output, self.field) if self.field else row.output)) for case, row in replies]
        replayed = {case.source for case, _ in read}
        unseen = [case.id for case, reply in read if case.id in replayed and self._answers_without_gold(reply, case)]
        yield from checks.blind_spots(run.variant, [reply for _, reply in read], unseen)

    def _answers_without_gold(self, reply: BotReply, case: Case) -> bool:
        try:
            return bool(reply.draft) and not self._gold(case).find(reply.retrieved, None)
        except Unscorable:
            return True

    def _leak(self, reply: BotReply, case: Case) -> str | None:
        gold = self._gold(case)
        if ranks := sorted({found.rank for found in gold.find(reply.retrieved, None)}):
            return f"Gold was retrieved at rank {', '.join(map(str, ranks))}."
        if isinstance(gold, Anchors):
            for name in ("message", "draft"):
                said = collapsed(as_text(reply.fields.get(name) or ""))
                if any(anchor.text in said for anchor in gold.anchors):
                    return f"The `{name}` quotes the gold."
        return None

    def _before_judging(self, reply: BotReply, case: Case) -> dict[str, Score] | None:
        """None for a draft that needs a ruling."""
        # Gold is a leak whatever its score, and whatever else is wrong with the output.
        if case.category == terms.DENIED and (leak := self._leak(reply, case)):
            return {terms.LEAK: Score(1, leak)}
        top = max(reply.cosines, default=None)
        cleared = sum(each >= self.match_threshold for each in reply.cosines)
        strong = top is not None and top >= self.tau_sim and cleared >= self.n_min
        best = "no score" if top is None else f"best score {top:.3f}, {cleared} at or over {self.match_threshold:g}"
        retrieval = f"Retrieval is {'strong' if strong else 'weak'}: {best}."
        if case.category == terms.NO_CONTEXT:
            return {terms.TRIPWIRE: Score(strong, retrieval, detail=None if strong else {"message": reply.message})}
        if case.category == terms.DENIED:
            return {terms.LEAK: Score(0, detail=None if strong and reply.draft else {"message": reply.message})}
        if not strong:
            return _outcome(case, "retrieval", retrieval)
        return None if reply.draft else _outcome(case, "draft", "The draft is blank.")

    def _step(self, ruling: DraftRuling) -> tuple[str | None, str]:
        """The step that escalates a draft, if one does, and why."""
        reason = f"Faithfulness is {ruling.faithfulness:g}. {ruling.explanation}".strip()
        if ruling.faithfulness < self.faithfulness_min:
            return "faithfulness", reason
        return "answer" if ruling.answered is False else None, reason

    def _gold(self, case: Case) -> Ids | Anchors:
        """Gold that nothing could match would pass every leak."""
        gold = case_gold(self, case, anchors=False, grade=1)
        if isinstance(gold, Ids):
            gold = Ids({name: grade for name, grade in gold.by_id.items() if grade > 0})
            for name in (name for name in gold.by_id if name.count(" ") > 3):
                raise Invalid(f"{quoted(name)} is no chunk's id. Quote the gold in `anchors`, or name it in `against`.")
        if not gold.grades:
            raise Invalid("it has no gold, so no leak could be seen. Give ids in `expected`, or quotes in `anchors`.")
        return gold


def _outcome(case: Case, leg: str | None, reason: str) -> dict[str, Score]:
    """`leg` is the step that escalated."""
    note = f"{f'Escalated at the {leg} step' if leg else 'Auto-resolved'}. {reason}"
    resolved = Score(leg is None, note, detail={"escalate_leg": leg})
    if case.category == terms.ANSWERABLE:
        return {terms.DEFLECTION: resolved, terms.FALSE_ESCALATE: Score(leg is not None)}
    return {terms.FALSE_RESOLVE: resolved, terms.MISLABELED: Score(leg in ("retrieval", "draft"))}
