"""Which single cases of a noisy column broke, and which got better."""

from collections.abc import Callable, Iterable, Sequence
from math import fsum

from evalbot.gate.checks import Check
from evalbot.gate.claims import BaselineCaseClaim, BaselineCellClaim, CaseClaim, GainClaim
from evalbot.gate.draws import CaseDraws, mean, sign
from evalbot.gate.sequential import Claim, Proof, Setting, Want, bar

CASE_CHANCE = 0.003
"""Of a false proof that a case broke, or of one that it was mended. All cases, metrics and variants share it."""
NOTABLE = 0.25
"""A case is followed if it moved by this share of the metric's range, or by enough to break a rule by itself."""
RELIABLE = 0.75
"""A case is a reliable one if its history is this share of its planned move, or of the range, away from the head."""
OFFSET = 0.75
"""Once single mends make up this share of the breaks, no further gains are looked for."""
PROMISING = 3
"""After so many pairs, a break that has held every time starts the search for mends."""

Exceeded = Callable[[Iterable[tuple[CaseDraws, float]]], list[Check]]
"""Gives the checks that some drops alone would break."""


class Movers:
    """After each round, `assess` sets what is known so far, and what is `wanted` next."""

    def __init__(self, cases: Sequence[CaseDraws], span: float | None, exceeded: Exceeded, setting: Setting) -> None:
        self._exceeded, self._setting = exceeded, setting
        suspects = [(case, *_move(case, span)) for case in cases]
        suspects = [
            (case, fall, reliable)
            for case, fall, reliable in suspects
            if sign(fall) and ((span and abs(fall) >= NOTABLE * span) or exceeded([(case, abs(fall))]))
        ]
        self._falls = {case: fall for case, fall, _ in suspects}
        self._breaks, self._mends = (self._claims([s for s in suspects if sign(s[1]) == way]) for way in (1, -1))
        level, risen = bar(CASE_CHANCE / setting.columns), [case for case in cases if sign(case.drop) < 0]
        gains = BaselineCellClaim(cases, Proof(level, way=-1), setting) if setting.baseline else None
        self._gains = [gains or GainClaim(risen, level, setting)] if risen else []
        self.broke: list[CaseDraws] = []
        self.mended: list[CaseDraws] = []
        """Each is proven by itself."""
        self.gained: list[CaseDraws] = []
        """Those, and the cases that are proven better only as a group."""
        self.settled = True
        """No more cases can turn out to be better."""
        self.suspected: list[Check] = []
        """The checks that cases which may yet be proven would break."""
        self.wanted: list[Want] = []
        self.to_name: list[Want] = []
        """The draws of the cases that have been worse every time."""
        self.plainly = False
        """Those would break a check."""

    def assess(self, rising: bool) -> None:
        """`rising` where a cell rose so far that it would be marked as better."""
        breaks = _standing(self._breaks)
        flawless = [claim for claim in breaks if all(drop > 0 for drop in claim.cases[0].fresh_drops)]
        held = {claim for claim in flawless if claim.pairs >= PROMISING}
        promising = [claim for claim in breaks if claim.proven or claim in held]
        searching = bool(self._exceeded((claim.cases[0], claim.cases[0].mean_drop) for claim in promising))
        mends = _standing(self._mends if searching else [])
        offset = searching and -lasting(_proven(mends)) >= lasting(claim.cases[0] for claim in promising) * OFFSET
        gains = _standing(self._gains if rising or (searching and not offset) else [])
        self.broke, self.mended, self.gained = map(_proven, (breaks, mends, mends + gains))
        self.settled = all(claim.proven for claim in mends + gains)
        suspected, plainly = (
            self._exceeded((c.cases[0], self._falls[c.cases[0]]) for c in x) for x in (breaks, flawless)
        )
        self.wanted = [want for claim in (breaks if suspected else []) + mends + gains for want in claim.wanted()]
        self.to_name = [want for claim in flawless for want in claim.wanted()] if suspected else []
        self.suspected, self.plainly = suspected if self.wanted else [], bool(plainly and self.wanted)

    def _claims(self, suspects: Sequence[tuple[CaseDraws, float, bool]]) -> list[Claim]:
        if self._setting.baseline:
            return [BaselineCaseClaim(case, self._setting) for case, *_ in suspects]
        level = bar(CASE_CHANCE / self._setting.columns / max(1, len(suspects)))
        return [CaseClaim(case, fall, level, self._setting, reliable) for case, fall, reliable in suspects]


def lasting(cases: Iterable[CaseDraws]) -> float:
    """By how much the re-runs of these cases are worse in all."""
    return fsum(mean(case.fresh_drops) for case in cases)


def _move(case: CaseDraws, span: float | None) -> tuple[float, bool]:
    """How far a case fell, and whether that is by its history. A reliable one is followed even if the base slipped."""
    usual = mean(case.past) - case.head.scores[0] if case.past else 0.0
    if span and abs(usual) >= RELIABLE * max(abs(case.drop), RELIABLE * span):
        return usual, True
    return case.drop, False


def _standing(claims: Sequence[Claim]) -> list[Claim]:
    """Those that are proven, or may yet be."""
    for claim in claims:
        claim.advance()
    return [claim for claim in claims if claim.proven or claim.is_open]


def _proven(claims: Iterable[Claim]) -> list[CaseDraws]:
    return list(dict.fromkeys(case for claim in claims if claim.proven for case in claim.cases))
