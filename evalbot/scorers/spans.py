"""The `spans` scorer: whether the places that an output cites in a document state the facts that they are cited for."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Any, Self

from pydantic import Field, StrictBool
from typing_extensions import TypedDict

from evalbot.errors import Unscorable, counted
from evalbot.files.source import Source
from evalbot.files.values import clipped, quoted
from evalbot.records import Case, Metric, Row
from evalbot.scorers import judging, span_labels
from evalbot.scorers.base import Inquiry, Item, Labelled, Score, Scorer, Scores, Tools, Vote
from evalbot.scorers.locations import Document, Malformed, Span, read_document, read_spans

TIGHT = 3
"""The least tightness with which a span passes."""
_RAW = "fact_location_rate_raw"
_VERIFIED = (_RAW, "fact_location_rate_verified", "verified_span_precision")
_GROUNDED = (_RAW, "fact_location_rate_grounded", "grounded_span_precision")
_SCHEMA = judging.record({"explanation": judging.TEXT, "entailed": judging.TRUTH, "tightness_score": judging.GRADE})
_SHOWN = 10


class _SpanRuling(TypedDict):
    explanation: str
    entailed: StrictBool
    tightness_score: judging.Grade


@dataclass(frozen=True, slots=True)
class _Claim:
    """A span, and what is known of it so far."""

    span: Span | Malformed
    failure: str | None
    ruling: Mapping[str, Any] | None = None


class Spans(Scorer):
    varies_by_case = True

    context_chars: Annotated[int, Field(strict=True, ge=0, le=100_000)] = 120
    """How much the judge sees on each side of a span."""
    judge: bool = True

    @property
    def judged(self) -> bool:
        return self.judge

    def without_judge(self) -> Self:
        return self.model_copy(update={"judge": False})

    def instructions(self) -> str:
        return (
            "Someone marked a span of a document as the place that states a fact. You get the fact, the span, and "
            "the text just before and after it. Explain in a sentence, then give two rulings.\n"
            "entailed: whether the span, read with the text around it, states the fact, in any words. It does not if "
            "a name, number, date or condition differs, or if the text denies the fact or only raises it.\n"
            "tightness_score: how closely the span itself fits the words that state the fact. "
            "5: those words and no others; a bare value is enough if the text around it says what it is. "
            "4: a few more words. 3: the whole sentence or line, with other matter in it. "
            "2: several sentences, or only a part of the words. 1: far more, or none of those words. "
            "If the fact is not stated, give 1."
        )

    @property
    def names(self) -> list[str]:
        """Of its metrics: facts with any span, facts with a passing one, and passing spans."""
        return [f"{self.name}_{name}" if self.name else name for name in (_VERIFIED if self.judge else _GROUNDED)]

    def metrics(self) -> list[Metric]:
        return [self.metric(name) for name in self.names]

    def metric(self, name: str) -> Metric:
        return replace(super().metric(name), rate=True)

    def due(self, case: Case) -> dict[str, float]:
        return dict.fromkeys(self.names, 1.0) | dict.fromkeys(self.names[:2], len(read_document(case.input).facts))

    def check(self, case: Case) -> None:
        read_document(case.input)

    async def score_all(self, items: Sequence[Item], tools: Tools) -> list[Scores | Unscorable]:
        documents = [read_document(item.case.input) for item in items]
        claims = list(map(_claims, documents, items))
        inquiries = {
            (at, claim.span): self._inquiry(items[at], documents[at], claim.span)
            for at, some in enumerate(claims)
            if self.judge and not isinstance(some, Unscorable)
            for claim in some
            if claim.failure is None and isinstance(claim.span, Span)
        }
        results = await tools.judge(list(inquiries.values())) if inquiries else []
        judged = [some if isinstance(some, Unscorable) else {claim.span: claim for claim in some} for some in claims]
        for (at, span), votes in zip(inquiries, results, strict=True):
            if isinstance(votes, Unscorable):
                judged[at] = votes
            elif isinstance(by_span := judged[at], dict):
                by_span[span] = _ruled(span, votes)
        return [
            some if isinstance(some, Unscorable) else self._scores(document, list(some.values()))
            for document, some in zip(documents, judged, strict=True)
        ]

    def spans_of(self, row: Row) -> list[dict[str, Any]]:
        """What it kept about each span of a scored row."""
        return list((row.details or {}).get(self.names[-1], {}).get("spans", ()))

    def review(self, rows: Sequence[Row], cases: Mapping[str, Case]) -> Iterator[str]:
        """Case cards show only what changed, so the failed spans are named here too."""
        failed = dict.fromkeys(
            f"Failed span in {quoted(row.case)}{f' ({quoted(row.variant)})' if row.variant else ''}: {_told(span)}"
            for row in rows
            for span in self.spans_of(row)
            if span["failure"]
        )
        yield from list(failed)[:_SHOWN]
        if len(failed) > _SHOWN:
            yield f"{counted(len(failed) - _SHOWN, 'more span')} failed. `result.json` has each, in its context."

    def read_labels(self, source: Source) -> tuple[Self, Sequence[Metric], list[Labelled]]:
        """Each labelled span is scored as an output of its own, so the judge is asked just as in a run."""
        judging_all = self.model_copy(update={"judge": True, "field": None, "categories": None})
        metrics = (Metric("entailed"), Metric("tightness_score", 1, 5, pass_at=TIGHT))
        return judging_all, metrics, span_labels.read_labelled(source)

    def compared(self, item: Labelled, row: Row) -> dict[str, Any]:
        """A line for the calibration report. Under `judge` it has the score for each label, and an `explanation`."""
        ruling = self.spans_of(row)[0]
        about = {"id": item.case.id, "fact": item.case.input["facts"][0]["text"], "context": ruling["context"]}
        judge = {name: ruling[name] for name in (*item.labels, "explanation")}
        return {"format": 1, **about, "label": item.labels, "judge": judge}

    def _inquiry(self, item: Item, document: Document, span: Span) -> Inquiry[_SpanRuling]:
        before, inside, after = document.window(span, self.context_chars)
        material = {"fact": document.facts[span.fact], "before": before, "span": inside, "after": after}
        prompt = judging.prompt(self.instructions(), material, _SCHEMA)
        return Inquiry(item, prompt, partial(judging.read_reply, shape=_SpanRuling))

    def _scores(self, document: Document, claims: Sequence[_Claim]) -> dict[str, Score]:
        """Each is weighted by its denominator, so that the mean over documents pools the counts."""
        raw, located, precision = self.names
        passing = [claim for claim in claims if claim.failure is None]
        scores = {}
        if document.facts:
            scores[raw] = _share(document, claims, "no span")
            scores[located] = _share(document, passing, "no passing span")
        if claims:
            kept = [_kept(document, claim) for claim in claims]
            note = "\n".join(_told(span) for span in kept if span["failure"])
            scores[precision] = Score(len(passing) / len(claims), note or None, len(claims), {"spans": kept})
        return scores


def _claims(document: Document, item: Item) -> list[_Claim] | Unscorable:
    try:
        return [_Claim(span, document.flaw(span)) for span in read_spans(item.output)]
    except Unscorable as error:
        return error


def _ruled(span: Span, votes: Sequence[Vote[_SpanRuling]]) -> _Claim:
    """Entailment takes a majority, and tightness is the median. The explanation is of a vote that agrees."""
    rulings = [vote.ruling for vote in votes]
    entailed = judging.middle((vote.model, vote.ruling["entailed"]) for vote in votes) > 0.5
    tightness = judging.middle((vote.model, vote.ruling["tightness_score"]) for vote in votes)
    nearest = min(rulings, key=lambda each: (each["entailed"] != entailed, abs(each["tightness_score"] - tightness)))
    failure = None
    if not entailed:
        failure = "not entailed"
    elif tightness < TIGHT:
        failure = f"loose (tightness {tightness:g})"
    ruling = {"entailed": entailed, "tightness_score": tightness, "explanation": nearest["explanation"]}
    return _Claim(span, failure, ruling)


def _share(document: Document, claims: Iterable[_Claim], lack: str) -> Score:
    found = {claim.span.fact for claim in claims}
    total = len(document.facts)
    missing = [quoted(fact) for fact in document.facts if fact not in found]
    return Score((total - len(missing)) / total, f"{lack} for {', '.join(missing)}" if missing else None, total)


def _kept(document: Document, claim: _Claim) -> dict[str, Any]:
    span = claim.span
    place = {"start": span.start, "end": span.end, "context": document.excerpt(span)} if isinstance(span, Span) else {}
    return {"fact": span.fact, **place, "failure": claim.failure, **(claim.ruling or {})}


def _told(span: Mapping[str, Any]) -> str:
    """A failed span in its context, with why it failed."""
    fact = "no fact" if span["fact"] is None else quoted(span["fact"])
    where = f" at {span['start']}-{span['end']}, `{span['context']}`" if "context" in span else ""
    return f"{fact}{where}: {span['failure']}. {clipped(span.get('explanation', ''), 200).replace('`', '')}".rstrip()
