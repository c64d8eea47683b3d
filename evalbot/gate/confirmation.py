"""Runs all the tests of one comparison on the same draws. `docs/confirmation.md` explains the method."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from math import sqrt
from typing import NamedTuple

from evalbot.gate.bounds import BoundTest, Level
from evalbot.gate.checks import Check, Scope
from evalbot.gate.columns import Column
from evalbot.gate.draws import Draws, variance
from evalbot.gate.drops import MARGIN, Decision, Drops
from evalbot.gate.required import SHOWN_CASES, Required, counted_on
from evalbot.gate.rules import BrokenCaseRule
from evalbot.gate.sequential import STRIKING, Setting, Want
from evalbot.gate.trades import is_trade
from evalbot.records import EPSILON, Row, Scoresheet, Trade

Key = tuple[str, str | None]
"""A case and a variant."""


class Questions(NamedTuple):
    """What re-runs are to settle."""

    wholes: Sequence[Scope] = ()
    """The overall scope of each column."""
    checks: Sequence[Check] = ()
    required: Sequence[Required] = ()
    history: Sequence[Scoresheet] = ()


class Confirmation:
    """Ask `wanted`, `add` those rows, and go on until it wants none. Stopping sooner is allowed."""

    def __init__(
        self, questions: Questions, setting: Setting, repeats: int, crashed: Collection[Key], untouched: Collection[Key]
    ) -> None:
        """`crashed` are the head's own errors in the planned run. `untouched` cases are alike on both sides."""
        self._setting, self._repeats, self._crashed, self._history = setting, repeats, crashed, questions.history
        self._untouched = defaultdict(set)
        for case, variant in untouched:
            self._untouched[variant].add(case)
        checks = defaultdict(list)
        for check in questions.checks:
            if check.limit is not None and check.scope.measure.delta is not None:
                checks[check.scope.column].append(check)
        self._draws: defaultdict[str | None, dict[object, Draws]] = defaultdict(dict)
        self.columns = {
            whole.column: Drops(self._draws_of(whole.column), whole, checks[whole.column], setting)
            for whole in questions.wholes
            if whole.measure.delta is not None
        }
        self._bounds = list(self._bound_tests(questions.checks))
        self.required = [replace(each, untouched=(each.case, each.variant) in untouched) for each in questions.required]
        self._have: tuple[Counter[Key], Counter[Key]] = Counter(), Counter()
        """The head's and the base's fresh draws."""
        self._rounds = 0
        self._assess()

    def wanted(self) -> tuple[dict[Key, int], dict[Key, int]]:
        """How many more answers of the head and of the base could change the verdict. A draw has all its repeats."""
        if self._rounds >= self._setting.most:
            return {}, {}
        red = self.regressed()
        wants: list[tuple[str | None, Iterable[Want]]] = [
            *((c.variant.label, drops.to_name if red else drops.wanted) for c, drops in self.columns.items()),
            *((test.draws.column.variant.label, test.wanted) for test in self._bounds if test.broken or not red),
        ]
        wanted: tuple[dict[Key, int], dict[Key, int]] = {}, {}
        for variant, some in wants:
            for case, *counts in some:
                key = case, variant
                for count, have, side in zip(counts, self._have, wanted, strict=True):
                    if (more := (count - 1 - have[key]) * self._repeats) > side.get(key, 0):
                        side[key] = more
        strict = [each for each in self.required if each.share == 1]
        for each in [each for each in self.required if each.share < 1] + strict[:SHOWN_CASES]:
            key = each.case, each.variant
            for more, side in zip(each.wanted(self._repeats), wanted, strict=True):
                if more:
                    side[key] = max(side.get(key, 0), more * self._repeats)
        return (wanted[0], {}) if self._setting.baseline else wanted

    def add(self, head: Sequence[Row], base: Sequence[Row]) -> dict[Key, str]:
        """Fresh rows, with the repeats of a draw together. Returns the error of each draw that says nothing for it."""
        self._rounds += 1
        failed: dict[Key, str] = {}
        answered = {(row.case, row.variant) for row in (*head, *base) if row.error is None}
        on_base = {(row.case, row.variant) for row in base}
        for side, rows in enumerate((head, base)):
            for at in range(0, len(rows), self._repeats):
                draw = rows[at : at + self._repeats]
                key = draw[0].case, draw[0].variant
                # An error is no evidence, unless the question is whether the head crashes where the base does not.
                telling = key in self._crashed and (key in answered or key not in on_base)
                if not (usable := [row for row in draw if row.error is None or (telling and not row.fault)]):
                    failed.setdefault(key, draw[0].error or "")
                    continue
                self._have[side][key] += 1
                # A batch can only clear a drop, so its draws are taken as if each had a start of its own.
                number = self._have[side][key] if self._setting.batched else self._rounds
                for draws in self._draws[key[1]].values():
                    draws.add(usable, bool(side), number)
        self.required = counted_on(self.required, head, base)
        self._assess()
        return failed

    def close(self) -> None:
        """There are no more draws to be had, so what is still open counts as not proven."""
        self._rounds = self._setting.most
        self._assess()

    def decisions(self) -> dict[Check, Decision]:
        """For each check that is broken or looked it."""
        decisions: dict[Check, Decision] = {}
        for drops in self.columns.values():
            unproven = (check for check in drops.checks if check.broken and check not in drops.decisions)
            decisions |= {
                check: Decision("inconclusive", check.scope.drop) if check in drops.open else drops.cleared(check)
                for check in unproven
            }
            decisions |= drops.decisions
        return decisions

    def levels(self) -> dict[Check, Level]:
        """For each check whose bound was drawn again."""
        tests = sorted(self._bounds, key=lambda test: test.broken)
        return {test.check: test.level for test in tests if test.level.runs > 1}

    def unclear(self) -> set[Check]:
        return {test.check for test in self._bounds if test.unclear}

    def trade(self) -> Trade | None:
        trades = [trade for drops in self.columns.values() if (trade := drops.trade())]
        broke, mended = (dict.fromkeys(case.case for trade in trades for case in trade[side]) for side in (0, 1))
        return Trade(list(broke), list(mended)) if trades else None

    def regressed(self) -> bool:
        return any(check.rule.blocking for check in self._proven())

    def lingering(self) -> bool:
        """Whether anything is proven to have moved."""
        return bool(self._proven()) or any(not d.draws.steady and d.broke for d in self.columns.values())

    def worse_cases(self, check: Check) -> list[str]:
        return [case.case for case in self.columns[check.scope.column].worse(check)]

    def cleared(self) -> list[Check]:
        """The checks that the planned run broke and re-runs did not, unless the verdict no longer depends on them."""
        if self.regressed():
            return []
        return [c for drops in self.columns.values() for c in drops.checks if c.broken and c not in drops.decisions]

    def unexplained(self) -> list[Check]:
        """The cleared checks for which noise is a poor explanation: the base showed none, or the drop was large."""
        return [check for check in self.cleared() if self._striking(check) or self._quiet(check)]

    def recurs(self, checks: Collection[Check], head: Sequence[Row]) -> bool:
        """Whether a whole run of the head shows half of the planned drop again. An error counts as the worst score."""
        for check in checks:
            scope = check.scope
            cases = scope.cases if self._striking(check) else self.worse_cases(check)
            if 2 * self.columns[scope.column].draws.drop_of(head, cases) >= scope.drop * scope.measure.weight - EPSILON:
                return True
        return False

    def undecided(self) -> set[Check]:
        return {check for drops in self.columns.values() for check in drops.open}

    def implicated(self) -> dict[Check, float]:
        """The checks in which another run of the same change might confirm a drop, with how large a one."""
        proven, sizes = self._proven(), {}
        blamed = {case for decision in proven.values() if decision.rounds is None for case in decision.cases}
        spread = any(decision.rounds is not None for decision in proven.values())
        for drops in self.columns.values() if proven else ():
            for check in (check for check in drops.checks if spread or check not in proven):
                cases = drops.draws.paired(case for case in check.scope.cases if spread or case in blamed)
                # A drop that is spread over noisy cases is known only roughly.
                noise = (variance(c.base.scores, c.head.scores) * 2 / len(c.base.scores) for c in cases if spread)
                total = sum(case.mean_drop for case in cases) + MARGIN * sqrt(sum(noise))
                if total > EPSILON:
                    sizes[check] = total / check.scope.measure.weight
        return sizes

    def _proven(self) -> Mapping[Check, Decision]:
        decided = (each for drops in self.columns.values() for each in drops.decisions.items())
        return {check: decision for check, decision in decided if decision.status == "regressed"}

    def _striking(self, check: Check) -> bool:
        return self.columns[check.scope.column].planned(check.scope).z >= STRIKING

    def _quiet(self, check: Check) -> bool:
        drops = self.columns[check.scope.column]
        if self._setting.baseline:  # the head has come back to the baseline, and stays there
            return not any(abs(drop) > EPSILON for case in drops.moved for drop in case.fresh_drops)
        return drops.draws.base_steady

    def _assess(self) -> None:
        for drops in self.columns.values():
            drops.assess(last=self._rounds >= self._setting.most)
        for test in self._bounds:
            test.assess()

    def _draws_of(self, column: Column, centre: float | None = None) -> Draws:
        label = column.variant.label
        if (key := (column, centre)) not in self._draws[label]:
            # The baseline is older than the history, which may so hold the very drop that is in question.
            history = () if self._setting.baseline and centre is None else self._history
            self._draws[label][key] = Draws(column, history, self._untouched[label], centre)
        return self._draws[label][key]

    def _bound_tests(self, checks: Iterable[Check]) -> Iterator[BoundTest]:
        spreads: dict[Column, float] = {}
        for check in checks:
            column = check.scope.column
            for bound in check.soft_bounds if check.scope.measured else ():
                if column not in spreads:
                    spreads[column] = variance(list(column.head.values.values()))
                yield BoundTest(check, bound, self._draws_of(column, bound[1]), self._setting, spreads[column])


def plain(checks: Iterable[Check]) -> dict[Check, Decision]:
    """The decisions where the planned run is taken as it stands."""
    broken = [check for check in checks if check.broken]
    singles = {check.scope.column for check in broken if isinstance(check.rule, BrokenCaseRule)}
    traded = set(filter(_is_traded, singles))
    return {
        check: Decision("regressed", check.scope.drop)
        for check in broken
        if not (isinstance(check.rule, BrokenCaseRule) and check.scope.column in traded)
    }


def _is_traded(column: Column) -> bool:
    moves = [column.drop(case) for case in column.head.values]
    return is_trade([move for move in moves if move > 0], [move for move in moves if move < 0])
