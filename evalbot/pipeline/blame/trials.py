"""Whether the base with some of the hunks is broken: Wald's sequential probability ratio test, on fresh runs."""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from itertools import product
from math import ceil, sqrt

from evalbot.errors import Unmeasured
from evalbot.pipeline.blame.probes import Probe, WorseCase
from evalbot.records import Row

PATIENCE = 6
"""A test is given up once it has had this many times the runs that it was expected to need."""
FIRST_PROOF_RUNS = 6
MOST_PROOF_RUNS = 24
"""`prove_worse` starts with `FIRST_PROOF_RUNS` of each revision, and doubles them up to `MOST_PROOF_RUNS`."""
FUTILITY_Z = 1.0
SIGNIFICANCE_Z = 3.3
"""`prove_worse` gives up at `FUTILITY_Z`, and succeeds at `SIGNIFICANCE_Z`, which chance passes once in 2,000."""

Hunks = frozenset[int]
"""The numbers of the hunks that are applied to the base."""
RunCases = Callable[[Hunks, Mapping[WorseCase, int]], Awaitable[Sequence[Row] | None]]
"""Runs the base with these hunks in new processes, each case as often as given. None if that code does not run."""


class Health(Enum):
    BROKEN = "broken"
    FINE = "fine"
    UNRESOLVED = "unresolved"
    """The code does not run, or its runs do not tell."""


class OutOfRuns(Unmeasured):
    pass


@dataclass
class _Tally:
    """The runs of one case, or of one probe, with one set of hunks."""

    log_odds: float = 0.0
    """The log odds that the base with these hunks is broken."""
    runs: int = 0
    errors: int = 0
    failures: int = 0


@dataclass
class Trials:
    """All the runs of one search, which may ask for `most_calls` answers."""

    run_cases: RunCases
    most_calls: int
    calls: int = 0
    whole_is_proven: bool = False
    """Fresh runs have shown already that all the hunks together do harm."""
    _tallies: defaultdict[tuple[Hunks, WorseCase], _Tally] = field(default_factory=lambda: defaultdict(_Tally))
    _cannot_run: set[Hunks] = field(default_factory=set)

    async def health(self, hunks: Hunks, probes: Sequence[Probe], threshold: float) -> list[Health]:
        """Each probe's health with these hunks, run until its log odds pass `threshold`. Earlier runs count."""
        while True:
            needed = [(probe, self._runs_needed(hunks, probe, threshold)) for probe in probes]
            wanted = {worse: runs for probe, runs in needed if runs for worse in probe}
            if not wanted:
                return [self._health(hunks, probe, threshold) for probe in probes]
            await self._run(hunks, wanted)

    async def prove_worse(self, broken: Hunks, fine: Hunks, probe: Probe) -> bool:
        """Whether new runs show that the hunks `broken` do worse than the hunks `fine`. Earlier runs are dropped.

        This score test of two proportions assumes no failure rates, since the probe may be only a flaky case.
        """
        for key in product((broken, fine), probe):
            self._tallies.pop(key, None)
        runs = 0
        while runs < MOST_PROOF_RUNS:
            more = runs or max(2, ceil(FIRST_PROOF_RUNS / len(probe)))
            for hunks in (broken, fine):
                await self._run(hunks, dict.fromkeys(probe, more))
            runs += more
            z = self._z_score(broken, fine, probe, runs)
            if not FUTILITY_Z < z < SIGNIFICANCE_Z:
                return z >= SIGNIFICANCE_Z
        return False

    def looks_fine(self, hunks: Hunks, worse: WorseCase) -> bool:
        return self._tallies[hunks, worse].log_odds < 0

    async def _run(self, hunks: Hunks, wanted: Mapping[WorseCase, int]) -> None:
        if self.calls + sum(wanted.values()) > self.most_calls:
            raise OutOfRuns(f"The search may ask for {self.most_calls:,} answers, which were not enough.")
        rows = await self.run_cases(hunks, wanted)
        if rows is None:
            self._cannot_run.add(hunks)
            return
        self.calls += sum(wanted.values())
        for worse, runs in wanted.items():
            self._tallies[hunks, worse].runs += runs
        by_key = {(worse.case, worse.variant): worse for worse in wanted}
        for row in rows:
            if row.fault:
                continue
            worse = by_key[row.case, row.variant]
            tally = self._tallies[hunks, worse]
            log_odds = worse.log_odds(row)
            if log_odds is None:
                tally.errors += 1
            else:
                tally.log_odds += log_odds
                tally.failures += log_odds > 0

    def _z_score(self, broken: Hunks, fine: Hunks, probe: Probe, runs: int) -> float:
        difference, variance = 0, 0.0
        for worse in probe:
            first, second = self._tallies[broken, worse].failures, self._tallies[fine, worse].failures
            difference += first - second
            variance += (first + second) * (1 - (first + second) / (2 * runs))
        return difference / sqrt(variance) if variance else 0.0

    def _runs_needed(self, hunks: Hunks, probe: Probe, threshold: float) -> int:
        """How many more runs each of the probe's cases needs. 0 once the test is decided, or given up."""
        tally = self._total(hunks, probe)
        if self._crashes(hunks, tally) or abs(tally.log_odds) >= threshold:
            return 0
        information = sum(worse.information for worse in probe)
        allowed = PATIENCE * ceil(threshold / information) - tally.runs // len(probe)
        return max(0, min(allowed, ceil((threshold - abs(tally.log_odds)) / information)))

    def _health(self, hunks: Hunks, probe: Probe, threshold: float) -> Health:
        tally = self._total(hunks, probe)
        if self._crashes(hunks, tally) or abs(tally.log_odds) < threshold:
            return Health.UNRESOLVED
        return Health.BROKEN if tally.log_odds > 0 else Health.FINE

    def _crashes(self, hunks: Hunks, tally: _Tally) -> bool:
        return hunks in self._cannot_run or 2 * tally.errors > tally.runs

    def _total(self, hunks: Hunks, probe: Probe) -> _Tally:
        tallies = [self._tallies[hunks, worse] for worse in probe]
        return _Tally(
            log_odds=sum(tally.log_odds for tally in tallies),
            runs=sum(tally.runs for tally in tallies),
            errors=sum(tally.errors for tally in tallies),
        )
