"""Gets the gate the rounds of re-runs that it asks for."""

from collections import Counter
from collections.abc import Mapping

from evalbot.calls import BASE, Call
from evalbot.errors import Unmeasured, gist
from evalbot.gate.gains import Gains
from evalbot.gate.reruns import Reruns, Round
from evalbot.pipeline.plan import Matchup, Plan
from evalbot.running.progress import task
from evalbot.running.sides.side import Side

_OTHER_CASES = 100
"""Added to the series of a whole run whose cases are not the head's. Such a run cannot be pieced together from two."""
_OWN_RERUNS = 400
"""Added to the series of the base's yardstick if it must score each re-run before the next begins."""


async def answer_rounds(reruns: Reruns | Gains, plan: Plan, matchup: Matchup) -> None:
    """Until the gate asks for no more, or a round cannot be had."""
    if not reruns.round:
        return
    store = plan.experiment.answers
    allowed = matchup.max_reruns * sum(map(len, matchup.calls().values()))
    numbering = _Numbering(plan, matchup)
    try:
        with task(plan.experiment.progress, f"{plan.suite.name}: re-runs"):
            while wanted := reruns.round:
                calls = numbering.calls_of(wanted)
                needed = store.reruns_needed(calls)
                if needed and store.reruns_of(matchup.sides) + needed > allowed:
                    raise Unmeasured(f"More re-runs would pass `max_reruns`, which is {matchup.max_reruns:g}.")
                rows = await plan.rows(matchup, calls)
                if wanted.base and not rows.reference:
                    check_reference(matchup)
                reruns.add(*rows)
    except Unmeasured as error:
        reruns.stop(gist(error))


def check_reference(matchup: Matchup) -> None:
    """Raise `Unmeasured` if the reference, which has answered before, has failed since."""
    if matchup.reference and matchup.reference.failure:
        raise Unmeasured(f"The base could not be run again: {matchup.reference.failure.message}")


class _Numbering:
    """Numbers each case's re-runs from 0, so that the base's yardstick finds those of the head's in the store."""

    def __init__(self, plan: Plan, matchup: Matchup) -> None:
        self._matchup = matchup
        self._cases = {case.id: case for case in matchup.yardstick.cases}
        self._has_heads_cases = self._cases.keys() == {case.id for case in plan.own.yardstick.cases}
        self._asked: Counter[tuple[Side, str, str | None, int]] = Counter()

    def calls_of(self, wanted: Round) -> dict[Side, list[Call]]:
        candidate, reference = self._matchup.candidate, self._matchup.reference
        calls = {candidate: self._calls(candidate, wanted.head, wanted)}
        if reference and wanted.base:
            calls[reference] = self._calls(reference, wanted.base, wanted)
        return calls

    def _calls(self, side: Side, counts: Mapping[tuple[str, str | None], int], wanted: Round) -> list[Call]:
        series = wanted.series
        if wanted.whole and not self._has_heads_cases:
            series += _OTHER_CASES
        if self._matchup.yardstick.name == BASE and self._matchup.yardstick.may_read_state:
            series += _OWN_RERUNS
        variants = {variant.label: variant for variant in side.variants}
        calls = []
        for (case, label), count in counts.items():
            first = self._asked[side, case, label, series]
            self._asked[side, case, label, series] += count
            fresh = (case, label) not in wanted.replayed
            for repeat in range(first, first + count):
                call = Call.rerun(self._cases[case], variants[label], series, repeat, fresh)
                calls.append(call.of(self._matchup.yardstick.name))
        return calls
