"""The sequential tests against a live base: of a cell's mean, of one case, and of a group of gains.

All three use the significance test in `sequential.py`. Each has its own log odds, to decide when to stop for futility.
"""

from collections.abc import Collection, Sequence
from math import inf, log, sqrt
from typing import NamedTuple

from evalbot.gate.draws import CaseDraws, mean, sign, variance
from evalbot.gate.sequential import Criterion, Design, DropEstimate, SequentialTest

RUN_BASE_LOG_ODDS = 2.5
"""From odds of 12 to 1 for a real drop, the base is worth running. At lower odds, its history is used instead."""
ODDS_AGAINST_PER_RUN = 0.4
"""A cell's test goes on while the odds against a real drop are under this times the recorded runs. The longer the
history, the further the head alone can settle a doubt, so a harmless change costs about the same with any."""
HISTORY_TOO_LOW_Z = 1.5
HISTORY_TOO_HIGH_Z = 3.0
"""By how many standard errors the history may be under and over the base's fresh scores, and still be used. A history
that is too low hides a drop, while one that is too high only costs calls."""
MIN_SAMPLING_RATE = 0.2
"""A case that has always been steady is still drawn in this share of the rounds, since the change may make it vary."""
EXTRA_VARIANCE_IF_REGRESSED = 1 / 3
"""A drop that is worth finding adds about this share of the mean variance, most of it to the cases that score high."""
ASSUMED_FLAKE_RATE = 0.2
"""The odds for a single case assume that one of its draws in five goes the other way by chance."""
MIN_LASTING_SHARE = 0.6
"""The share of a case's move that the re-runs must show. The base's planned score may have been a lucky one."""
MAX_RECOVERY = 0.25
"""A case that makes up more than this share of its fall in re-runs is flaky, not broken. The test of
its cell sees that the case fails more often."""


class _Past(NamedTuple):
    """One case's recorded scores on the default branch."""

    runs: int = 0
    mean: float = 0.0


class _GuidedByHistory(SequentialTest):
    """A test whose odds count the default branch's history as draws of the base, as long as the two agree."""

    def __init__(self, cases: Sequence[CaseDraws], criterion: Criterion, design: Design, has_history: bool) -> None:
        super().__init__(cases, criterion, design)
        self.has_history = has_history
        self.drift = DropEstimate(0.0, 0.0)
        """By how much the base is under its history."""
        self._pasts = [
            _Past(len(case.past), mean(case.past)) if has_history and case.past else _Past() for case in cases
        ]

    def _estimate_from_all_draws(self, variances: Sequence[float]) -> DropEstimate:
        """Estimate the drop from the pairs, the head's unpaired draws and the history, and set `drift`."""
        self.drift = self._drift_from_history(variances)
        pasts = self._pasts if self._trusts_history() else [_Past()] * len(self.cases)
        samples = zip(self._sample(self.paired_rounds), self._sample(self.head_rounds), pasts, variances, strict=True)
        drop = total_variance = 0.0
        for (case, base_draws), (_, head_draws), past, noise in samples:
            base_count = base_draws + past.runs
            base_mean = (sum(case.base.scores[:base_draws]) + past.runs * past.mean) / base_count
            drop += base_mean - mean(case.head.scores[:head_draws])
            total_variance += noise * (1 / base_count + 1 / head_draws)
        return DropEstimate(self.criterion.direction * drop, sqrt(total_variance))

    def _drift_from_history(self, variances: Sequence[float]) -> DropEstimate:
        drift = total_variance = 0.0
        for (case, count), past, noise in zip(self._sample(self.paired_rounds), self._pasts, variances, strict=True):
            if past.runs:
                drift += past.mean - mean(case.base.scores[:count])
                total_variance += noise * (1 / count + 1 / past.runs)
        return DropEstimate(self.criterion.direction * drift, sqrt(total_variance))

    def _trusts_history(self) -> bool:
        return self.has_history and -HISTORY_TOO_LOW_Z <= self.drift.z <= HISTORY_TOO_HIGH_Z

    def _trusted_runs(self) -> int:
        return max(past.runs for past in self._pasts) if self._trusts_history() else 0

    def _history_can_stand_in(self) -> bool:
        """Whether the head alone is worth drawing: the base is known better, and a proof is not yet likely."""
        return self.head_rounds < self._trusted_runs() and self.log_odds < RUN_BASE_LOG_ODDS


class CellTest(_GuidedByHistory):
    """The hypothesis that the mean of a cell fell."""

    def __init__(self, cases: Sequence[CaseDraws], criterion: Criterion, design: Design, effect_size: float) -> None:
        """`effect_size` is the drop that is looked for, in standard errors of one run."""
        has_history = 2 * sum(bool(case.past) for case in cases) > len(cases)
        super().__init__(cases, criterion, design, has_history)
        self.effect_expected = False
        """The change is known to do something, so the test goes on at less than even odds."""
        self.run_stderr = 0.0
        """The standard error of the sum of one side's run."""
        self._effect_size = effect_size
        self._past_variances: list[float] = []
        self._expected_variances: list[float] = []
        if has_history:
            self._past_variances = [variance(case.past) for case in cases]
            self._expected_variances = _variances_if_regressed(self._past_variances, [p.mean for p in self._pasts])
            self._sampling_rates = _neyman_rates(cases, self._expected_variances)
        self._update()

    @property
    def is_open(self) -> bool:
        """With no history, a round needs even odds. That keeps the cost of a harmless change under two further runs."""
        least_log_odds = -log(max(1.0, ODDS_AGAINST_PER_RUN * self._trusted_runs()))
        return super().is_open and (self.effect_expected or self.log_odds > least_log_odds)

    def _update(self) -> None:
        variances = [self._variance_of(index, case) for index, case in enumerate(self.cases)]
        estimate = self._estimate_from_all_draws(variances)
        self.run_stderr = sqrt(sum(self._past_variances or variances))
        sought = self._effect_size * self.run_stderr
        self.log_odds = estimate.log_odds(sought, midpoint=max(sought / 2, self.criterion.tolerance))
        self._head_only = self._history_can_stand_in()

    def _variance_of(self, index: int, case: CaseDraws) -> float:
        """The best guess at the variance of one draw: from the history, else the re-runs, else the planned pair."""
        if self.has_history and case.past:
            return self._expected_variances[index]
        if self.head_rounds:
            return variance(case.base.scores[: self.paired_rounds + 1], case.head.scores[: self.head_rounds + 1])
        return case.drop**2 / 2


class CaseTest(_GuidedByHistory):
    """The hypothesis that one case broke, or that it was mended if `fall` is negative."""

    selected_by_planned_run = True

    def __init__(self, case: CaseDraws, fall: float, critical_z: float, design: Design, has_history: bool) -> None:
        criterion = Criterion(critical_z, tolerance=max(0.0, MIN_LASTING_SHARE * fall), direction=sign(fall))
        super().__init__([case], criterion, design, has_history)
        self._fall = fall
        self._update()

    def _update(self) -> None:
        size = abs(self._fall)
        noise = ASSUMED_FLAKE_RATE * (1 - ASSUMED_FLAKE_RATE) * size**2
        estimate = self._estimate_from_all_draws([noise])
        if self._fall > 0:
            # A broken case is both worse than the base and still down. The weaker of the two odds counts.
            recovery_left = MAX_RECOVERY * size - self._recovery(self.head_rounds)
            still_down = DropEstimate(recovery_left, sqrt(noise / (self.head_rounds + 1)))
            self.log_odds = min(estimate.log_odds(size, self.criterion.tolerance), still_down.log_odds(size, 0.0))
        else:
            # A mend that is missed makes a trade red, so a smaller one is looked for.
            sought = MIN_LASTING_SHARE * size
            self.log_odds = estimate.log_odds(sought, midpoint=sought / 2)
        self._head_only = not self.head_rounds or self._history_can_stand_in()

    def _is_significant(self, known: Collection[CaseDraws]) -> bool:
        if self._fall > 0 and self._recovery(self.paired_rounds) > MAX_RECOVERY * self._fall:
            return False
        return super()._is_significant(known)

    def _recovery(self, rounds: int) -> float:
        """By how much the head's mean after these rounds is above its planned score."""
        scores = self.cases[0].head.scores
        return mean(scores[: rounds + 1]) - scores[0]


class GainTest(SequentialTest):
    """The hypothesis that the cases which rose are better all together, though none need be by itself."""

    selected_by_planned_run = True

    def __init__(self, cases: Sequence[CaseDraws], critical_z: float, design: Design) -> None:
        super().__init__(cases, Criterion(critical_z, direction=-1), design)

    def _update(self) -> None:
        estimate = self.estimate()
        sought = estimate.stderr * sqrt(self.paired_rounds)  # one standard error of a single round
        if sought:
            self.log_odds = estimate.log_odds(sought, midpoint=sought / 2)
        elif self.paired_rounds < self._design.min_rounds:
            self.log_odds = inf
        else:  # no re-run has shown any difference
            self.log_odds = -inf


def _variances_if_regressed(variances: Sequence[float], means: Sequence[float]) -> list[float]:
    """Each case's variance, plus a share that grows with how far its mean could fall."""
    extra = EXTRA_VARIANCE_IF_REGRESSED * mean(variances)
    lowest = min(means)
    mean_height = mean(means) - lowest
    heights = [(each - lowest) / mean_height if sign(mean_height) else 1.0 for each in means]
    return [each + extra * height for each, height in zip(variances, heights, strict=True)]


def _neyman_rates(cases: Sequence[CaseDraws], variances: Sequence[float]) -> list[float]:
    """Neyman's allocation: a case is drawn in proportion to its standard deviation.

    The noisiest tenth of the cases, and those with no history, are drawn in every round.
    """
    ninth_decile = sorted(variances)[len(cases) * 9 // 10]
    if not ninth_decile:
        return [1.0] * len(cases)
    return [
        min(1.0, max(MIN_SAMPLING_RATE, sqrt(each / ninth_decile))) if case.past else 1.0
        for case, each in zip(cases, variances, strict=True)
    ]
