"""The rounds of re-runs for one comparison. `docs/confirmation.md` explains them.

`Confirmation` assumes that its draws are independent, and distributed as the planned run is. This module checks the
three ways in which that fails: draws that share a start of the app, cases that affect each other, and an outage.
"""

from collections import Counter
from collections.abc import Collection, Generator, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import NamedTuple

from evalbot.errors import gist
from evalbot.gate.checks import Check
from evalbot.gate.confirmation import Confirmation, Hypotheses, Key
from evalbot.gate.decisions import Decision
from evalbot.gate.evidence import Evidence
from evalbot.gate.flakes import Flakes
from evalbot.gate.outages import OutageCheck, fail_in_isolation
from evalbot.gate.rows import alike_cases
from evalbot.gate.sequential import Design
from evalbot.records import Row, Run

MAX_FAILED_DRAWS = 5
"""The re-runs stop when this many draws of one case end in an error in a row. A target that fails a fifth of its calls
gets that far once in 3,000 tries on a side."""
MAX_FLAKE_DRAWS = 24
FLAKE_DRAWS = 4
"""The search for flakes draws a case at most `MAX_FLAKE_DRAWS` times, and starts only if `FLAKE_DRAWS` of each fit in
half of a run. The base gives that many in a round. The head gives one, since its own repeats might spoil a case."""
_FLAKE_SERIES = 50


@dataclass(frozen=True, slots=True)
class RerunLimits:
    """What the source of the fresh answers can and cannot do."""

    stateful: bool = False
    """The answers come from the user's processes, which may differ by chance and may remember earlier cases."""
    slow_start: bool = False
    """The user's processes are slow to start, so a round takes several draws of a case."""
    max_draws: int | None = None
    """How many draws of a case can be had."""
    filtered: bool = False
    """The answers come from another tool that is told which tests to run, and its tests may need each other."""


class Round(NamedTuple):
    """One round of re-runs, which new processes answer."""

    head: dict[Key, int]
    base: dict[Key, int]
    """How many answers of each case and variant."""
    series: int
    """Numbers the way of drawing, such as batched or in whole runs. One series never reuses another's answers."""
    whole: bool = False
    """The round has all the cases, so that they can affect each other."""
    replayed: Collection[Key] = ()
    """The cases that are only there to make the round whole, and whose answers may come from the cache."""

    def listed(self) -> tuple[list[Key], list[Key]]:
        """The head's answers and the base's, one by one."""
        return list(Counter(self.head).elements()), list(Counter(self.base).elements())

    def in_pairs(self, paired: Collection[Key]) -> "Round":
        """The same round, with the `paired` cases asked of both sides equally often."""
        larger = Counter(self.head) | Counter(self.base)
        both = {key: count for key, count in larger.items() if key in paired}
        return self._replace(head=self.head | both, base=self.base | both)


Rounds = Generator[Round, tuple[Sequence[Row], Sequence[Row]], None]
"""Yields a round, and is sent the head's rows and the base's."""


class Reruns:
    """Answer `round` with `add` until it is None. After an early `stop`, open checks are `unconfirmed`."""

    def __init__(self, hypotheses: Hypotheses, evidence: Evidence, limits: RerunLimits, check_base: bool) -> None:
        """With `check_base`, the base is tested for an outage whatever the re-runs show."""
        self.rows: tuple[list[Row], list[Row]] = [], []
        """The head's and the base's re-runs."""
        self.stopped: str | None = None
        """Why the re-runs ended before they had settled everything."""
        self.only_in_whole_runs = False
        """The drop shows only where all the cases are run together."""
        self._hypotheses = hypotheses
        self.limits = limits
        self._reference = evidence.reference
        self._recorded = evidence.recorded
        self._head = evidence.head
        self._base = evidence.base or Run()
        self.repeats = self._head.repeats or 1
        self._untouched = _untouched(self._head, self._base)
        self.scored_in_pairs = _scored_in_pairs(hypotheses)
        self._batched = limits.slow_start and self._reference.can_rerun
        self._series = -1
        self._doubted: Collection[Check] = ()
        """The checks that stay cleared only if the round under way goes well."""
        self._latest_base_rows: Sequence[Row] = ()
        self._isolated_base_rows: list[Row] = []
        """The base's re-runs in the rounds that left some cases out."""
        self.confirmation = self._new_confirmation(self._batched)
        self._rounds = self._all_rounds(check_base)
        first = next(self._rounds, None)
        self.round = first.in_pairs(self.scored_in_pairs) if first else None

    def add(self, head: Sequence[Row], base: Sequence[Row]) -> None:
        """Take in the fresh rows of `round`, in its order."""
        self.rows[0].extend(head)
        self.rows[1].extend(base)
        try:
            self.round = self._rounds.send((head, base)).in_pairs(self.scored_in_pairs)
        except StopIteration:
            self.round = None

    def stop(self, why: str) -> None:
        self.stopped = why
        self.round = None

    def decisions(self) -> dict[Check, Decision]:
        decisions = self.confirmation.decisions()
        if self.round or self.stopped:
            for check in (*self.confirmation.undecided(), *self._doubted):
                decisions[check] = Decision("unconfirmed", check.scope.drop, self.confirmation.worse_cases(check))
        return decisions

    def design(self, batched: bool = False) -> Design:
        needs_new_starts = self.limits.stateful and not batched
        return Design(
            self._reference,
            columns=len(self._hypotheses.overall_scopes),
            min_starts=self._reference.min_starts if needs_new_starts else 0,
            max_rounds=self.limits.max_draws or self._reference.max_draws,
            batched=batched,
        )

    def _all_rounds(self, check_base: bool) -> Rounds:
        stateful = self.limits.stateful
        yield from self._confirm()
        if self._batched and stateful and self.confirmation.found_any_drop() and not self.stopped:
            # Several draws from one start are enough to clear a drop, but not to prove one.
            self.confirmation = self._new_confirmation()
            yield from self._confirm()
        if stateful and not self.stopped:
            yield from self._try_whole_run()
        if self._reference.can_rerun and not self.stopped:
            yield from self._check_for_outage(check_base)

    def _new_confirmation(self, batched: bool = False) -> Confirmation:
        """Start the tests afresh, on a new series of draws."""
        self._series += 1
        crashed = {(row.case, row.variant) for row in self._head.rows if row.error and not row.fault}
        return Confirmation(self._hypotheses, self.design(batched), self.repeats, crashed, self._untouched)

    def _confirm(self, whole_runs: bool = False) -> Rounds:
        """Draw until the confirmation wants no more. A draw that fails is asked for again, but not for ever."""
        failures: Counter[Key] = Counter()
        while any(wanted := self.confirmation.wanted()):
            of_head, of_base = wanted
            if whole_runs:
                head, base = yield self._whole_round(with_base=self._reference.can_rerun)
            else:
                head, base = yield Round(of_head, of_base, self._series)
            if base:
                self._latest_base_rows = base
            if len(base) < len(self._base.rows):
                self._isolated_base_rows += base
            errors = self.confirmation.add(head, base)
            for key in of_head | of_base:
                failures[key] = failures[key] + 1 if key in errors else 0
                if failures[key] >= MAX_FAILED_DRAWS:
                    self.stopped = f"`{key[0]}` keeps failing: {gist(errors[key])}"
                    return

    def _try_whole_run(self) -> Rounds:
        """Run all cases together before a doubtful drop is cleared, since a case may fail only after others."""
        if self._fail_in_isolation():
            self._doubted = self.confirmation.cleared()
        else:
            self._doubted = self.confirmation.unexplained()
            yield from self._look_for_flakes()
        if not self._doubted:
            return
        self._series += 1
        head, _ = yield self._whole_round(with_base=False)
        recurs = self.confirmation.recurs(self._doubted, head)
        self._doubted = ()
        if recurs:
            self.confirmation = self._new_confirmation()
            yield from self._confirm(whole_runs=True)
            self.only_in_whole_runs = self.confirmation.regressed()

    def _look_for_flakes(self) -> Rounds:
        """Drop the doubt if the cases also fail on the base, or by themselves. That is cheaper than a whole run."""
        confirmation = self.confirmation
        if not self._doubted or any(map(confirmation.fell_far, self._doubted)):
            return
        flakes = Flakes({check: confirmation.column_of(check) for check in self._doubted}, self._hypotheses.history)
        if self._recorded and flakes.can_wait():
            self._doubted = ()
            return
        on_base = self._reference.can_rerun
        step = FLAKE_DRAWS if on_base else 1
        draws_left = (len(self._head.rows) // self.repeats - len(self._untouched)) // 2
        rounds_are_costly = self.limits.slow_start or self.limits.max_draws
        too_costly = rounds_are_costly or FLAKE_DRAWS * len(flakes.suspects()) > draws_left
        for _ in range(0 if too_costly else MAX_FLAKE_DRAWS // step):
            suspects = flakes.suspects()
            draws_left -= step * len(suspects)
            if not suspects or draws_left < 0:
                break
            counts = dict.fromkeys(suspects, step * self.repeats)
            head, base = yield Round({}, counts, _FLAKE_SERIES) if on_base else Round(counts, {}, _FLAKE_SERIES)
            rows = base if on_base else head
            for start in range(0, len(rows), self.repeats):
                flakes.add(rows[start : start + self.repeats])
        if not flakes.unexplained():
            self._doubted = ()

    def _fail_in_isolation(self) -> bool:
        if not self.limits.filtered:
            return False
        metrics = {scope.column.metric for scope in self._hypotheses.overall_scopes}
        return fail_in_isolation(self._head, self._base, metrics, self._isolated_base_rows)

    def _whole_round(self, with_base: bool) -> Round:
        keys = [(row.case, row.variant) for row in self._head.rows]
        if self._reference.can_rerun:
            on_base = {(row.case, row.variant) for row in self._base.rows}
            keys = [key for key in keys if key in on_base]
        counts = dict.fromkeys(keys, self.repeats)
        return Round(counts, counts if with_base else {}, self._series, whole=True, replayed=self._untouched)

    def _check_for_outage(self, always: bool) -> Rounds:
        """Nothing is cleared if the base now fails the cases that it passed before."""
        cleared = self.confirmation.cleared()
        metrics = {check.scope.column.metric for check in cleared}
        outage = OutageCheck(self._head, self._base, metrics, self._latest_base_rows)
        if not (always or (cleared and outage.suspected)):
            return
        samples = outage.control_samples()
        if not samples:
            return
        self._doubted = cleared
        self._series += 1
        for sample in samples:
            _, base = yield Round({}, {key: draws * self.repeats for key, draws in sample.items()}, self._series)
            if not outage.all_fail(base):
                self._doubted = ()
                return
        why = gist(base[0].error) if base[0].error else "A service that it needs may be down."
        self.stopped = f"The base now fails cases that it passed before. {why}"


def _scored_in_pairs(hypotheses: Hypotheses) -> set[Key]:
    """The cases with a relative score, which takes an answer of each side."""
    relative = [scope.column for scope in hypotheses.overall_scopes if scope.column.metric.relative]
    return {(case, column.variant.label) for column in relative for case in column.base.values}


def _untouched(head: Run, base: Run) -> set[Key]:
    """The cases for which both sides sent the same model requests, and gave the same output, in every repeat."""
    known = [row for row in base.rows if row.requests and not row.error]
    return alike_cases(known, head.rows, attrgetter("requests", "output", "scores", "error")) if known else set()
