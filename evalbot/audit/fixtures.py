"""Each good output must pass, and each bad one must be rejected, by what it names."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from evalbot.audit.bench import Bench
from evalbot.audit.verdict import Check, Gap, Outcome
from evalbot.errors import counted, listing
from evalbot.files.values import as_text
from evalbot.records import Row
from evalbot.suite.fixtures import Fixture

NAME = "Fixtures"
_SHOWN_CHARS = 600


@dataclass(frozen=True, slots=True)
class Tried:
    case: str
    label: str
    good: bool
    fails: str | None
    failed: list[str]
    """The scorers, metrics and stages that rejected it."""
    result: Literal["pass", "rejected", "not rejected", "wrong gate", "skipped"]

    @property
    def wrong(self) -> bool:
        return self.result not in ("pass", "skipped")


def tried(bench: Bench, fixture: Fixture, row: Row) -> Tried:
    failed = bench.rejections(row)
    return Tried(fixture.case.id, fixture.label, fixture.good, fixture.fails, failed, _result(bench, fixture, failed))


def _result(
    bench: Bench, fixture: Fixture, failed: Sequence[str]
) -> Literal["pass", "rejected", "not rejected", "wrong gate", "skipped"]:
    if fixture.good:
        return "rejected" if failed else "pass"
    narrower = {name for scorer in bench.suite.spec.scorers for name in scorer.gates_within(fixture.fails or "")}
    if {fixture.fails, *narrower} & {*failed} or (failed and not fixture.fails):
        return "pass"
    own, whole = (
        {name for scorer in suite.spec.scorers if scorer.applies(fixture.case) for name in scorer.gates()}
        for suite in (bench.suite, bench.suite.whole or bench.suite)
    )
    if fixture.fails in whole - own or (whole - own and not fixture.fails):
        return "skipped"  # it may be the absent judge's to catch
    return "wrong gate" if failed else "not rejected"


async def check(bench: Bench) -> Check:
    scored = await bench.scored()
    if not scored:
        fix = "Give some cases a `good_output`, and `bad_outputs` that are nearly right."
        return Check(
            NAME,
            "NOT USED",
            "No case that is scored here has one.",
            [Gap("medium", "No bad output is known to fail.", fix)],
        )
    results = [tried(bench, fixture, row) for fixture, row in scored.items()]
    gaps = [gap(each, row) for each, row in zip(results, scored.values(), strict=True) if each.wrong]
    goods, bads = (
        [each for each in results if each.good == good and each.result != "skipped"] for good in (True, False)
    )
    tested = {each.case for each in bads}
    untested = [case.id for case in bench.suite.cases if case.id not in tested and not (case.source or case.at_most)]
    result: Outcome = "FAILED" if gaps else "PARTIAL" if untested else "CONFIRMED"
    if untested:
        message = f"Untested, with no bad output that was tried: {counted(len(untested), 'case')}."
        gaps.append(Gap("low", message, "Add `bad_outputs` where a wrong answer would matter.", untested))
    counts = [
        f"{sum(not each.wrong for each in some):,} of {counted(len(some), noun)} {verb}."
        for some, noun, verb in ((goods, "good output", "passed"), (bads, "bad output", "rejected as intended"))
        if some
    ]
    evidence = " ".join(counts) or "Only the judge could try them."
    data = {"fixtures": results, "untested": untested}
    return Check(NAME, result, evidence, gaps, data, shows_failing=any(not each.wrong for each in bads))


def gap(each: Tried, row: Row) -> Gap:
    why = [row.error or "", *(f"{name}: {note}" for name, note in (row.notes or {}).items())]
    detail = "\n".join([as_text(row.output)[:_SHOWN_CHARS], *filter(None, why)])
    if each.good:
        message = f"The good output of `{each.case}` fails {listing(each.failed)}."
        fix = "Correct the output or the case. If a lower score is good enough, set the scorer's `pass_at`."
    elif each.failed:
        message = f"`{each.label}` of `{each.case}` fails the wrong gate: {listing(each.failed)}, not `{each.fails}`."
        fix = f"Make the output right in all but what `{each.fails}` checks, or correct its `fails`."
    else:
        message = f"`{each.label}` of `{each.case}` is not rejected: it passes every scorer."
        fix = f"Tighten {f'`{each.fails}`' if each.fails else 'a scorer, or add one,'} until it fails."
    return Gap("high", message, fix, [each.case], detail)
