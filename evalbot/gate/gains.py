"""Proves that an overall mean got better, once the verdict is known. `docs/confirmation.md` explains the method.

The tests start from copies of the draws that confirmed the drops, so nothing that they draw can change a verdict.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import sqrt
from statistics import NormalDist

from evalbot.gate.column_checks import ColumnChecks
from evalbot.gate.confirmation import Key
from evalbot.gate.draws import CaseDraws, mean, sign, variance
from evalbot.gate.reruns import RerunLimits, Reruns, Round
from evalbot.gate.sequential import MOST_ROUNDS, Criterion, Design, DropEstimate, SampleSize, SequentialTest, critical_z
from evalbot.gate.steady import repeats_to_prove_gain
from evalbot.gate.verdict import Judgement
from evalbot.gate.wording import movement, subject
from evalbot.records import ROW_METRICS, Cell, Row

GAIN_ALPHA = 0.01
"""The significance level of a gain. All columns share it."""
ALLOWED_RUNS = 10
"""The allowance for a gain in a noisy column, in runs of the suite. A round of all cases on both sides takes 2."""
UNMOVED_RATE = 0.4
"""The share of the rounds in which a case is drawn that both sides scored alike in the planned run.

Each is first drawn in round 2, before which nothing counts as proven, so a proof covers all the cases.
"""
WASTED_RUNS = 0.06
"""The runs of the touched cases that one round may cost, on average, a change that does nothing. Columns share them."""
FUTILITY_Z_PER_ROUND = 0.25
"""A test goes on only while its z has grown by this much a round, since it would otherwise end short of the bar."""
LIKELY_Z = 2.0
"""A gain that is not proven gets a note from this z on."""
OUTAGE_Z = 2.6
"""A base whose re-runs fall this far below its own planned run is out of order. Chance does that once in 200."""
SERIES = 300
"""The series of these re-runs, which is none of those that confirm drops."""


class OverallGainTest(SequentialTest):
    """The hypothesis that the mean of all cases rose. The cases that moved are drawn first, and most often."""

    selected_by_planned_run = True

    def __init__(self, cases: Sequence[CaseDraws], design: Design) -> None:
        super().__init__(cases, Criterion(critical_z(GAIN_ALPHA / design.columns), direction=-1), design)
        self._sampling_rates = [1.0 if sign(case.drop) else UNMOVED_RATE for case in cases]
        self._max_rounds = min(design.max_rounds, int(ALLOWED_RUNS / (2 * mean(self._sampling_rates))))
        self.z_so_far = 0.0
        """The z of a sign-flip test of every pair, the planned one included. It steers, and proves nothing."""
        self._update()

    def _update(self) -> None:
        gains = (
            new - old
            for case, count in self._sample(self.paired_rounds)
            for old, new in zip(case.base.scores[:count], case.head.scores[:count], strict=True)
        )
        self.z_so_far = DropEstimate.of(gains).z

    @property
    def is_open(self) -> bool:
        return super().is_open and self.z_so_far > FUTILITY_Z_PER_ROUND * self.paired_rounds


class ColumnGain:
    """The rise of one column's overall mean. After each round, `assess` sets `proven` and `wanted`."""

    def __init__(self, before: ColumnChecks, design: Design, limits: RerunLimits) -> None:
        """`before` is the column as the tests of its drops left it."""
        draws = before.draws.copy(with_reruns=not before.design.batched)  # many draws from one start are no proof
        self.column = ColumnChecks(draws, before.overall, (), design)
        self._pays_by_start = limits.slow_start or limits.filtered
        """A round of a few cases may take as long as one of all."""
        self.proven = False
        self.wanted: list[SampleSize] = []
        self._test = OverallGainTest(self.column.draws.paired(before.overall.cases), design)
        self.assess()

    @property
    def is_likely(self) -> bool:
        return self._test.z_so_far >= LIKELY_Z and not self.base_fell

    @property
    def base_fell(self) -> bool:
        """Whether the base's re-runs are clearly worse than its planned run.

        An app may hide an outage behind a stock reply, and any head looks better than that.
        """
        redrawn = [case.base.scores for case in self._test.cases if case.base.scores[1:]]
        fall = sum(scores[0] - mean(scores[1:]) for scores in redrawn)
        noise = sum(variance(scores) * len(scores) / (len(scores) - 1) for scores in redrawn)
        return DropEstimate(fall, sqrt(noise)).z >= OUTAGE_Z

    def assess(self) -> None:
        if self.proven:
            return
        test = self._test
        test.advance()
        if self.base_fell:
            self.wanted = []
        elif self.column.draws.steady:
            self.wanted = repeats_to_prove_gain(self.column)
            self.proven = not self.wanted
        else:
            self.proven = test.proven
            self.wanted = test.wanted() if self._is_worth(test.wanted()) else []

    def missing(self, sizes: Sequence[SampleSize]) -> Iterator[tuple[Key, int, int]]:
        """Each case, and how many more draws of the head and of the base these sizes take."""
        draws = self.column.draws
        for size in sizes:
            case = draws[size.case]
            key = size.case, draws.column.variant.label
            yield key, size.head - len(case.head.scores), size.base - len(case.base.scores)

    def _is_worth(self, sizes: Sequence[SampleSize]) -> bool:
        """The more a round costs, the less likely it must be that a change which does nothing has come this far."""
        draws = sum(max(0, head) + max(0, base) for _, head, base in self.missing(sizes))
        runs = 2 if self._pays_by_start else draws / len(self._test.cases)
        chance = NormalDist().cdf(-max(self._test.z_so_far, self._z_of_repeats()))
        return runs * chance <= WASTED_RUNS / self.column.design.columns

    def _z_of_repeats(self) -> float:
        """How clearly the cases that moved, up or down, move the same way again. That shows the sides to differ."""
        repeats = (
            sign(case.drop) * (old - new)
            for case in self.column.moved
            for old, new in zip(case.base.scores[1:], case.head.scores[1:], strict=False)
        )
        return DropEstimate.of(repeats).z


class Gains:
    """Answer `round` with `add` until it is None, or stop sooner, or never start. Then take the `judgement`."""

    def __init__(self, reruns: Reruns, judgement: Judgement) -> None:
        """`judgement` is that of the drops, whose `reruns` have ended. It marks an unproven rise as noise."""
        self._judgement = judgement
        self._reruns = reruns
        self._rows: tuple[list[Row], list[Row]] = [], []
        self._round_number = reruns.confirmation.rounds
        self._rounds_left = MOST_ROUNDS  # a draw that fails is asked for again, but not for ever
        self._columns = dict(self._risen_columns())
        self.round = self._next_round()

    def add(self, head: Sequence[Row], base: Sequence[Row]) -> None:
        """Take in the fresh rows of `round`, in its order. The head's own errors count against its gain."""
        self._rows[0].extend(head)
        self._rows[1].extend(base)
        self._round_number += 1
        self._rounds_left -= 1
        self._add_side(head, on_base=False)
        self._add_side(base, on_base=True)
        for gain in self._columns.values():
            gain.assess()
        self.round = self._next_round()

    def stop(self, why: str) -> None:
        """Whatever the reason, what is still open stays unproven."""
        self.round = None

    def judgement(self) -> Judgement:
        """The judgement of the drops, with each proven gain marked, and with these re-runs."""
        judgement = self._judgement
        return replace(
            judgement,
            cells=[self._marked(cell) for cell in judgement.cells],
            notes=[*judgement.notes, *self._notes()],
            reruns=[*judgement.reruns, *self._rows[0]],
            base_reruns=[*judgement.base_reruns, *self._rows[1]],
        )

    def _risen_columns(self) -> Iterator[tuple[tuple[str | None, str], ColumnGain]]:
        reruns = self._reruns
        design = reruns.design()
        if not design.paired:
            return
        unproven = {(cell.variant, cell.metric) for cell in self._judgement.cells if _is_unproven(cell)}
        for column, drops in reruns.confirmation.columns.items():
            name = column.variant.label, column.metric.name
            if name in unproven and drops.column.overall.drop < 0 and drops.column.moved:
                yield name, ColumnGain(drops.column, design, reruns.limits)

    def _next_round(self) -> Round | None:
        if self._judgement.verdict != "pass" or self._reruns.stopped or not self._rounds_left:
            return None
        head, base = Counter[Key](), Counter[Key]()
        for gain in self._columns.values():
            if gain.column.draws.column.metric in ROW_METRICS:  # money is not spent to prove a saving
                continue
            for key, head_draws, base_draws in gain.missing(gain.wanted):
                head[key] = max(head[key], min(1, head_draws) * self._reruns.repeats)
                base[key] = max(base[key], min(1, base_draws) * self._reruns.repeats)
        if not head.total() and not base.total():
            return None
        return Round(dict(+head), dict(+base), SERIES).in_pairs(self._reruns.scored_in_pairs)

    def _add_side(self, rows: Sequence[Row], on_base: bool) -> None:
        repeats = self._reruns.repeats
        for start in range(0, len(rows), repeats):
            draw = rows[start : start + repeats]
            usable = [row for row in draw if row.error is None or not (on_base or row.fault)]
            for (variant, _), gain in self._columns.items():
                if usable and variant == usable[0].variant:
                    gain.column.draws.add(usable, on_base, self._round_number)

    def _marked(self, cell: Cell) -> Cell:
        gain = self._columns.get((cell.variant, cell.metric))
        return replace(cell, status="improved") if gain and gain.proven and _is_unproven(cell) else cell

    def _notes(self) -> Iterator[str]:
        if self._judgement.verdict != "pass":
            return
        for gain in self._columns.values():
            scope = gain.column.overall
            if gain.is_likely and not gain.proven and scope.column.metric not in ROW_METRICS:
                rise = " to ".join(movement(scope))
                yield f"{subject(scope)} looks better, from {rise}, but the allowed re-runs did not prove it."


def _is_unproven(cell: Cell) -> bool:
    return cell.category is None and cell.status == "noise"
