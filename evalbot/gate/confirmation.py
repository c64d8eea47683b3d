"""Decides which cases to run again, and which drops are real. `docs/confirmation.md` explains the method."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from math import ceil, fsum, log, sqrt
from statistics import fmean, variance
from typing import Literal, NamedTuple

from evalbot.gate.checks import Check
from evalbot.gate.draws import Draws
from evalbot.gate.trails import CaseDraws, Runs
from evalbot.records import EPSILON, Row

# Bounds on the chance of a false alarm by each way of confirming, over all cells of a suite together.
STEADY_CHANCE, CASE_CHANCE, CELL_CHANCE = 0.005, 0.005, 0.015
MOST_DRAWS, MOST_RUNS = 20, 12
BASELINE_DRAWS, BASELINE_REPEATS = 60, 32
"""A baseline is one old draw, so all the evidence must come from the head."""
STARTS, BASELINE_STARTS = 3, 6
"""From how many new processes a drop must come back. Chance at start-up moves many cases at once, so their number is no
proof. A pair of sides falls the same way again with a chance of at most 1/4, and a head alone with at most 1/2."""
_SCATTERED, _CLEAR = 3, 6
"""Where rounds scatter so many times more than their cases explain, their mean must be so many errors above zero.
By Student's t, three rounds pass that by chance once in 75."""
_STRIKING = 2.5
"""The standard errors by which a planned run's drop is too large to be put down to chance without a second look."""
_RISE_DRAWS = 8
_PROMISING = 3

Key = tuple[str, str | None]
"""A case and a variant."""
Wanted = tuple[CaseDraws, int]
"""A trail, and the most fresh draws that it could need."""


class Decision(NamedTuple):
    status: Literal["regressed", "noise", "inconclusive", "unconfirmed"]
    """`inconclusive` has had all its re-runs, and `unconfirmed` has not."""
    drop: float
    """The best estimate."""
    cases: Sequence[str] = ()
    """Those to blame, where re-runs single them out."""
    held: tuple[int, int] | None = None
    """In how many of how many re-runs it was worse. None for a drop that is taken as it stands."""
    whole: bool = False
    """`held` counts runs of the whole cell, the planned one included."""


@dataclass(slots=True, eq=False)
class _Suspect:
    """One check that the cases that got worse could break."""

    check: Check
    draws: Draws
    drops: list[CaseDraws]
    rises: list[CaseDraws]
    runs: Runs
    cases: list[str] = field(default_factory=list)
    share: float = 1.0
    """Its part of `CELL_CHANCE`."""
    decision: Decision | None = None
    for_drops: list[Wanted] = field(default_factory=list)
    for_rises: list[Wanted] = field(default_factory=list)
    for_cell: list[Wanted] = field(default_factory=list)

    @property
    def open(self) -> bool:
        return bool(self.for_drops or self.for_rises or self.for_cell)

    @property
    def striking(self) -> bool:
        planned = [trail.drop for trail in (*self.drops, *self.rises)]
        return fsum(planned) >= _STRIKING * sqrt(fsum(drop * drop for drop in planned))

    def breaks(self, total: float) -> bool:
        return self.check.exceeded_by(self.mean(total))

    def mean(self, total: float) -> float:
        return total / self.check.scope.measure.weight


class Confirmation:
    """Ask `wanted`, `add` those rows, and go on until it wants none. Stopping sooner is allowed."""

    def __init__(
        self,
        checks: Sequence[Check],
        *,
        repeats: int,
        against_baseline: bool,
        batched: bool,
        most: int,
        stateful: bool,
        crashed: Collection[Key],
    ) -> None:
        """`batched` takes several draws at once. Against a baseline, `most` draws are enough.

        `crashed` are the head's own errors in the planned run.
        """
        self._crashed, self._most = crashed, most
        self._starts = 0 if not stateful else BASELINE_STARTS if against_baseline else STARTS
        self._rows_a_draw = repeats
        self._against_baseline = against_baseline
        self._batched = batched
        self._checks = [check for check in checks if check.limit is not None and check.scope.measure.delta is not None]
        self._draws = {column: Draws(column) for column in dict.fromkeys(c.scope.column for c in self._checks)}
        self._watches = [watch for check in self._checks if (watch := _watch(check, self._draws[check.scope.column]))]
        kinds = Counter(check.scope.category is None for check in self._checks if check.scope.case is None)
        for watch in self._watches:
            if watch.check.scope.case is None:
                watch.share = 1 / len(kinds) / kinds[watch.check.scope.category is None]
        self._watched = defaultdict(list)
        for draws in dict.fromkeys(watch.draws for watch in self._watches):
            self._watched[draws.column.variant.label].append(draws)
        self._needed = len({trail for watch in self._watches for trail in watch.drops}) / CASE_CHANCE
        # Two sides that are alike repeat a difference exactly with a chance of at most 1/4.
        columns = sum(map(len, self._watched.values()))
        self._repeats = (
            min(BASELINE_REPEATS, most) if against_baseline else ceil(log(max(columns, 1) / STEADY_CHANCE, 4))
        )
        self._assess()

    def wanted(self) -> dict[Key, int]:
        """How many more answers of each case and variant could change the verdict. A draw has all its repeats."""
        watches = [watch for watch in self._watches if watch.open]
        if self.regressed():
            # The verdict stands. What is left is to name every case that is plainly broken.
            wishes = [(w, wish) for w in watches for wish in w.for_drops if wish[0].flawless]
        elif self._batched:
            wishes = [(w, wish) for w in watches for wish in (*w.for_drops, *w.for_rises, *w.for_cell)]
        else:  # the cheapest way to a verdict first
            rising = sorted((w for w in watches if w.for_rises), key=lambda w: len(w.for_rises))[:1]
            wishes = [(w, wish) for w in watches for wish in w.for_drops]
            wishes += [(w, wish) for w in rising for wish in w.for_rises]
            wishes = wishes or [(w, wish) for w in watches for wish in w.for_cell]
        wanted: dict[Key, int] = {}
        for watch, (trail, most) in wishes:
            have, key = len(trail.fresh), (trail.case, watch.draws.column.variant.label)
            wanted[key] = max(wanted.get(key, 0), min(self._step(have), most - have) * self._rows_a_draw)
        return wanted

    def _step(self, have: int) -> int:
        """How many draws of a case to take in one round."""
        if self._batched:
            return 3 * have + 6
        if not self._against_baseline or have < self._starts:
            return 1
        return self._starts or have + 1

    def add(self, head: Sequence[Row], base: Sequence[Row]) -> dict[Key, str]:
        """Fresh rows, in the order of `wanted`. Returns the error of each draw that says nothing for that reason."""
        failed = {}
        for at in range(0, len(head), self._rows_a_draw):
            new, old = (rows[at : at + self._rows_a_draw] for rows in (head, base))
            key = new[0].case, new[0].variant
            if usable := _usable(new, old, key in self._crashed):
                for draws in self._watched.get(key[1], ()):
                    draws.add(*usable)
            else:
                failed[key] = next(row.error for row in (*new, *old) if row.error is not None)
        self._assess()
        return failed

    def decisions(self) -> dict[Check, Decision]:
        """For each check that is broken or looked it. One that still needs re-runs is taken as it stands."""
        cut_short = bool(self.wanted())
        decisions = plain(self._checks)
        for watch in self._watches:
            if watch.decision:
                decisions[watch.check] = watch.decision
            elif watch.check in decisions and not (cut_short and watch.open):
                fresh = fsum(trail.fresh_drop for trail in watch.draws.drawn(watch.check.scope.cases))
                decisions[watch.check] = Decision("inconclusive" if watch.breaks(fresh) else "noise", watch.mean(fresh))
        return decisions

    def regressed(self) -> bool:
        return any(watch.decision and watch.check.rule.blocking for watch in self._watches)

    def lingering(self) -> bool:
        """Whether a drop is proven, or holds up and is only offset by rises that may be as much due to chance."""
        return self.regressed() or any(
            not watch.draws.steady and watch.breaks(fsum(trail.mean_drop for trail in watch.drops if trail.flawless))
            for watch in self._watches
        )

    def worse_cases(self, check: Check) -> list[str]:
        return [trail.case for watch in self._watches if watch.check is check for trail in watch.drops]

    def cleared(self) -> list[Check]:
        """The checks that the planned run broke and re-runs did not, unless the verdict no longer depends on them."""
        return [] if self.regressed() else [w.check for w in self._watches if w.check.broken and not w.decision]

    def unexplained(self) -> list[Check]:
        """The cleared checks for which noise is a poor explanation: the base showed none, or the drop was large."""
        cleared = set(self.cleared())
        return [w.check for w in self._watches if w.check in cleared and (w.draws.base_steady or w.striking)]

    def recurs(self, checks: Collection[Check], head: Sequence[Row]) -> bool:
        """Whether a whole run of the head shows half of the planned drop again. An error counts as the worst score."""
        return any(
            2 * watch.draws.drop_of(head, watch.check.scope.cases if watch.striking else self.worse_cases(watch.check))
            >= watch.check.scope.drop * watch.check.scope.measure.weight - EPSILON
            for watch in self._watches
            if watch.check in checks
        )

    def undecided(self) -> set[Check]:
        return {watch.check for watch in self._watches if watch.open}

    def implicated(self) -> dict[Check, float]:
        """The other checks that the confirmed drops reach into, and which another run might confirm, with how far."""
        decisions = [watch.decision for watch in self._watches if watch.decision]
        blamed = {case for decision in decisions if not decision.whole for case in decision.cases}
        spread = any(decision.whole for decision in decisions)
        totals = {
            watch: max(fsum(t.mean_drop for t in watch.drops if t.case in blamed), watch.runs.drop if spread else 0)
            for watch in self._watches
            if watch.decision is None
        }
        return {watch.check: watch.mean(total) for watch, total in totals.items() if total > 0}

    def _assess(self) -> None:
        for watch in self._watches:
            watch.for_drops, watch.for_rises, watch.for_cell = [], [], []
            if watch.decision is None and watch.draws.steady:
                self._by_repetition(watch)
            elif watch.decision is None:
                watch.decision = self._by_cases(watch) or self._by_cell(watch)
        steady = {watch.draws for watch in self._watches if watch.decision and watch.draws.steady}
        for watch in self._watches:
            if watch.decision is None and watch.draws in steady and watch.check.broken:
                watch.decision = _blaming(watch.drops, watch.check.scope.drop)
            if watch.decision:
                watch.for_drops, watch.for_rises, watch.for_cell = [], [], []

    def _by_repetition(self, watch: _Suspect) -> None:
        """Scores that repeat exactly get the plain verdict. The more flukes it would take to turn it, the sooner."""
        broken, planned = watch.check.broken, watch.runs.drop
        decisive = sorted((trail.drop for trail in (watch.drops if broken else watch.rises)), key=abs, reverse=True)
        flukes = 1 + sum(watch.breaks(planned - part) == broken for part in accumulate(decisive))
        rounds = max(2, self._starts if broken else 0, ceil(self._repeats / max(flukes, len(watch.drops) // 8)))
        watch.for_drops = _short_of(rounds, watch.drops)
        if not broken and (self._batched or all(trail.fresh for trail in watch.drops)):
            watch.for_drops += _short_of(rounds, watch.rises)
        if broken and not watch.for_drops:
            watch.decision = _blaming(watch.drops, watch.check.scope.drop)

    def _by_cases(self, watch: _Suspect) -> Decision | None:
        """Cases that are proven worse, less those that may be better."""
        drops, rises = ([t for t in trails if self._holding(t)] for trails in (watch.drops, watch.rises))
        proven = [trail for trail in drops if self._proven(trail)]
        net = fsum(trail.fresh_drop for trail in proven) + fsum(min(0, trail.mean_drop) for trail in rises)
        if watch.breaks(net):
            return _blaming(proven, watch.mean(fsum(trail.fresh_drop for trail in proven)))
        if watch.breaks(fsum(trail.mean_drop for trail in drops)):
            most = self._most if self._against_baseline else MOST_DRAWS
            watch.for_drops = _short_of(most, (trail for trail in drops if not self._proven(trail)))
            if watch.breaks(fsum(trail.mean_drop for trail in drops if trail.hits >= _PROMISING)):
                watch.for_rises = _short_of(_RISE_DRAWS, rises)
        return None

    def _holding(self, trail: CaseDraws) -> bool:
        return trail.apart if self._against_baseline else trail.holding

    def _proven(self, trail: CaseDraws) -> bool:
        if self._against_baseline:
            return len(trail.fresh) >= self._most
        return trail.e_value >= self._needed

    def _by_cell(self, watch: _Suspect) -> Decision | None:
        """A drop that is spread over many cases, none of which is worse every time."""
        check, runs = watch.check, watch.runs
        if check.scope.case is not None:
            return None
        watch.cases = watch.cases or watch.draws.paired(check.scope.cases)
        while not self._against_baseline and all(len(watch.draws.trail(c).fresh) >= runs.count for c in watch.cases):
            runs.add([watch.draws.trail(case).drop_in(runs.count) for case in watch.cases])
        # The drop that was accepted is real, so the bets cannot tell whether it has grown.
        doubt = 3 * runs.error if check.accepted is not None else 0.0
        proven = runs.e_value * watch.share * CELL_CHANCE >= 1 and watch.breaks(runs.drop - doubt)
        if proven and (short := _short_of(self._starts, watch.drops)):
            watch.for_drops += short
            return None
        if proven and (not self._starts or _comes_back(self._most_drawn(watch), self._against_baseline)):
            trails = sorted(map(watch.draws.trail, watch.cases), key=lambda trail: -trail.mean_drop)
            blamed = [trail.case for trail in trails if trail.mean_drop > 0]
            return Decision("regressed", watch.mean(runs.drop), blamed, (runs.worse, runs.count), whole=True)
        hopeful = watch.breaks(runs.drop - _lead(watch) * runs.error)
        if hopeful and runs.count <= MOST_RUNS and not self._against_baseline:
            more = runs.count + 1 if self._batched else 0
            watch.for_cell = _short_of(min(runs.count + more, MOST_RUNS), map(watch.draws.trail, watch.cases))
        return None

    def _most_drawn(self, watch: _Suspect) -> Sequence[CaseDraws]:
        return list(map(watch.draws.trail, watch.cases)) if watch.runs.count > self._starts else watch.drops


def _usable(new: Sequence[Row], old: Sequence[Row], crashed: bool) -> tuple[list[Row], list[Row]] | None:
    """The rows of a draw that are evidence. An error is none, unless the question is whether the head crashes."""
    if crashed and old and all(row.error is not None for row in (*new, *old)):
        return None
    head, base = ([row for row in rows if row.error is None or (crashed and not row.fault)] for rows in (new, old))
    return (head, base) if head and (base or not old) else None


def _comes_back(trails: Sequence[CaseDraws], against_baseline: bool) -> bool:
    """Whether the fresh rounds are worse, and not just because some processes happen to be worse than others."""
    drops = [[base - head for base, head in trail.fresh] for trail in trails]
    rounds = min(map(len, drops))
    means = [fmean(each[n] for each in drops) for n in range(rounds)]
    # An analysis of variance: how much the rounds scatter, and how much they would if their cases were independent.
    scatter = variance(means)
    alone = fsum(variance(each[n] - means[n] for n in range(rounds)) for each in drops)
    if len(drops) == 1 or scatter <= _SCATTERED * alone / (len(drops) * (len(drops) - 1)):
        return fmean(means) > EPSILON
    return fmean(means) > _CLEAR * sqrt(scatter / rounds + scatter * against_baseline)  # a baseline is one process


def plain(checks: Iterable[Check]) -> dict[Check, Decision]:
    return {check: Decision("regressed", check.scope.drop) for check in checks if check.broken}


def _watch(check: Check, draws: Draws) -> _Suspect | None:
    moved = [draws.moved[case] for case in check.scope.cases if case in draws.moved] if draws.moved else []
    drops, rises = [t for t in moved if t.drop > 0], [t for t in moved if t.drop < 0]
    if not drops:
        return None
    watch = _Suspect(check, draws, drops, rises, Runs())
    watch.runs.add([trail.drop for trail in moved])
    could_break = watch.breaks(min(fsum(trail.drop for trail in drops), watch.runs.drop + 4 * watch.runs.error))
    return watch if could_break else None


def _lead(watch: _Suspect) -> float:
    """By how many standard errors a cell must be past its tolerance to be worth another whole run."""
    ups, downs, reruns = len(watch.rises), len(watch.drops), watch.runs.count - 1
    if watch.check.scope.category is not None:
        return 1.3 + 0.15 * reruns
    if ups - downs > 3 * sqrt(ups + downs):  # the change is real, so a few large drops are less likely to be chance
        return min(reruns - 1.5, 1.5)
    return 0.8 + 0.15 * reruns


def _blaming(trails: Sequence[CaseDraws], drop: float) -> Decision:
    ranked = sorted(trails, key=lambda trail: -trail.mean_drop)
    held = sum(trail.hits for trail in trails), sum(len(trail.fresh) for trail in trails)
    return Decision("regressed", drop, [trail.case for trail in ranked], held if held[1] else None)


def _short_of(draws: int, trails: Iterable[CaseDraws]) -> list[Wanted]:
    return [(trail, draws) for trail in trails if len(trail.fresh) < draws]
