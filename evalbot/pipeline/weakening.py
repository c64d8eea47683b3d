"""Runs the fixtures of a suite that a pull request edits, to tell whether it got weaker."""

from collections.abc import Iterator, Sequence

from evalbot.audit.bench import Bench
from evalbot.audit.fixtures import gap, tried
from evalbot.audit.mutation.making import Golden, mutants_of, parts_of
from evalbot.errors import Unmeasured, counted, gist, listing
from evalbot.files.values import canonical
from evalbot.records import Finding
from evalbot.running.sides import Sides
from evalbot.suite.fixtures import Fixture

_MUTATED = 1000


async def review_fixtures(sides: Sides) -> tuple[list[Finding], list[str]]:
    """Advisory findings, and notes. What a weaker suite would hide in this change, the base's yardstick finds."""
    head, base = Bench(sides.head), sides.base and Bench(sides.base)
    try:
        if sides.head.suite.spec.start and any(scorer.runs_code for scorer in head.suite.spec.scorers):
            await sides.head.running()  # a merge of shards has not needed its services yet
        lost = await _let_through(head, base) if base else []
        scored = await head.scored()
    except Unmeasured as error:
        return [], [f"The suite's fixtures could not be run. {gist(error)}"]
    explained = {_key(fixture) for fixture in lost}
    results = [(tried(head, fixture, row), row) for fixture, row in scored.items() if _key(fixture) not in explained]
    wrong = [gap(each, row) for each, row in results if each.wrong]
    found = list(_weaker(lost))
    if wrong:
        message = f"{counted(len(wrong), 'fixture')} of the suite went wrong. {wrong[0].message} See `evalbot audit`."
        cases = list(dict.fromkeys(case for each in wrong for case in each.cases))
        found.append(Finding("yardstick", message, cases, blocking=False, detail=wrong[0].detail))
    held = sum(each.result == "pass" for each, _ in results)
    return found, [f"The suite's fixtures were run, and all {held:,} hold."] if held and not found else []


async def _let_through(head: Bench, base: Bench) -> list[Fixture]:
    """The base's bad outputs that it rejects and the head does not, which includes those of a case that is gone."""
    cases = {case.id: case for case in head.suite.cases}
    known = {case.id for case in (head.suite.whole or head.suite).cases}
    bad = [fixture for fixture in base.fixtures if not fixture.good]
    bad += _near_misses(base) if _is_free(head) and _is_free(base) else []
    kept = [fixture for fixture in bad if fixture.case.id in cases]
    rows = await head.grade((cases[fixture.case.id], fixture.output) for fixture in kept)
    suspects = [fixture for fixture, row in zip(kept, rows, strict=True) if not head.rejections(row)]
    suspects += [fixture for fixture in bad if fixture.case.id not in known]
    before = await base.grade((fixture.case, fixture.output) for fixture in suspects)
    return [fixture for fixture, row in zip(suspects, before, strict=True) if base.rejections(row)]


def _is_free(bench: Bench) -> bool:
    """Whether its scorers call neither a model nor a program."""
    return not any(scorer.judged or scorer.runs_code for scorer in bench.suite.spec.scorers)


def _near_misses(bench: Bench) -> list[Fixture]:
    """Good outputs alone would pass any looser suite."""
    scorers, goods = bench.suite.spec.scorers, [fixture for fixture in bench.fixtures if fixture.good][:_MUTATED]
    goldens = (Golden(good.case, "good_output", good.output, parts_of(good.case, scorers)) for good in goods)
    return [Fixture(m.golden.case, m.change.rule, m.output) for golden in goldens for m in mutants_of(golden)]


def _weaker(lost: Sequence[Fixture]) -> Iterator[Finding]:
    if lost:
        labels = listing(dict.fromkeys(fixture.label for fixture in lost), 5)
        message = (
            f"The suite got weaker: it no longer rejects {counted(len(lost), 'bad output')} of the base's: {labels}."
        )
        yield Finding("yardstick", message, list(dict.fromkeys(fixture.case.id for fixture in lost)), blocking=False)


def _key(fixture: Fixture) -> tuple[str, bool, str]:
    return fixture.case.id, fixture.good, canonical(fixture.output)
