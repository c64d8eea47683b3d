"""Finds the smallest sets of hunks that cause a drop, by delta debugging (Zeller and Hildebrandt, 2002)."""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from math import log
from typing import NamedTuple

from evalbot.errors import Unmeasured
from evalbot.pipeline.blame.trials import Hunks, Outcome, Trials
from evalbot.pipeline.blame.witnesses import Probe, Witness

STEERING = (log(15), log(200), log(2000))
"""The log odds that decide a step of the search. After a wrong turn it starts again, and asks for more."""
SURE = log(1000)
"""Those that keep a hunk in a set, so that a slip names no innocent one."""
MOST_MISSES = 2
"""After so many cases without a cause, the others are not tried."""
_PAIRED = 8

Test = Callable[[Hunks], Awaitable[bool | None]]
"""None where it cannot be told."""


class Found(NamedTuple):
    hunks: Hunks
    restores: list[Witness]
    """The cases that are fine again without them."""


async def search(trials: Trials, count: int, probes: Sequence[Probe]) -> AsyncIterator[Found]:
    """The causes, one by one, among `count` hunks. Raises `Unmeasured` if it has to leave cases unexplained."""
    whole, pending, misses = frozenset(range(count)), list(probes), list[str]()
    while pending and len(misses) < MOST_MISSES:
        try:
            applied, reverted = await _cause(trials, whole, pending[0])
        except _NoCause as why:
            misses.append(why.message)
            del pending[0]
            continue
        fine = await trials.outcomes(whole - reverted, pending, STEERING[0])
        restored = [probe for probe, outcome in zip(pending, fine, strict=True) if outcome is Outcome.FINE]
        broken = await trials.outcomes(applied, restored, STEERING[0])
        own = [probe for probe, outcome in zip(restored, broken, strict=True) if outcome is Outcome.BROKEN]
        yield Found(reverted, [w for probe in own for w in probe if trials.looks_fine(whole - reverted, w)])
        pending = [probe for probe in pending[1:] if probe not in own]
    if misses:
        raise Unmeasured(misses[0])


class _NoCause(Unmeasured):
    pass


@dataclass(frozen=True)
class _Tests:
    """What a set of hunks does to one probe."""

    trials: Trials
    whole: Hunks
    probe: Probe
    bar: float

    async def breaks(self, hunks: Hunks) -> bool | None:
        """When they are applied to the base."""
        [outcome] = await self.trials.outcomes(hunks, [self.probe], self.bar)
        return None if outcome is Outcome.UNRESOLVED else outcome is Outcome.BROKEN

    async def restores(self, hunks: Hunks) -> bool | None:
        """When they are reverted from the head."""
        broken = await self.breaks(self.whole - hunks)
        return None if broken is None else not broken


async def _cause(trials: Trials, whole: Hunks, probe: Probe) -> tuple[Hunks, Hunks]:
    """The hunks to apply and those to revert. They differ where other hunks need a part of the first to run."""
    sure = _Tests(trials, whole, probe, SURE)
    for bar in STEERING:
        tests = _Tests(trials, whole, probe, bar)
        if not (broken := await tests.breaks(whole) or await sure.breaks(whole)):
            if broken is None:
                raise _NoCause("A new checkout of the change does not run, or its runs are too unsteady to tell.")
            raise _NoCause("The drop does not show when the worse cases run alone, in a new checkout of the change.")
        applied, reverted = await _suspects(tests, sure)
        differ = await trials.differ(applied, whole - reverted, probe)
        if differ and await tests.breaks(applied) and await tests.restores(reverted):
            return applied, reverted
    raise _NoCause("No set of hunks both broke the cases and restored them in fresh runs.")


async def _suspects(tests: _Tests, sure: _Tests) -> tuple[Hunks, Hunks]:
    steps = [hunks async for hunks in _grown(tests.breaks, frozenset(), tests.whole)]
    enough = await _pruned(steps[-1], sure.breaks)
    restored = await tests.restores(enough) or await sure.restores(enough)
    if restored:
        return enough, enough
    if restored is None and (core := steps[0] & enough) and await tests.restores(core):
        return enough, core

    async def causes(hunks: Hunks) -> bool | None:
        return await sure.restores(hunks) and await sure.breaks(hunks)

    # Another hunk breaks the same cases, or does not run without these.
    wider = [enough, *[hunks async for hunks in _grown(tests.restores, enough, tests.whole)]][-1]
    found = await _pruned(wider, causes)
    return found, found


async def _grown(test: Test, found: Hunks, most: Hunks) -> AsyncIterator[Hunks]:
    """Ever larger sets from `found`, which fails the test, up to one that passes it, as `most` does."""
    while found != most:
        # While the set does not run, any addition that still does not is as good as one that runs and fails.
        lenient = bool(found) and await test(found) is None
        failing, most = await _isolated(test, found, most, lenient)
        found |= most - failing
        yield found
        if await test(found):
            return


async def _isolated(test: Test, failing: Hunks, passing: Hunks, lenient: bool) -> tuple[Hunks, Hunks]:
    """Narrows the difference between a set that fails the test and a larger one that passes it."""
    for part in _parts(sorted(passing - failing)):
        for hunks in (failing | part, passing - part):
            if (passed := await test(hunks)) is not None or lenient:
                return await _isolated(test, *((failing, hunks) if passed else (hunks, passing)), lenient)
    return failing, passing


def _parts(hunks: Sequence[int]) -> Iterator[Hunks]:
    """Halves, then quarters and so on, while none runs by itself. Last come pairs, such as a name and its use."""
    size = len(hunks)
    while size > 1:
        size = (size + 1) // 2
        yield from (frozenset(hunks[at : at + size]) for at in range(0, len(hunks), size))
    if 2 < len(hunks) <= _PAIRED:
        yield from map(frozenset, combinations(hunks, 2))


async def _pruned(hunks: Hunks, test: Test) -> Hunks:
    for hunk in sorted(hunks):
        if len(hunks) > 1 and await test(hunks - {hunk}):
            hunks -= {hunk}
    return hunks
