"""The kinds of claim, and what makes each one worth another round."""

from collections.abc import Collection, Iterator, Sequence
from math import inf, sqrt

from evalbot.gate.draws import CaseDraws, design_effect, mean, sign, variance
from evalbot.gate.sequential import Claim, Estimate, Proof, Setting, Want

LIKELY = 2.5
"""The log odds, 12 to 1, from which the base is worth running. Below them its history stands in for it."""
STALE_LOW, STALE_HIGH = 1.5, 3.0
"""By how many standard errors history may be under and over the base's fresh scores, and still steer. One that is too
low hides a drop, and one that is too high only costs calls."""
LEAST_RATE = 0.2
"""A case that has always been steady is still drawn in this share of the rounds, since the change may upset it."""
UPSET = 1 / 3
"""A drop that is worth finding adds about this share of the usual variance to the cases that have far to fall."""
SLIPS = 0.2
"""A case that moved is followed as if one of its draws in five were a slip."""
LASTING = 0.6
"""The share of a case's move that must last. The base's planned score may have been a lucky one."""
RECOVERY = 0.25
"""A case that makes up this share of its fall is not broken. It fails more often, which the test of its cell sees."""


class _Steered(Claim):
    """While the history agrees with the base, it stands in for it."""

    def __init__(self, cases: Sequence[CaseDraws], proof: Proof, setting: Setting, warm: bool) -> None:
        super().__init__(cases, proof, setting)
        self.warm = warm
        self.drift = Estimate(0.0, 0.0)
        """By how much the base is under its history."""
        self._past = [(len(case.past), mean(case.past)) if warm and case.past else (0, 0.0) for case in cases]

    def _seen(self, variances: Sequence[float]) -> tuple[Estimate, bool]:
        """The drop by all that is known, and whether more draws of the head alone would tell much."""
        sides = list(zip(self._sample(self.pairs), self._sample(self.rounds), self._past, variances, strict=True))
        drift = spread = 0.0
        for (case, count), _, (runs, level), noise in sides:
            if runs:
                drift += level - mean(case.base.scores[:count])
                spread += noise * (1 / count + 1 / runs)
        self.drift = Estimate(self.proof.way * drift, sqrt(spread))
        trusted = self.warm and -STALE_LOW <= self.drift.z <= STALE_HIGH
        drop = spread = 0.0
        for (case, old), (_, new), (runs, level), noise in sides:
            runs *= trusted
            drop += (sum(case.base.scores[:old]) + runs * level) / (old + runs) - mean(case.head.scores[:new])
            spread += noise * (1 / (old + runs) + 1 / new)
        return Estimate(self.proof.way * drop, sqrt(spread)), trusted and 2 * self.rounds < max(self._past)[0]


class CellClaim(_Steered):
    """The mean of a cell fell. It looks for a drop of so many standard `errors` of one run."""

    def __init__(self, cases: Sequence[CaseDraws], proof: Proof, setting: Setting, errors: float) -> None:
        super().__init__(cases, proof, setting, warm=2 * sum(bool(case.past) for case in cases) > len(cases))
        self.hopeful = False
        """The change is known to do something."""
        self.noise = 0.0
        """The standard error of one side's run."""
        self._errors = errors
        self._usual = [variance(case.past) for case in cases] if self.warm else []
        self._expected = _upset(self._usual, [level for _, level in self._past]) if self.warm else []
        # Neyman's allocation: a case is drawn in proportion to its standard deviation.
        if self.warm and (high := sorted(self._expected)[len(cases) * 9 // 10]):
            shares = (min(1.0, max(LEAST_RATE, sqrt(each / high))) for each in self._expected)
            self._rates = [share if case.past else 1.0 for case, share in zip(cases, shares, strict=True)]
        self._steer()

    @property
    def is_open(self) -> bool:
        """A whole round of both sides needs even odds. That keeps a change of nothing under two further runs."""
        return super().is_open and (self.hopeful or self._alone or self.odds > 0)

    def _steer(self) -> None:
        variances = [
            self._expected[at]
            if self.warm and case.past
            else variance(case.base.scores[: self.pairs + 1], case.head.scores[: self.rounds + 1])
            if self.rounds
            else case.drop**2 / 2
            for at, case in enumerate(self.cases)
        ]
        seen, on_history = self._seen(variances)
        self.noise = sqrt(sum(self._usual or variances))
        size = self._errors * self.noise
        self.odds = seen.odds(size, max(size / 2, self.proof.limit))
        self._alone = on_history and self.odds < LIKELY


class CaseClaim(_Steered):
    """One case broke, or was mended if `fall` is negative."""

    picked = True

    def __init__(self, case: CaseDraws, fall: float, bar: float, setting: Setting, warm: bool) -> None:
        super().__init__([case], Proof(bar, max(0.0, LASTING * fall), way=sign(fall)), setting, warm)
        self._fall = fall
        self._steer()

    def _steer(self) -> None:
        size = abs(self._fall)
        noise = SLIPS * (1 - SLIPS) * size**2
        seen, on_history = self._seen([noise])
        if self._fall > 0:
            down = Estimate(RECOVERY * size - self._recovery(self.rounds), sqrt(noise / (self.rounds + 1)))
            self.odds = min(seen.odds(size, self.proof.limit), down.odds(size, 0.0))
        else:  # a mend that is missed makes a trade red, so a smaller one is looked for
            self.odds = seen.odds(LASTING * size, LASTING * size / 2)
        self._alone = not self.rounds or (on_history and self.odds < LIKELY)

    def _holds(self, known: Collection[CaseDraws]) -> bool:
        return (self._fall < 0 or self._recovery(self.pairs) <= RECOVERY * self._fall) and super()._holds(known)

    def _recovery(self, rounds: int) -> float:
        scores = self.cases[0].head.scores
        return mean(scores[: rounds + 1]) - scores[0]


class GainClaim(Claim):
    """The cases that rose are better all together, though none need be by itself."""

    picked = True

    def __init__(self, cases: Sequence[CaseDraws], bar: float, setting: Setting) -> None:
        super().__init__(cases, Proof(bar, way=-1), setting)

    def _steer(self) -> None:
        """It looks for a gain of one standard error of a round. With no difference at all, there is none."""
        estimate = self.estimate()
        size = estimate.error * sqrt(self.pairs)
        self.odds = estimate.odds(size, size / 2) if size else inf if self.pairs < self._setting.fewest else -inf


class _AgainstBaseline(Claim):
    """The base is one old draw, which may have been a lucky one. So only the head is drawn, and more is asked of it."""

    def advance(self, known: Collection[CaseDraws] = ()) -> None:
        if self.is_open:
            self.rounds = min(len(case.head.scores) for case in self.cases) - 1
            self._steer()

    def wanted(self) -> Iterator[Want]:
        count = 1 + min(self._most, self.rounds + self._setting.step(self.rounds))
        return (Want(case.case, count, 1) for case in self.cases if self.is_open)


class BaselineCaseClaim(_AgainstBaseline):
    """All of a case's draws are on one side of the baseline, and further from it than from each other."""

    def __init__(self, case: CaseDraws, setting: Setting) -> None:
        super().__init__([case], Proof(inf, way=sign(case.drop)), setting)
        self._most = setting.most

    def _steer(self) -> None:
        gaps = [self.proof.way * drop for drop in (self.cases[0].drop, *self.cases[0].fresh_drops)]
        apart = sign(2 * min(gaps) - max(gaps)) >= 0
        self.odds, self.proven = inf if apart else -inf, apart and self.rounds >= self._most


class BaselineCellClaim(_AgainstBaseline):
    """The planned run alone must prove it, and then it must come back."""

    def __init__(self, cases: Sequence[CaseDraws], proof: Proof, setting: Setting) -> None:
        super().__init__(cases, proof, setting)
        self._most = self._setting.fewest
        self.odds = inf if self.estimate().z >= proof.bar else -inf

    def _steer(self) -> None:
        if self.rounds >= self._most:
            proof, together = self.proof, design_effect((case.head, self.rounds + 1) for case in self.cases)
            spread = sum(variance(case.head.scores) for case in self.cases) * together
            fresh = Estimate(proof.way * sum(mean(case.fresh_drops) for case in self.cases), sqrt(spread))
            # Where whole runs swing, the baseline's may have, and its many cases are then only one piece of evidence.
            self.odds, self.proven = -inf, fresh.over(proof.limit) > max(proof.margin, proof.bar * (together > 2))


def _upset(variances: Sequence[float], levels: Sequence[float]) -> list[float]:
    """The variances to expect if the suite did get worse."""
    lowest, extra = min(levels), UPSET * mean(variances)
    room = mean(levels) - lowest
    heights = ((level - lowest) / room if sign(room) else 1.0 for level in levels)
    return [each + extra * height for each, height in zip(variances, heights, strict=True)]
