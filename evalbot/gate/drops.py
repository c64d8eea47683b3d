"""Which drops in one column are real: of single cases, of categories and of the whole suite."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from math import ceil, inf, log, sqrt
from typing import Literal, NamedTuple

from evalbot.gate.checks import Check, Scope
from evalbot.gate.claims import STALE_HIGH, BaselineCellClaim, CellClaim
from evalbot.gate.draws import CaseDraws, Draws, mean, sign, variance
from evalbot.gate.movers import Movers, lasting
from evalbot.gate.rules import BrokenCaseRule, DefaultRule, LabelRule
from evalbot.gate.sequential import STRIKING, Claim, Estimate, Proof, Setting, Want, bar
from evalbot.gate.trades import is_trade, loses_half, shuffle_explains

SUITE_CHANCE, CATEGORY_CHANCE, STEADY_CHANCE = 0.004, 0.001, 0.005
"""The chances of a false proof. All metrics and variants of a suite share each of them."""
SUITE_DROP, CATEGORY_DROP = 2.0, 4.0
"""The drops that are looked for, in standard errors of one run. There are many categories, so each gets less effort."""
MARGIN = 2.0
"""By how many standard errors a drop must pass a tolerance that a user wrote, or a drop that they accepted."""
CAUGHT_WARM, CAUGHT_COLD = 1.8, 3.2
"""The drop that is caught four times in five with history and without, in standard errors of one run, as measured."""
BASELINE_REPEATS = 32
"""The baseline may be a case's one lucky draw. A case is lucky there, and then never in so many, once in 90 at most."""
PROBED = 8
"""So many cases that moved are enough to tell a noisy system from a steady one."""
LOPSIDED = 0.4
"""Mends that are less than this share of the breaks leave no doubt about a cell. Beyond it, the whole cell is run."""
TRADE_ROUNDS = 3
"""How often the whole suite is run again, to know the size of a shuffle."""


class Decision(NamedTuple):
    status: Literal["regressed", "traded", "noise", "inconclusive", "unconfirmed"]
    """`inconclusive` has had all its re-runs, and `unconfirmed` has not."""
    drop: float = 0.0
    """The best estimate."""
    cases: Sequence[str] = ()
    """Those to blame, where re-runs single them out."""
    held: tuple[int, int] | None = None
    """In how many of how many re-runs those cases were worse."""
    rounds: int | None = None
    """For a drop that is spread over the cell: the rounds of re-runs that proved it."""
    no_trade: Literal["halved", "lopsided"] | None = None
    """Other cases got better, but it lost half of its score, or more than a shuffle explains."""


class Drops:
    """After each round, `assess` sets the `decisions` so far, and what is `wanted` next."""

    def __init__(self, draws: Draws, whole: Scope, checks: Sequence[Check], setting: Setting) -> None:
        self.draws, self.checks, self.whole, self._setting = draws, checks, whole, setting
        self.moved = draws.moved(whole.cases)
        self.decisions: dict[Check, Decision] = {}
        self.broke: list[CaseDraws] = []
        self.gained: list[CaseDraws] = []
        self.open: set[Check] = set()
        """The checks that look broken, and are not yet decided."""
        self.wanted: list[Want] = []
        self.to_name: list[Want] = []
        """The part of `wanted` that is still worth drawing once the verdict is red."""
        self._cells: dict[tuple[object, ...], Claim] = {}
        self._checks_of = defaultdict(list)
        for check in checks if self.moved else ():
            for case in check.scope.cases:
                self._checks_of[case].append(check)

    def assess(self, last: bool) -> None:
        """`last` where no more rounds can be had."""
        self.decisions, self.open, self.wanted, self.to_name, self.broke, self.gained = {}, set(), [], [], [], []
        if self.moved and self.draws.steady:
            self._by_repeating()
        elif self.moved:
            self._by_claims(last)
        if last:
            self.open, self.wanted, self.to_name = set(), [], []

    def cleared(self, check: Check) -> Decision:
        """What to call a drop in the planned run that is not proven."""
        if check.scope.case is not None:
            still = check.exceeded_by(lasting(case for case in self.worse(check) if case.fresh_drops))
        else:
            claim = self._cell(check)
            still = claim.pairs > 0 and claim.estimate(fresh=True).over(claim.proof.limit) > 1
        return Decision("inconclusive" if still else "noise")

    def worse(self, check: Check) -> list[CaseDraws]:
        return [case for case in self.draws.moved(check.scope.cases) if case.drop > 0]

    def planned(self, scope: Scope) -> Estimate:
        return Estimate.of(case.drop for case in self.draws.moved(scope.cases))

    def really_rose(self, scope: Scope) -> bool:
        if self.draws.steady:
            return self.draws.redrawn
        inside, movers = set(scope.cases), self._movers
        mended, broke = (any(case.case in inside for case in some) for some in (movers.mended, movers.broke))
        return (mended and not broke) or bool(movers.gained and self.planned(scope).z <= -STRIKING)

    def trade(self) -> tuple[list[CaseDraws], list[CaseDraws]] | None:
        """The cases that broke and those that got better, if the change is a trade."""
        if not is_trade([case.mean_drop for case in self.broke], [_gain(case) for case in self.gained]):
            return None
        if self.draws.steady:
            return self.broke, self.gained
        # A group that is better holds cases that only rose by luck, too.
        shares = {case: mean([drop < 0 for drop in case.fresh_drops]) for case in self.gained}
        often = min(0.75, max(shares.values()))
        return self.broke, [case for case in self.gained if shares[case] >= often or case in self._movers.mended]

    def detectable(self) -> float | None:
        """The least drop of the whole suite that this run would have caught four times in five."""
        checks = [check for check in self.checks if check.scope is self.whole and check.rule.blocking]
        if not checks:
            return None
        check = min(checks, key=lambda check: check.limit or 0.0)
        limit = check.limit or 0.0
        if self.draws.steady and not self.draws.history:
            return limit
        if not isinstance(claim := self._cell(check), CellClaim):
            return None
        noise = claim.noise * sqrt(self._swing) / check.scope.measure.weight
        return max((CAUGHT_WARM if claim.warm else CAUGHT_COLD) * noise, limit + noise)

    def drift(self) -> float | None:
        """By how much the base's mean is under its own history, if that is too far for chance. Negative for over."""
        check = next((check for check in self.checks if check.scope is self.whole), None)
        if not (check and self.draws.history and isinstance(claim := self._cell(check), CellClaim)):
            return None
        drift = claim.drift.drop / self.whole.measure.weight
        return drift if abs(claim.drift.z) > STALE_HIGH * sqrt(self._swing) and check.exceeded_by(abs(drift)) else None

    @cached_property
    def _swing(self) -> float:
        """By what factor whole runs of the default branch vary more than their cases explain."""
        runs = len(self.draws.history)
        pasts = [case.past for case in self.draws.paired(self.whole.cases) if runs and len(case.past) == runs]
        alone = sum(map(variance, pasts))
        return max(1.0, variance([sum(run) for run in zip(*pasts, strict=True)]) / alone) if alone else 1.0

    def _by_repeating(self) -> None:
        """Scores that repeat exactly are taken as they stand. The first that does not repeat ends this."""
        setting = self._setting
        drops, rises = ([case for case in self.moved if sign(case.drop) == way] for way in (1, -1))
        broken = [check for check in self.checks if check.broken]
        if not (breakable := {*broken, *self._exceeded((case, case.drop) for case in drops)}):
            # Nothing can fail as it stands, but a rise counts only if it repeats, and history may know of noise.
            if rises or any(variance(case.past) for case in drops):
                self.wanted = self._short_of(ceil(3 / len(self.moved)), self.moved[:PROBED])
            return
        self.broke, self.gained = drops, rises
        moves = {case.case: case.drop for case in self.moved} if self.trade() else None
        self.decisions = {c: self._judged(c, _blaming(self.worse(c), c.scope.drop), moves) for c in broken}
        red = any(decision.status == "regressed" for decision in self.decisions.values())
        # Two sides that are alike repeat a difference with a chance of at most 1/4, and several cases all the less.
        # Where the base's score is fixed, the chance is 1/2.
        live = log(setting.columns / STEADY_CHANCE, 2 if self.draws.column.metric.relative else 4)
        repeats = min(BASELINE_REPEATS, setting.most) if setting.baseline else live
        rounds = max(2, setting.starts * red, ceil(repeats / (1 + len(drops) // 4)))
        self.wanted = self._short_of(rounds, drops if red and not moves else self.moved)
        if not (self.draws.redrawn or setting.batched):  # noise shows soonest on the side that scored lower
            self.wanted = [Want(case.case, 2, 1) for case in sorted(drops, key=lambda case: -case.drop)[:PROBED]]
            self.wanted += [Want(case.case, 1, 2) for case in rises[: PROBED // 2]]
        if self.wanted:
            self.decisions, self.broke, self.gained, self.open = {}, [], [], breakable
            self.to_name = self.wanted if red else []

    @cached_property
    def _movers(self) -> Movers:
        cases = self.draws.paired(self.whole.cases) if self.draws.history else self.moved
        return Movers(cases, self.draws.column.metric.span, self._exceeded, self._setting)

    @cached_property
    def _rising(self) -> bool:
        cells = {self.whole, *(check.scope for check in self.checks if check.scope.case is None)}
        return any(self.planned(scope).z <= -STRIKING for scope in cells)

    def _by_claims(self, last: bool) -> None:
        movers = self._movers
        movers.assess(self._rising)
        self.broke, self.gained, self.to_name, self.open = (
            movers.broke,
            movers.gained,
            movers.to_name,
            {*movers.suspected},
        )
        for check in self._exceeded((case, lasting([case])) for case in self.broke) if movers.settled or last else ():
            if decision := self._by_cases(check):
                self.decisions[check] = decision
        for check in self.checks:
            if check.scope.case is None and check not in self.decisions:
                self._by_cell(check, last)
        # A case that looks plainly broken is the cheaper way to a verdict, so whole cells wait for it.
        self.wanted = movers.wanted + ([] if movers.plainly and not self._setting.batched else self.wanted)
        self.open -= self.decisions.keys()

    def _by_cases(self, check: Check) -> Decision | None:
        """Cases broke, and none was mended, or too few to leave a doubt."""
        inside, weight = set(check.scope.cases), check.scope.measure.weight
        broke, gained = ([case for case in some if case.case in inside] for some in (self.broke, self.gained))
        lost, won = lasting(broke), max(0.0, -lasting(gained))
        if not check.exceeded_by((lost - won) / weight) or (won > LOPSIDED * lost and not self._setting.baseline):
            return None
        moves = {case.case: lasting([case]) for case in self.broke + self.gained} if self.trade() else None
        decision = self._judged(check, _blaming(broke, lost / weight), moves)
        return decision if decision.status == "regressed" or self._setting.baseline else None

    def _by_cell(self, check: Check, last: bool) -> None:
        """A drop that is spread over many cases, or that mends offset in part."""
        claim, known = self._cell(check), {*self.broke, *self._movers.mended}
        claim.advance(known)
        if not claim.proven:
            if isinstance(claim, CellClaim) and check.scope is self.whole:
                claim.hopeful = bool(self.trade()) or self.planned(check.scope).z >= STRIKING
            self.wanted += (wanted := list(claim.wanted()))
            self.open |= {check} if wanted and (check.broken or claim.odds > 0) else set()
            return
        moves = None
        if _may_trade(check):
            whole = self._cell(next(each for each in self.checks if each.scope is self.whole))
            whole.advance(known)
            if whole.pairs < TRADE_ROUNDS and not (whole.proven or self._setting.baseline or last):
                self.wanted += whole.draws_for(TRADE_ROUNDS if self._setting.batched else whole.pairs + 1)
                self.open.add(check)
                return
            moves = whole.effects()
        effects = claim.effects()
        blamed = sorted((case for case in effects if effects[case] > 0), key=lambda case: -effects[case])
        drop = claim.estimate().drop / check.scope.measure.weight
        self.decisions[check] = self._judged(check, Decision("regressed", drop, blamed, rounds=claim.rounds), moves)

    def _judged(self, check: Check, decision: Decision, moves: dict[str, float] | None) -> Decision:
        """Under the default rule, a part of a trade must lose half, or more than a shuffle of the `moves` explains."""
        if moves is None or not _may_trade(check):
            return decision
        traded = bool(self.trade())
        if self._lost_half(check.scope, moves):
            return decision._replace(no_trade="halved" if traded else None)
        count, cells = len(self.whole.cases), self._parts_like(check.scope) + 1
        scopes = [self.whole] if check.scope.case is not None else [check.scope, self.whole]
        if all(shuffle_explains(moves, count, scope.cases, cells) for scope in scopes):
            return Decision("traded", decision.drop)
        return decision._replace(no_trade="lopsided" if traded else None)

    def _lost_half(self, scope: Scope, moves: dict[str, float]) -> bool:
        metric, planned = scope.column.metric, scope.measure.base
        if planned is None or metric.worst is None:
            return False
        # The base's planned scores may have been lucky ones.
        luck = sum(case.base.scores[0] - mean(case.base.scores) for case in self.draws.paired(scope.cases))
        score = metric.sign * (planned - metric.worst) * scope.measure.weight - luck
        return loses_half([moves[case] for case in scope.cases if case in moves], score)

    def _parts_like(self, scope: Scope) -> int:
        """How many labels are checked, if it is one, and else how many categories."""
        parts = (check.scope for check in self.checks if check.scope.case is None and check.scope is not self.whole)
        return sum((part.label is None) == (scope.label is None) for part in parts)

    def _cell(self, check: Check) -> Claim:
        scope, default = check.scope, isinstance(check.rule, DefaultRule) and check.accepted is None
        if (key := (scope, check.limit, default)) not in self._cells:
            whole, setting = scope is self.whole, self._setting
            alike = sum(each.scope is self.whole for each in self.checks) if whole else self._parts_like(scope)
            chance, errors = (SUITE_CHANCE, SUITE_DROP) if whole else (CATEGORY_CHANCE, CATEGORY_DROP)
            limit, cases = (check.limit or 0.0) * scope.measure.weight, self.draws.paired(scope.cases)
            proof = Proof(bar(chance / setting.columns / alike), limit, -inf if default else MARGIN)
            self._cells[key] = (
                BaselineCellClaim(cases, proof, setting)
                if setting.baseline
                else CellClaim(cases, proof, setting, errors)
            )
        return self._cells[key]

    def _short_of(self, rounds: int, cases: Iterable[CaseDraws]) -> list[Want]:
        sides = ((case, [case.head] if self._setting.baseline else [case.head, case.base]) for case in cases)
        counts = ((case, min(len(side.scores) for side in both) - 1) for case, both in sides)
        wants = ((case, 1 + min(rounds, have + self._setting.step(have))) for case, have in counts if have < rounds)
        return [Want(case.case, count, count) for case, count in wants]

    def _exceeded(self, drops: Iterable[tuple[CaseDraws, float]]) -> list[Check]:
        """The checks that these drops alone would break."""
        totals = defaultdict[Check, float](float)
        for case, drop in drops:
            for check in self._checks_of.get(case.case, ()):
                totals[check] += drop
        return [check for check, total in totals.items() if check.exceeded_by(total / check.scope.measure.weight)]


def _gain(case: CaseDraws) -> float:
    """The planned rise may have been luck, so it counts only while there is nothing else."""
    return mean(case.fresh_drops or [case.drop])


def _may_trade(check: Check) -> bool:
    if isinstance(check.rule, LabelRule | BrokenCaseRule):
        return True
    return isinstance(check.rule, DefaultRule) and check.scope.category is not None


def _blaming(cases: Sequence[CaseDraws], drop: float) -> Decision:
    ranked, fresh = sorted(cases, key=lambda case: -case.mean_drop), [d for case in cases for d in case.fresh_drops]
    held = (sum(sign(each) > 0 for each in fresh), len(fresh)) if fresh else None
    return Decision("regressed", drop, [case.case for case in ranked], held)
