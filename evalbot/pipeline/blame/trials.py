"""Whether the base with some of the hunks is broken: Wald's sequential test, on fresh runs."""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from itertools import product
from math import ceil, sqrt

from evalbot.errors import Unmeasured
from evalbot.pipeline.blame.witnesses import Probe, Witness
from evalbot.records import Row

PATIENCE = 6
"""A test is given up after this many times the runs that it was expected to need."""
FEWEST_PROOFS, MOST_PROOFS = 6, 24
"""The runs of each code that a proof starts with, and doubles up to."""
HOPELESS, PROVEN = 1.0, 3.3
"""In standard errors. Chance passes the second once in 2,000."""

Hunks = frozenset[int]
Ask = Callable[[Hunks, Mapping[Witness, int]], Awaitable[Sequence[Row] | None]]
"""Runs the base with these hunks in new processes, each case so many times. None if that code does not run."""


class Outcome(Enum):
    BROKEN = "broken"
    FINE = "fine"
    UNRESOLVED = "unresolved"
    """It does not run, or its runs do not tell."""


class OutOfRuns(Unmeasured):
    pass


@dataclass
class _Tally:
    odds: float = 0.0
    runs: int = 0
    errors: int = 0
    broken: int = 0


@dataclass
class Trials:
    ask: Ask
    most_calls: int
    calls: int = 0
    _tallies: defaultdict[tuple[Hunks, Witness], _Tally] = field(default_factory=lambda: defaultdict(_Tally))
    _dead: set[Hunks] = field(default_factory=set)

    async def outcomes(self, hunks: Hunks, probes: Sequence[Probe], bar: float) -> list[Outcome]:
        """`bar` is the log odds that decide. Earlier runs of the same code count."""
        while wanted := {w: runs for probe in probes if (runs := self._lacking(hunks, probe, bar)) for w in probe}:
            await self._run(hunks, wanted)
        return [self._outcome(hunks, probe, bar) for probe in probes]

    async def differ(self, broken: Hunks, fine: Hunks, probe: Probe) -> bool:
        """Whether new runs show that the first code is worse than the second, whatever the earlier runs said.

        This is a score test of two shares. It assumes nothing about the probe, which may be only a flaky case.
        """
        for key in product((broken, fine), probe):
            self._tallies.pop(key, None)
        runs, more = 0, max(2, ceil(FEWEST_PROOFS / len(probe)))
        while runs < MOST_PROOFS:
            for hunks in (broken, fine):
                await self._run(hunks, dict.fromkeys(probe, more))
            runs = more = runs + more
            counts = [[self._tallies[hunks, witness].broken for hunks in (broken, fine)] for witness in probe]
            spread = sum((a + b) * (1 - (a + b) / (2 * runs)) for a, b in counts)
            z = sum(a - b for a, b in counts) / sqrt(spread) if spread else 0.0
            if not HOPELESS < z < PROVEN:
                return z >= PROVEN
        return False

    def looks_fine(self, hunks: Hunks, witness: Witness) -> bool:
        return self._tallies[hunks, witness].odds < 0

    async def _run(self, hunks: Hunks, wanted: Mapping[Witness, int]) -> None:
        if self.calls + sum(wanted.values()) > self.most_calls:
            raise OutOfRuns(f"The search may ask for {self.most_calls:,} answers, which were not enough.")
        if (rows := await self.ask(hunks, wanted)) is None:
            self._dead.add(hunks)
            return
        self.calls += sum(wanted.values())
        for witness, runs in wanted.items():
            self._tallies[hunks, witness].runs += runs
        witnesses = {(witness.case, witness.variant): witness for witness in wanted}
        for row in (row for row in rows if not row.fault):
            witness = witnesses[row.case, row.variant]
            tally, odds = self._tallies[hunks, witness], witness.weigh(row)
            tally.odds += odds or 0.0
            tally.errors += odds is None
            tally.broken += odds is not None and odds > 0

    def _lacking(self, hunks: Hunks, probe: Probe, bar: float) -> int:
        tally, strength = self._of(hunks, probe), sum(witness.strength for witness in probe)
        if self._crashes(hunks, tally) or abs(tally.odds) >= bar:
            return 0
        left = PATIENCE * ceil(bar / strength) - tally.runs // len(probe)
        return max(0, min(left, ceil((bar - abs(tally.odds)) / strength)))

    def _outcome(self, hunks: Hunks, probe: Probe, bar: float) -> Outcome:
        tally = self._of(hunks, probe)
        if self._crashes(hunks, tally) or abs(tally.odds) < bar:
            return Outcome.UNRESOLVED
        return Outcome.BROKEN if tally.odds > 0 else Outcome.FINE

    def _crashes(self, hunks: Hunks, tally: _Tally) -> bool:
        return hunks in self._dead or 2 * tally.errors > tally.runs

    def _of(self, hunks: Hunks, probe: Probe) -> _Tally:
        some = [self._tallies[hunks, witness] for witness in probe]
        return _Tally(sum(t.odds for t in some), sum(t.runs for t in some), sum(t.errors for t in some))
