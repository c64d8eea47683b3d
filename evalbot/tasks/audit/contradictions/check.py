"""The audit's row on whether the cases agree with each other."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from pydantic import StrictBool
from typing_extensions import TypedDict

from evalbot.errors import Invalid, Unmeasured, Unscorable, counted, listing
from evalbot.llm.base import OverBudget
from evalbot.scorers import judging
from evalbot.scorers.base import Inquiry, Item
from evalbot.scorers.hints import score_hints
from evalbot.suite.model import Suite
from evalbot.tasks.audit.bench import Bench
from evalbot.tasks.audit.contradictions import ledger
from evalbot.tasks.audit.contradictions.pairs import Candidate, health
from evalbot.tasks.audit.contradictions.search import Search
from evalbot.tasks.audit.verdict import SEVERITIES, Gap, Section, outcome

NAME = "Contradictions"
MOST = 200
"""The search stops at this many open pairs."""
_SHOWN_CHARS = 500
_FOUND = {
    "expectations": "ask the same and expect different things",
    "facts": "state facts that conflict",
    "duplicate": "are duplicates",
}
_INSTRUCTIONS = (
    "You check two statements from the cases of one test suite. Each comes with its case's input. Rule whether they "
    "conflict: whether no system could be right by both. They do not if they are about different things or "
    "conditions, or if one is only more exact. Explain your ruling in a sentence."
)
_SCHEMA = judging.record({"explanation": judging.TEXT, "conflict": judging.TRUTH})


async def check(bench: Bench) -> Section:
    suite = bench.suite.whole or bench.suite
    search = Search(suite)
    gaps = []
    unread = False
    try:
        resolved = ledger.read(suite)
    except Invalid as error:
        resolved = {}
        unread = True
        gaps.append(Gap("high", "The ledger cannot be read, so no pair is resolved.", "Mend it.", detail=error.message))
    pairs, capped = _collect(search, resolved)
    judged = _has_judge(suite)
    if judged:
        gaps += await _ask_judge(bench, pairs)
    if capped:
        gaps.append(Gap("medium", f"The search stopped at {MOST} open pairs.", "Deal with these, and audit again."))
    hints = score_hints(case for case in suite.cases if not case.source) if judged else {}
    if hints:
        gaps.append(_hint_gap(hints))
    gaps += [_gap(suite, pair) for pair in pairs if pair.open]
    gaps.sort(key=lambda gap: SEVERITIES.index(gap.severity))
    if search.cases < 2 and not gaps:
        return Section(NAME, "NOT USED", "There are no two cases to compare.")
    failed = unread or (bench.strict and (capped or any(pair.open for pair in pairs)))
    result = outcome(failed=failed, in_doubt=bool(gaps))
    summary = health([pair for pair in pairs if pair.kind != "duplicate"])
    data = {"health": summary, "pairs": pairs, "hints": hints, "complete": not (capped or search.thinned)}
    return Section(NAME, result, _evidence(search, pairs, summary), gaps, data, measured=not unread)


def _has_judge(suite: Suite) -> bool:
    return "judge" in suite.spec.model_fields_set or any(scorer.judged for scorer in suite.spec.scorers)


async def _ask_judge(bench: Bench, pairs: list[Candidate]) -> list[Gap]:
    """Have the judge rule on the open conflicts. There is a gap if it could not rule on all."""
    doubtful = [pair for pair in pairs if pair.open and pair.kind != "duplicate"]
    if not (bench.judging and doubtful) or not (problem := await _rule_on(bench, doubtful)):
        return []
    left = counted(sum(pair.status == "candidate" for pair in doubtful), "candidate")
    return [Gap("medium", f"The judge gave no ruling on {left}.", "Read them yourself.", detail=problem)]


def _hint_gap(hints: dict[str, str]) -> Gap:
    message = f"The reference of {listing(hints, 5)} tells the judge the score: `{next(iter(hints.values()))}`."
    return Gap("medium", message, "Describe only a good answer there.", list(hints))


def _collect(search: Search, resolved: dict[str, ledger.Resolution]) -> tuple[list[Candidate], bool]:
    pairs: list[Candidate] = []
    unresolved = 0
    for pair in search:
        if pair.id in resolved:
            pair.status = "resolved"
            pair.resolution = resolved[pair.id].reason
        elif (unresolved := unresolved + 1) > MOST:
            return pairs, True
        pairs.append(pair)
    return pairs, False


def _evidence(search: Search, pairs: list[Candidate], summary: dict[str, Any]) -> str:
    duplicates = sum(pair.open for pair in pairs if pair.kind == "duplicate")
    text = f"{counted(summary['unresolved'], 'open conflict')} and {counted(duplicates, 'duplicate')}"
    text += f" in {counted(search.cases, 'case')}"
    for status in ("confirmed", "dismissed", "resolved"):
        if count := sum(pair.status == status for pair in pairs):
            text += f", {count:,} {status}"
    if summary["unresolved"]:
        types = ", ".join(f"{count:,} {name}" for name, count in summary["by_type"].items() if count)
        text += f" ({types}; most in {listing(summary['most_contradicted_entities'])})"
    thinned = " Many references are alike, so each was compared with its nearest only." if search.thinned else ""
    return f"{text}. The method is lexical, and misses paraphrases.{thinned}"


def _gap(suite: Suite, pair: Candidate) -> Gap:
    found = f"{listing(pair.cases[:2])} {_FOUND[pair.kind]}"
    lines = [f"{case}: {text[:_SHOWN_CHARS]}" for case, text in zip(pair.cases, pair.texts, strict=False)]
    detail = "\n".join(lines + ([f"The judge: {pair.resolution}"] if pair.resolution else []))
    keep = f"`evalbot audit {suite.name} --resolve {pair.id} --reason TEXT`"
    if pair.kind == "duplicate":
        return Gap("low", f"{found}.", f"Delete one, or keep both with {keep}.", pair.cases, detail)
    message = f"{pair.status.capitalize()} ({pair.type}): {found}: {pair.why}."
    fix = f"Correct one. If both are right, run {keep}."
    return Gap("high" if pair.status == "confirmed" else "medium", message, fix, pair.cases, detail)


def resolve(suites: list[Suite], wanted: str, reason: str) -> list[str]:
    """Returns the names of the ledgers that it wrote."""
    found = [(suite, pair) for suite in suites if (pair := next((p for p in Search(suite) if p.id == wanted), None))]
    if not found:
        names = listing(suite.name for suite in suites)
        raise Invalid(f"No pair in {names} has the id `{wanted}`. Run `evalbot audit` to see the open ones.")
    for suite, pair in found:
        ledger.resolve(suite, pair, reason)
    return [ledger.source(suite).name for suite, _ in found]


class _ConflictRuling(TypedDict):
    explanation: str
    conflict: StrictBool


async def _rule_on(bench: Bench, pairs: Sequence[Candidate]) -> str | None:
    """The judge confirms or dismisses each. Returns why some are still candidates, if any is."""
    cases = {case.id: case for case in (bench.suite.whole or bench.suite).cases}
    read = partial(judging.read_reply, shape=_ConflictRuling)
    problems: list[str] = []

    def inquiry(pair: Candidate) -> Inquiry[_ConflictRuling]:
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
