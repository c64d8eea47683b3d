"""Runs the fixtures of a suite that a pull request edits, to tell whether it got weaker."""

from collections.abc import Sequence

from evalbot.errors import Unmeasured, counted, gist, listing
from evalbot.files.values import canonical
from evalbot.gate.verdict import Remark
from evalbot.pipeline.plan import Plan
from evalbot.records import Finding, Row
from evalbot.running.fixtures import Tried, explained, rejections, ruled, tried
from evalbot.running.yardstick import Yardstick
from evalbot.scorers.mutation.making import Golden, mutants_of, parts_of
from evalbot.suite.fixtures import Fixture, fixtures_of
from evalbot.suite.model import Suite

_MUTATED = 1000


async def review_fixtures(plan: Plan) -> list[Remark]:
    """Its findings are advisory. What a weaker suite would hide in this change, the base's yardstick finds."""
    head, by_base = plan.own.yardstick, plan.by_base
    fixtures = fixtures_of(plan.suite)
    try:
        if plan.suite.spec.start and any(scorer.calls_out for scorer in plan.suite.spec.scorers):
            await plan.experiment.start_head()  # a merge of shards has not needed its services yet
        lost = await _let_through(head, by_base.yardstick) if by_base and by_base.reference else []
        rows = await ruled(head, ((fixture.case, fixture.output) for fixture in fixtures))
    except Unmeasured as error:
        return [f"The suite's fixtures could not be run. {gist(error)}"]
    told = set(map(_key, lost))
    results = []
    for fixture, row in zip(fixtures, rows, strict=True):
        if _key(fixture) not in told:
            results.append((tried(head, fixture, row), row))
    found: list[Remark] = [*_weaker(lost), *_gone_wrong(results)]
    held = sum(each.result == "pass" for each, _ in results)
    if held and not found:
        return [f"The suite's fixtures were run, and all {held:,} hold."]
    return found


def _weaker(lost: Sequence[Fixture]) -> list[Finding]:
    if not lost:
        return []
    labels = listing(dict.fromkeys(fixture.label for fixture in lost), 5)
    message = f"The suite got weaker: it no longer rejects {counted(len(lost), 'bad output')} of the base's: {labels}."
    return [Finding("yardstick", message, list(dict.fromkeys(fixture.case.id for fixture in lost)), blocking=False)]


def _gone_wrong(results: Sequence[tuple[Tried, Row]]) -> list[Finding]:
    wrong = [(each, row) for each, row in results if each.wrong]
    if not wrong:
        return []
    first, row = wrong[0]
    cases = list(dict.fromkeys(each.case for each, _ in wrong))
    message = f"{counted(len(wrong), 'fixture')} of the suite went wrong. {first.complaint} See `evalbot audit`."
    return [Finding("yardstick", message, cases, blocking=False, detail=explained(row))]


async def _let_through(head: Yardstick, base: Yardstick) -> list[Fixture]:
    """The base's bad outputs that it rejects and the head does not, which includes those of a case that is gone."""
    cases = {case.id: case for case in head.cases}
    known = {case.id for case in (head.suite.whole or head.suite).cases}
    bad = _bad_outputs(base.suite, with_near_misses=_is_free(head.suite) and _is_free(base.suite))
    kept = [fixture for fixture in bad if fixture.case.id in cases]
    rows = await ruled(head, ((cases[fixture.case.id], fixture.output) for fixture in kept))
    suspects = [fixture for fixture, row in zip(kept, rows, strict=True) if not rejections(head, row)]
    suspects += [fixture for fixture in bad if fixture.case.id not in known]
    before = await ruled(base, ((fixture.case, fixture.output) for fixture in suspects))
    return [fixture for fixture, row in zip(suspects, before, strict=True) if rejections(base, row)]


def _bad_outputs(suite: Suite, with_near_misses: bool) -> list[Fixture]:
    fixtures = fixtures_of(suite)
    bad = [fixture for fixture in fixtures if not fixture.good]
    return bad + _near_misses(suite, fixtures) if with_near_misses else bad


def _is_free(suite: Suite) -> bool:
    """Whether its scorers call neither a model nor a program."""
    return not any(scorer.judged or scorer.calls_out for scorer in suite.spec.scorers)


def _near_misses(suite: Suite, fixtures: list[Fixture]) -> list[Fixture]:
    """Good outputs alone would pass any looser suite."""
    goods = [fixture for fixture in fixtures if fixture.good][:_MUTATED]
    goldens = (Golden(good.case, "good_output", good.output, parts_of(good.case, suite.spec.scorers)) for good in goods)
    return [Fixture(m.golden.case, m.change.rule, m.output) for golden in goldens for m in mutants_of(golden)]


def _key(fixture: Fixture) -> tuple[str, bool, str]:
    return fixture.case.id, fixture.good, canonical(fixture.output)
