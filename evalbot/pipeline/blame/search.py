"""Finds the smallest sets of hunks that cause a drop, by delta debugging (Zeller and Hildebrandt, 2002)."""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from math import log
from typing import NamedTuple

from evalbot.errors import Unmeasured
from evalbot.pipeline.blame.probes import Probe, WorseCase
from evalbot.pipeline.blame.trials import Health, Hunks, Trials

SEARCH_THRESHOLDS = (log(15), log(200), log(2000))
"""The log odds that decide a step of the search. A search whose result is not confirmed restarts with the next."""
STRICT_THRESHOLD = log(1000)
"""The log odds that a step needs to keep a hunk in a set, so that one unlucky run names no innocent hunk."""
MOST_UNEXPLAINED = 2
"""Once this many probes are left without a cause, the others are not tried."""
_MOST_PAIRED = 8
"""Among at most this many hunks, every pair is tried."""

Test = Callable[[Hunks], Awaitable[bool | None]]
"""A question about a set of hunks. The answer is None where it cannot be told."""


class FoundCause(NamedTuple):
    hunks: Hunks
    restores: list[WorseCase]
    """The cases that are fine again once `hunks` are reverted from the head."""


async def search(
    trials: Trials, count: int, probes: Sequence[Probe], likely: Hunks = frozenset()
) -> AsyncIterator[FoundCause]:
    """The causes, one by one, among `count` hunks. Raises `Unmeasured` if it has to leave cases unexplained.

    The `likely` hunks are tried first. If they break a probe by themselves, the others are not searched for it.
    """
    whole = frozenset(range(count))
    pending = list(probes)
    unexplained: list[str] = []
    while pending and len(unexplained) < MOST_UNEXPLAINED:
        try:
            to_break, to_restore = await _cause(trials, whole, likely, pending[0])
        except _NoCause as why:
            unexplained.append(why.message)
            del pending[0]
            continue
        # The same hunks explain each other probe that is fine without them, and broken by them.
        without = whole - to_restore
        restored = await _those_that_are(Health.FINE, trials, without, pending)
        explained = await _those_that_are(Health.BROKEN, trials, to_break, restored)
        cases = [worse for probe in explained for worse in probe if trials.looks_fine(without, worse)]
        yield FoundCause(to_restore, cases)
        pending = [probe for probe in pending[1:] if probe not in explained]
    if unexplained:
        raise Unmeasured(unexplained[0])


async def _those_that_are(wanted: Health, trials: Trials, hunks: Hunks, probes: Sequence[Probe]) -> list[Probe]:
    healths = await trials.health(hunks, probes, SEARCH_THRESHOLDS[0])
    return [probe for probe, health in zip(probes, healths, strict=True) if health is wanted]


class _NoCause(Unmeasured):
    pass


@dataclass(frozen=True)
class _Tests:
    """What a set of hunks does to one probe."""

    trials: Trials
    whole: Hunks
    probe: Probe
    threshold: float

    async def breaks(self, hunks: Hunks) -> bool | None:
        """Whether the base is broken when these hunks are applied to it."""
        [health] = await self.trials.health(hunks, [self.probe], self.threshold)
        return None if health is Health.UNRESOLVED else health is Health.BROKEN

    async def restores(self, hunks: Hunks) -> bool | None:
        """Whether the head is fine when these hunks are reverted from it."""
        broken = await self.breaks(self.whole - hunks)
        return None if broken is None else not broken


async def _cause(trials: Trials, whole: Hunks, likely: Hunks, probe: Probe) -> tuple[Hunks, Hunks]:
    """The hunks that break the base when applied, and the hunks that restore the head when reverted.

    The second set is smaller where the rest of the change cannot run without some hunks of the first.
    """
    strict = _Tests(trials, whole, probe, STRICT_THRESHOLD)
    for threshold in SEARCH_THRESHOLDS:
        tests = _Tests(trials, whole, probe, threshold)
        broken = await tests.breaks(whole) or await strict.breaks(whole)
        if broken is None:
            raise _NoCause("A new checkout of the change does not run, or its runs are too unsteady to tell.")
        if not broken:
            raise _NoCause("The drop does not show when the worse cases run alone, in a new checkout of the change.")
        to_break, to_restore = await _suspects(tests, strict, likely)
        known = trials.whole_is_proven and to_restore == whole
        proven = known or await trials.prove_worse(to_break, whole - to_restore, probe)
        if proven and await tests.breaks(to_break) and await tests.restores(to_restore):
            return to_break, to_restore
    raise _NoCause("No set of hunks both broke the cases and restored them in fresh runs.")


async def _suspects(tests: _Tests, strict: _Tests, likely: Hunks) -> tuple[Hunks, Hunks]:
    """What `_cause` returns, before it is confirmed."""
    among = likely if likely and await tests.breaks(likely) else tests.whole
    steps = [hunks async for hunks in _grown(tests.breaks, frozenset(), among)]
    enough = await _pruned(steps[-1], strict.breaks)
    restored = await tests.restores(enough) or await strict.restores(enough)
    if restored:
        return enough, enough
    # The head may not run once all of `enough` is reverted. Then try reverting only the hunks that were found first.
    core = steps[0] & enough
    if restored is None and core and await tests.restores(core):
        return enough, core

    async def causes(hunks: Hunks) -> bool | None:
        return await strict.restores(hunks) and await strict.breaks(hunks)

    # Another hunk breaks the same cases, or does not run without these.
    wider = enough
    async for hunks in _grown(tests.restores, enough, tests.whole):
        wider = hunks
    found = await _pruned(wider, causes)
    return found, found


async def _grown(test: Test, found: Hunks, most: Hunks) -> AsyncIterator[Hunks]:
    """Grow `found`, which fails `test`, toward `most`, which passes. Yields each set, until one passes."""
    while found != most:
        # While the set does not run, any addition that still does not is as good as one that runs and fails.
        lenient = bool(found) and await test(found) is None
        failing, most = await _isolated(test, found, most, lenient)
        found |= most - failing
        yield found
        if await test(found):
            return


async def _isolated(test: Test, failing: Hunks, passing: Hunks, lenient: bool) -> tuple[Hunks, Hunks]:
    """Narrows the difference between a set that fails the test and a larger one that passes it.

    With `lenient`, a set that cannot be tested counts as failing.
    """
    for part in _parts(sorted(passing - failing)):
        for hunks in (failing | part, passing - part):
            passed = await test(hunks)
            if passed:
                return await _isolated(test, failing, hunks, lenient)
            if passed is not None or lenient:
                return await _isolated(test, hunks, passing, lenient)
    return failing, passing


def _parts(hunks: Sequence[int]) -> Iterator[Hunks]:
    """Halves, then quarters and so on, while none runs by itself. Last come pairs, such as a name and its use."""
    size = len(hunks)
    while size > 1:
        size = (size + 1) // 2
        yield from (frozenset(hunks[at : at + size]) for at in range(0, len(hunks), size))
    if 2 < len(hunks) <= _MOST_PAIRED:
        yield from map(frozenset, combinations(hunks, 2))


async def _pruned(hunks: Hunks, test: Test) -> Hunks:
    """The hunks, less each one without which the rest still pass the test."""
    for hunk in sorted(hunks):
        if len(hunks) > 1 and await test(hunks - {hunk}):
            hunks -= {hunk}
    return hunks
