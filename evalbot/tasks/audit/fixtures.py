"""The audit's check of a suite's good and bad outputs."""

from evalbot.errors import counted
from evalbot.records import Row
from evalbot.running.fixtures import Tried, explained, tried
from evalbot.tasks.audit.bench import Bench
from evalbot.tasks.audit.verdict import Gap, Section, outcome

NAME = "Fixtures"


async def check(bench: Bench) -> Section:
    scored = await bench.scored()
    if not scored:
        fix = "Give some cases a `good_output`, and `bad_outputs` that are nearly right."
        gap = Gap("medium", "No bad output is known to fail.", fix)
        return Section(NAME, "NOT USED", "No case that is scored here has one.", [gap])
    results = [tried(bench.yardstick, fixture, row) for fixture, row in scored.items()]
    gaps = [_gap(each, row) for each, row in zip(results, scored.values(), strict=True) if each.wrong]
    bads = [each for each in results if not each.good and each.result != "skipped"]
    tested = {each.case for each in bads}
    untested = [case.id for case in bench.suite.cases if case.id not in tested and not (case.source or case.at_most)]
    result = outcome(failed=bool(gaps), in_doubt=bool(untested))
    if untested:
        message = f"Untested, with no bad output that was tried: {counted(len(untested), 'case')}."
        gaps.append(Gap("low", message, "Add `bad_outputs` where a wrong answer would matter.", untested))
    data = {"fixtures": results, "untested": untested}
    return Section(NAME, result, _evidence(results), gaps, data, shows_failing=any(not each.wrong for each in bads))


def _evidence(results: list[Tried]) -> str:
    goods = [each for each in results if each.good and each.result != "skipped"]
    bads = [each for each in results if not each.good and each.result != "skipped"]
    counts = [
        f"{sum(not each.wrong for each in some):,} of {counted(len(some), noun)} {verb}."
        for some, noun, verb in ((goods, "good output", "passed"), (bads, "bad output", "rejected as intended"))
        if some
    ]
    return " ".join(counts) or "Only the judge could try them."


def _gap(each: Tried, row: Row) -> Gap:
    if each.good:
        fix = "Correct the output or the case. If a lower score is good enough, set the scorer's `pass_at`."
    elif each.failed:
        fix = f"Make the output right in all but what `{each.fails}` checks, or correct its `fails`."
    else:
        fix = f"Tighten {f'`{each.fails}`' if each.fails else 'a scorer, or add one,'} until it fails."
    return Gap("high", each.complaint, fix, [each.case], explained(row))
