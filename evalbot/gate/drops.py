"""Which drops in one column are real: of single cases, of categories and of the whole suite."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import ceil, fsum, inf, log, sqrt
from typing import Literal, NamedTuple

from evalbot.gate.checks import Check, Scope
from evalbot.gate.draws import CaseDraws, Draws, mean, sign, variance
from evalbot.gate.rules import DefaultRule
from evalbot.gate.sequential import MOST_ROUNDS, STALE_HIGH, AgainstBaseline, Claim, Estimate, Target, Want, bar
from evalbot.gate.trades import is_trade, shuffle_explains

# The chances of a false proof. All metrics and variants of a suite share each of them.
SUITE_CHANCE, CATEGORY_CHANCE, CASE_CHANCE, STEADY_CHANCE = 0.004, 0.001, 0.003, 0.005
SUITE_DROP, CATEGORY_DROP = 2.0, 4.0
"""The drops that are looked for, in standard errors of one run. There are many categories, so each gets less effort."""
MARGIN = 2.0
"""By how many standard errors a drop must pass a tolerance that a user wrote, or a drop that they accepted."""
STRIKING = 2.6
"""The z of a planned run that chance gives once in 200."""
CAUGHT_WARM, CAUGHT_COLD = 1.8, 2.8
"""The drop that is caught four times in five with history and without, in standard errors of one run, as measured."""
_BASELINE_REPEATS = 32
"""The baseline may be a case's one lucky draw. A case is lucky there, and then never in so many, once in 90 at most."""
_PROBED = 8
"""So many cases that moved are enough to tell a noisy system from a steady one."""
_NOTABLE = 0.25
"""A case is followed if it moved by this share of the metric's range, or by enough to break a rule by itself."""
_LASTING = 0.6
"""The share of a case's fall that must last. The base's planned score may have been a lucky one."""
_LOPSIDED = 0.4
"""Mends that are less than this share of the breaks leave no doubt about a cell. Beyond it, the whole cell is run."""
_TRADE_ROUNDS = 3
"""How often the whole suite is run again, to know the size of a shuffle."""
_PROMISING = 3
"""After so many pairs, a break that has held every time starts the search for mends."""


@dataclass(frozen=True, slots=True)
class Setting:
    """What all columns of one comparison have in common."""

    columns: int
    starts: int
    """From how many new processes a drop must come back."""
    most: int
    """How many re-runs of a case can be had."""
    baseline: bool = False
    """The base is one old draw, and cannot be run again."""
    batched: bool = False
    """A round takes several draws of a case, since new processes are slow to start."""


class Decision(NamedTuple):
    status: Literal["regressed", "traded", "noise", "inconclusive", "unconfirmed"]
    """`inconclusive` has had all its re-runs, and `unconfirmed` has not."""
    drop: float
    """The best estimate."""
    cases: Sequence[str] = ()
    """Those to blame, where re-runs single them out."""
    held: tuple[int, int] | None = None
    """In how many of how many re-runs those cases were worse."""
    rounds: int | None = None
    """For a drop that is spread over the cell: the rounds of re-runs that proved it."""
    in_trade: bool = False
    """Other cases got better, but a shuffle does not explain this."""


class Drops:
    """After each round, `assess` sets the `decisions` so far, and what is `wanted` next."""

    def __init__(self, draws: Draws, whole: Scope, checks: Sequence[Check], setting: Setting) -> None:
        self.draws, self.checks, self._whole, self._setting = draws, checks, whole, setting
        self.moved = draws.moved(whole.cases)
        if 2 * sum(bool(variance(case.past)) for case in self.moved) > len(self.moved):
            draws.steady = draws.base_steady = False
        self.decisions: dict[Check, Decision] = {}
        self.broke: list[CaseDraws] = []
        self.mended: list[CaseDraws] = []
        self.open: set[Check] = set()
        """The checks that look broken, and are not yet decided."""
        self.wanted: list[Want] = []
        self.to_name: list[Want] = []
        """The part of `wanted` that is still worth drawing once the verdict is red."""
        self._cells: dict[tuple[object, ...], Claim] = {}
        self._checks_of: dict[str, list[Check]] = {}
        for check in checks if self.moved else ():
            for case in check.scope.cases:
                self._checks_of.setdefault(case, []).append(check)

    def assess(self, last: bool) -> None:
        """`last` where no more rounds can be had."""
        self.decisions, self.open, self.wanted, self.to_name, self.broke, self.mended = {}, set(), [], [], [], []
        if self.moved and self.draws.steady:
            self._by_repeating()
        elif self.moved and self.checks:
            self._by_claims(last)
        if last:
            self.open, self.wanted, self.to_name = set(), [], []

    def cleared(self, check: Check) -> Decision:
        """What to call a drop in the planned run that is not proven."""
        if self.draws.steady or check.scope.case is not None or self._setting.baseline:
            fresh = fsum(mean(case.fresh_drops) for case in self.worse(check) if case.fresh_drops)
            return Decision("inconclusive" if check.scope.case and check.exceeded_by(fresh) else "noise", 0.0)
        claim = self._cell(check)
        estimate = claim.estimate(first=1)
        lasting = claim.pairs > 0 and estimate.over(claim.target.limit) > 1
        return Decision("inconclusive" if lasting else "noise", estimate.drop / check.scope.measure.weight)

    def worse(self, check: Check) -> list[CaseDraws]:
        return [case for case in self.draws.moved(check.scope.cases) if case.drop > 0]

    def planned(self, scope: Scope) -> Estimate:
        drops = [case.drop for case in self.draws.moved(scope.cases)]
        return Estimate(fsum(drops), sqrt(fsum(drop * drop for drop in drops)))

    def really_rose(self, scope: Scope) -> bool:
        if self.draws.steady or self.planned(scope).z <= -STRIKING:
            return True
        inside = set(scope.cases)
        return any(c.case in inside for c in self.mended) and not any(c.case in inside for c in self.broke)

    def traded(self) -> bool:
        return is_trade(*_sizes(self.broke, self.mended))

    def detectable(self) -> float | None:
        """The least drop of the whole suite that this run would have caught four times in five."""
        checks = [check for check in self.checks if check.scope is self._whole and check.rule.blocking]
        if not checks or (self._setting.baseline and not self.draws.steady):
            return None
        check = min(checks, key=lambda check: check.limit or 0.0)
        limit = check.limit or 0.0
        if self.draws.steady and not self.draws.history:
            return limit
        claim = self._cell(check)
        noise = claim.noise / check.scope.measure.weight
        return max((CAUGHT_WARM if claim.warm else CAUGHT_COLD) * noise, limit + noise)

    def drift(self) -> float | None:
        """By how much the base's mean is under its own history, if that is too far for chance. Negative for over."""
        checks = [check for check in self.checks if check.scope is self._whole]
        if not (checks and self.draws.history and (claim := self._cell(checks[0])).warm):
            return None
        drift = claim.drift.drop / self._whole.measure.weight
        return drift if abs(claim.drift.z) > STALE_HIGH and checks[0].exceeded_by(abs(drift)) else None

    def _by_repeating(self) -> None:
        """Scores that repeat exactly are taken as they stand. The first that does not repeat ends this."""
        setting = self._setting
        drops, rises = ([case for case in self.moved if sign(case.drop) == way] for way in (1, -1))
        broken = [check for check in self.checks if check.broken]
        if not (breakable := {*broken, *self._exceeded((case, case.drop) for case in drops)}):
            # Nothing can fail, but a rise is marked as one only if it repeats.
            if not drops or any(case.drop < 0 for case in self.moved):
                self.wanted = self._short_of(ceil(3 / len(self.moved)), self.moved[:_PROBED])
            return
        self.broke, self.mended = drops, rises if is_trade(*_sizes(drops, rises)) else []
        moves = {case.case: case.drop for case in self.moved} if self.mended else None
        self.decisions = {c: self._judged(c, _blaming(self.worse(c), c.scope.drop), moves) for c in broken}
        red = any(decision.status == "regressed" for decision in self.decisions.values())
        # Two sides that are alike repeat a difference with a chance of at most 1/4, and several cases all the less.
        repeats = min(_BASELINE_REPEATS, setting.most) if setting.baseline else log(setting.columns / STEADY_CHANCE, 4)
        rounds = max(2, setting.starts * red, ceil(repeats / (1 + len(drops) // 4)))
        self.wanted = self._short_of(rounds, drops + self.mended if red else self.moved)
        if not (self.draws.redrawn or setting.batched):  # noise shows soonest on the side that scored lower
            self.wanted = [Want(case.case, 2, 1) for case in sorted(drops, key=lambda case: -case.drop)[:_PROBED]]
            self.wanted += [Want(case.case, 1, 2) for case in rises[: _PROBED // 2]]
        if self.wanted:
            self.decisions, self.broke, self.mended, self.open = {}, [], [], breakable

    def _by_claims(self, last: bool) -> None:
        breaks = _standing(self._suspects[0])
        promising = [claim for claim in breaks if claim.proven or (claim.pairs >= _PROMISING and _flawless(claim))]
        searching = bool(self._exceeded((claim.cases[0], claim.cases[0].mean_drop) for claim in promising))
        mends = _standing(self._suspects[1]) if searching else []
        self.broke, self.mended = ([c.cases[0] for c in claims if c.proven] for claims in (breaks, mends))
        if suspected := self._exceeded((claim.cases[0], claim.target.size) for claim in breaks):
            self.wanted = [want for claim in breaks + mends for want in self._next(claim)]
            self.to_name = [want for claim in breaks if _flawless(claim) for want in self._next(claim)]
        settled = last or all(claim.proven for claim in mends)
        for check in self._exceeded((case, mean(case.fresh_drops)) for case in self.broke) if settled else ():
            if decision := self._by_cases(check):
                self.decisions[check] = decision
        self.open |= set(suspected) if self.wanted else set()
        # A case that looks plainly broken is the cheaper way to a verdict, so whole cells wait for it.
        plainly = self._exceeded((claim.cases[0], claim.target.size) for claim in breaks if _flawless(claim))
        waiting = len(self.wanted) if plainly and self.wanted and not self._setting.batched else None
        for check in self.checks:
            if check.scope.case is None and check not in self.decisions:
                self._by_cell(check, last)
        self.wanted = self.wanted[:waiting]
        self.open -= self.decisions.keys()

    def _by_cases(self, check: Check) -> Decision | None:
        """Cases broke, and none was mended, or too few to leave a doubt."""
        inside = set(check.scope.cases)
        broke, mended = ([case for case in some if case.case in inside] for some in (self.broke, self.mended))
        lost, won = (abs(fsum(mean(case.fresh_drops) for case in some)) for some in (broke, mended))
        weight = check.scope.measure.weight
        if not check.exceeded_by((lost - won) / weight) or (won > _LOPSIDED * lost and not self._setting.baseline):
            return None
        moves = {case.case: mean(case.fresh_drops) for case in self.broke + self.mended}
        decision = self._judged(check, _blaming(broke, lost / weight), moves if self.traded() else None)
        return decision if decision.status == "regressed" or self._setting.baseline else None

    def _by_cell(self, check: Check, last: bool) -> None:
        """A drop that is spread over many cases, or that mends offset in part."""
        claim, known = self._cell(check), {*self.broke, *self.mended}
        claim.advance(known)
        if not claim.proven:
            hopeful = check.scope is self._whole and (self.traded() or self.planned(check.scope).z >= STRIKING)
            self.wanted += (wanted := list(self._next(claim, hopeful)))
            self.open |= {check} if wanted and (check.broken or claim.odds > 0) else set()
            return
        moves = None
        if _may_trade(check):
            whole = self._cell(next(each for each in self.checks if each.rule is check.rule))
            whole.advance(known)
            if whole.pairs < _TRADE_ROUNDS and not (whole.proven or self._setting.baseline or last):
                self.wanted += whole.draws_for(_TRADE_ROUNDS if self._setting.batched else whole.pairs + 1)
                self.open.add(check)
                return
            moves = whole.effects()
        effects = claim.effects()
        blamed = sorted((case for case in effects if effects[case] > 0), key=lambda case: -effects[case])
        drop = claim.estimate().drop / check.scope.measure.weight
        self.decisions[check] = self._judged(check, Decision("regressed", drop, blamed, rounds=claim.rounds), moves)

    def _judged(self, check: Check, decision: Decision, moves: dict[str, float] | None) -> Decision:
        """Under the default rule, a category of a trade must fall further than a shuffle of the `moves` explains."""
        if moves is None or not _may_trade(check):
            return decision
        count, cells = len(self._whole.cases), sum(map(_may_trade, self.checks)) + 1
        explained = (shuffle_explains(moves, count, scope.cases, cells) for scope in (check.scope, self._whole))
        return Decision("traded", decision.drop) if all(explained) else decision._replace(in_trade=self.traded())

    @cached_property
    def _suspects(self) -> tuple[list[Claim], list[Claim]]:
        """A claim for each case that may have broken, and for each that may have been mended."""
        span = self.draws.column.metric.span
        found: tuple[list[tuple[CaseDraws, float, bool]], ...] = [], []
        for case in self.draws.paired(self._whole.cases) if self.draws.history else self.moved:
            usual = mean(case.past) - case.head.scores[0] if case.past else 0.0
            # Where history makes the case a reliable one, it is followed even if the base slipped too.
            reliable = span is not None and abs(usual) >= (1 - _NOTABLE) * max(abs(case.drop), _NOTABLE * 3 * span)
            size = usual if reliable else case.drop
            notable = span is not None and abs(size) >= _NOTABLE * span
            if sign(size) and (notable or self._exceeded([(case, abs(size))])):
                found[size < 0].append((case, size, reliable))
        breaks, mends = (
            [
                self._claim(
                    [case],
                    Target(bar(CASE_CHANCE / self._setting.columns / len(some)), max(0.0, _LASTING * size), size=size),
                    reliable,
                )
                for case, size, reliable in some
            ]
            for some in found
        )
        return breaks, mends

    def _cell(self, check: Check) -> Claim:
        scope, plain = check.scope, isinstance(check.rule, DefaultRule) and check.accepted is None
        if (key := (scope, check.limit, plain)) not in self._cells:
            alike = sum(
                c.scope.case is None and (c.scope is self._whole) == (scope is self._whole) for c in self.checks
            )
            chance, errors = (SUITE_CHANCE, SUITE_DROP) if scope is self._whole else (CATEGORY_CHANCE, CATEGORY_DROP)
            limit = (check.limit or 0.0) * scope.measure.weight
            target = Target(bar(chance / self._setting.columns / alike), limit, -inf if plain else MARGIN, errors)
            self._cells[key] = self._claim(self.draws.paired(scope.cases), target)
        return self._cells[key]

    def _claim(self, cases: Sequence[CaseDraws], target: Target, use_history: bool = True) -> Claim:
        setting = self._setting
        if setting.baseline:
            return AgainstBaseline(cases, replace(target, fewest=max(2, setting.starts), most=setting.most))
        most = min(setting.most, MOST_ROUNDS)
        return Claim(cases, replace(target, fewest=max(2, setting.starts), most=most), use_history=use_history)

    def _next(self, claim: Claim, hopeful: bool = False) -> Iterator[Want]:
        return claim.wanted(hopeful, self._step(claim.rounds, single=len(claim.cases) == 1))

    def _step(self, have: int, single: bool = True) -> int:
        """How many draws of a case to take in one round."""
        if self._setting.batched:
            return 3 * have + 6 if single else have + 2
        return max(1, have) if self._setting.baseline and have >= self._setting.starts else 1

    def _short_of(self, rounds: int, cases: Iterable[CaseDraws]) -> list[Want]:
        sides = ((case, [case.head] if self._setting.baseline else [case.head, case.base]) for case in cases)
        counts = ((case, min(len(side.scores) for side in both) - 1) for case, both in sides)
        wants = ((case, 1 + min(rounds, have + self._step(have))) for case, have in counts if have < rounds)
        return [Want(case.case, count, count) for case, count in wants]

    def _exceeded(self, drops: Iterable[tuple[CaseDraws, float]]) -> list[Check]:
        """The checks that these drops alone would break."""
        totals: dict[Check, float] = {}
        for case, drop in drops:
            for check in self._checks_of.get(case.case, ()):
                totals[check] = totals.get(check, 0.0) + drop
        return [check for check, total in totals.items() if check.exceeded_by(total / check.scope.measure.weight)]


def _standing(claims: Sequence[Claim]) -> list[Claim]:
    """Those that are proven, or may yet be."""
    for claim in claims:
        claim.advance()
    return [claim for claim in claims if claim.proven or claim.is_open()]


def _may_trade(check: Check) -> bool:
    return isinstance(check.rule, DefaultRule) and check.scope.category is not None


def _flawless(claim: Claim) -> bool:
    return all(drop > 0 for drop in claim.cases[0].fresh_drops)


def _sizes(*groups: Sequence[CaseDraws]) -> Iterator[list[float]]:
    return ([case.mean_drop for case in some] for some in groups)


def _blaming(cases: Sequence[CaseDraws], drop: float) -> Decision:
    ranked, fresh = sorted(cases, key=lambda case: -case.mean_drop), [d for case in cases for d in case.fresh_drops]
    held = (sum(sign(each) > 0 for each in fresh), len(fresh)) if fresh else None
    return Decision("regressed", drop, [case.case for case in ranked], held)
