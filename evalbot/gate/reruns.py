"""The rounds of re-runs for one comparison. `docs/confirmation.md` explains them.

`Confirmation` weighs draws that are independent and like the planned run. This makes sure that they are.
"""

from collections import Counter
from collections.abc import Callable, Collection, Generator, Sequence
from dataclasses import dataclass
from itertools import cycle, islice
from math import ceil, log
from typing import NamedTuple

from evalbot.errors import gist
from evalbot.gate.checks import Check
from evalbot.gate.confirmation import Confirmation, Key, Questions
from evalbot.gate.drops import Decision
from evalbot.gate.rates import upper_bound
from evalbot.gate.sequential import Setting
from evalbot.records import Metric, Row, Run

STARTS, BASELINE_STARTS = 3, 6
"""From how many new processes a drop must come back. Chance at start-up moves many cases at once, so their number is no
proof. A pair of sides falls the same way again with a chance of at most 1/4, and a head alone with at most 1/2."""
BASELINE_DRAWS = 60
"""A case that is as it was stays clear of its one blessed score so many times with a chance of at most 1 in 160."""
MOST_FAILED_DRAWS = 5
"""In a row, of one case. A target that fails a fifth of its calls gets that far once in 3,000 tries on a side."""
FEWEST_CONTROLS, MOST_CONTROLS = 3, 60
OUTAGE_CHANCE = 0.001
"""The base is asked a few cases that it passed. If all fail, it is asked so many that chance explains that no more."""
_FALL = 0.25
"""A fall by this part of a metric's range suggests an outage, since a stock reply may get partial credit."""


@dataclass(frozen=True, slots=True)
class RerunLimits:
    """How fresh answers are had."""

    stateful: bool = False
    """They come from the user's processes, which may differ by chance and may remember earlier cases."""
    slow_start: bool = False
    """Starting those processes anew takes long."""
    max_draws: int | None = None
    """How many draws of a case can be had."""
    filtered: bool = False
    """They come from another tool, whose tests may need each other."""


class Round(NamedTuple):
    """What new processes are to answer."""

    head: dict[Key, int]
    base: dict[Key, int]
    """How many answers of each case and variant."""
    series: int
    """Answers of different series are had in different ways, so one cannot stand in for another."""
    whole: bool = False
    """It has all the cases, so that they can affect each other."""
    replayed: Collection[Key] = ()
    """Those that only keep the others company, and may come from the cache."""

    def listed(self) -> tuple[list[Key], list[Key]]:
        """The head's answers and the base's, one by one."""
        return list(Counter(self.head).elements()), list(Counter(self.base).elements())

    def in_pairs(self, paired: Collection[Key]) -> "Round":
        """With the `paired` cases asked of both sides alike."""
        both = {key: count for key, count in (Counter(self.head) | Counter(self.base)).items() if key in paired}
        return self._replace(head=self.head | both, base=self.base | both)


Rows = tuple[Sequence[Row], Sequence[Row]]
Rounds = Generator[Round, Rows, None]


class Reruns:
    """Answer `round` with `add`, until it is None. Or `stop` sooner: what is open then stays `unconfirmed`."""

    def __init__(
        self, questions: Questions, head: Run, base: Run | None, limits: RerunLimits, check_base: bool = False
    ) -> None:
        """`check_base` asks whether the base still works, whatever the re-runs show."""
        self.rows: tuple[list[Row], list[Row]] = [], []
        """The head's and the base's re-runs."""
        self.stopped: str | None = None
        """Why they settled less than they should have."""
        self.together_only = False
        """The drop shows only where all the cases are run."""
        self._questions, self._head, self._base, self._limits = questions, head, base or Run(), limits
        self._live = bool(base and not base.blessed)
        self._repeats = len({row.repeat for row in head.rows}) or 1
        self._untouched = _untouched(head, self._base)
        relative = {whole.column for whole in questions.wholes if whole.column.metric.relative}
        self._paired = {(case, column.variant.label) for column in relative for case in column.base.values}
        """The cases with a score that takes an answer of each side."""
        self._series = -1
        self._doubted: Collection[Check] = ()
        """Those that are cleared only if the round under way goes well."""
        self._last: Sequence[Row] = ()
        """The base's latest re-runs."""
        self._apart: list[Row] = []
        """The base's re-runs in the rounds that left some cases out."""
        self.confirmation = self._anew(batched=limits.slow_start and self._live)
        self._rounds = self._plan(check_base and self._live)
        self.round = (first := next(self._rounds, None)) and first.in_pairs(self._paired)

    def add(self, head: Sequence[Row], base: Sequence[Row]) -> None:
        """Fresh rows, in the order of the round's."""
        self.rows[0].extend(head)
        self.rows[1].extend(base)
        try:
            self.round = self._rounds.send((head, base)).in_pairs(self._paired)
        except StopIteration:
            self.round = None

    def stop(self, why: str) -> None:
        self.stopped, self.round = why, None

    def decisions(self) -> dict[Check, Decision]:
        decisions = self.confirmation.decisions()
        if self.round or self.stopped:
            for check in (*self.confirmation.undecided(), *self._doubted):
                decisions[check] = Decision("unconfirmed", check.scope.drop, self.confirmation.worse_cases(check))
        return decisions

    def _plan(self, check_base: bool) -> Rounds:
        batched = self._limits.slow_start and self._live
        yield from self._settle()
        if batched and self._limits.stateful and self.confirmation.lingering() and not self.stopped:
            # Several draws from one start are enough to clear a drop, but not to prove one.
            self.confirmation = self._anew()
            yield from self._settle()
        if self._limits.stateful and not self.stopped:
            yield from self._try_whole_run()
        if self._live and not self.stopped:
            yield from self._check_base(check_base)

    def _anew(self, batched: bool = False) -> Confirmation:
        self._series += 1
        limits, blessed = self._limits, self._base.blessed
        starts = 0 if batched or not limits.stateful else BASELINE_STARTS if blessed else STARTS
        setting = Setting(len(self._questions.wholes), starts, limits.max_draws or BASELINE_DRAWS, blessed, batched)
        crashed = {(row.case, row.variant) for row in self._head.rows if row.error and not row.fault}
        return Confirmation(self._questions, setting, self._repeats, crashed, self._untouched)

    def _settle(self, widened: Callable[[], dict[Key, int]] = dict) -> Rounds:
        """Draw until the confirmation wants no more. A draw that fails is asked for again, but not for ever."""
        failures: Counter[Key] = Counter()
        while any(wanted := self.confirmation.wanted()):
            if everything := widened():
                head, base = yield Round(
                    everything, everything if self._live else {}, self._series, True, self._untouched
                )
            else:
                head, base = yield Round(*wanted, self._series)
            self._last = base or self._last
            self._apart += base if len(base) < len(self._base.rows) else ()
            failed = self.confirmation.add(head, base)
            for key in wanted[0] | wanted[1]:
                failures[key] = failures[key] + 1 if key in failed else 0
                if failures[key] >= MOST_FAILED_DRAWS:
                    self.stopped = f"`{key[0]}` keeps failing: {gist(failed[key])}"
                    return

    def _try_whole_run(self) -> Rounds:
        """A case may fail only after others, as when one spoils a cache. Run alone, it would look like noise."""
        self._doubted = self.confirmation.cleared() if self._fails_alone() else self.confirmation.unexplained()
        if self._doubted:
            self._series += 1
            head, _ = yield Round(self._everything(), {}, self._series, True, self._untouched)
            if self.confirmation.recurs(self._doubted, head):
                self.confirmation, self._doubted = self._anew(), ()
                yield from self._settle(self._everything)
                self.together_only = self.confirmation.regressed()
        self._doubted = ()

    def _fails_alone(self) -> bool:
        """Whether the cases that dropped always fall on the base too without the others, as tests that need them do."""
        if not self._limits.filtered:
            return False
        metrics = {whole.column.metric for whole in self._questions.wholes}
        planned = {(row.case, row.variant): row for row in self._base.rows}
        dropped = {
            key
            for row in self._head.rows
            if (old := planned.get(key := (row.case, row.variant))) and _fell(row, old, metrics)
            if not _failed(old, metrics)
        }
        again = [
            _fell(row, planned[key], metrics) for row in self._apart if (key := (row.case, row.variant)) in dropped
        ]
        return bool(again) and all(again)

    def _everything(self) -> dict[Key, int]:
        on_base = {(row.case, row.variant) for row in self._base.rows}
        keys = ((row.case, row.variant) for row in self._head.rows)
        return {key: self._repeats for key in keys if key in on_base or not self._live}

    def _check_base(self, always: bool) -> Rounds:
        """An app that hides its provider's outage behind a stock reply fails alike on both sides, as noise does."""
        cleared = self.confirmation.cleared()
        metrics = {check.scope.column.metric for check in cleared}
        planned = {(row.case, row.variant): row for row in self._base.rows}
        again = [(row, planned[row.case, row.variant]) for row in self._last]
        again = [(row, before) for row, before in again if not _failed(before, metrics)]
        fallen = [row for row, before in again if _fell(row, before, metrics)]
        if not (always or (cleared and fallen and 2 * len(fallen) >= len(again))):
            return
        # A case that expects a refusal passes by the stock reply too, so it shows nothing.
        stock = [row.output for row in fallen if row.output is not None]
        on_head = {(row.case, row.variant): _failed(row, metrics) for row in self._head.rows}
        passed = [key for key, row in planned.items() if not _failed(row, metrics) and row.output not in stock]
        controls = [key for key in passed if on_head.get(key) is False] or [key for key in passed if key in on_head]
        if not controls:
            return
        self._doubted, self._series = cleared, self._series + 1
        # In a hard suite, most of the cases that passed did so by luck, and will not again.
        slip = upper_bound(sum(on_head.get(key, True) for key in passed), len(passed))
        enough = ceil(log(OUTAGE_CHANCE, slip)) if slip**MOST_CONTROLS < OUTAGE_CHANCE else MOST_CONTROLS
        for count in (FEWEST_CONTROLS, max(enough, FEWEST_CONTROLS)):
            spread = Counter(islice(cycle(controls[:: max(1, len(controls) // count)]), count))
            _, base = yield Round({}, {key: draws * self._repeats for key, draws in spread.items()}, self._series)
            if not all(row.output in stock or _fell(row, planned[row.case, row.variant], metrics) for row in base):
                self._doubted = ()
                return
        said = gist(base[0].error) if base[0].error else "A service that it needs may be down."
        self.stopped = f"The base now fails cases that it passed before. {said}"


def _untouched(head: Run, base: Run) -> set[Key]:
    """The cases for which both sides sent the same model requests, and gave the same output."""
    before = {row.key: row for row in base.rows if row.requests}
    touched = set()
    for row in head.rows if before else ():
        old = before.get(row.key)
        alike = old and (old.requests, old.output, old.scores) == (row.requests, row.output, row.scores)
        if not (old and alike) or row.error or old.error:
            touched.add((row.case, row.variant))
    return {(row.case, row.variant) for row in head.rows} - touched if before else set()


def _failed(row: Row, metrics: Collection[Metric]) -> bool:
    worst = (metric.worst is not None and row.scores.get(metric.name) == metric.worst for metric in metrics)
    return row.error is not None or any(worst)


def _fell(row: Row, before: Row, metrics: Collection[Metric]) -> bool:
    both = [(m, m.span) for m in metrics if m.span and m.name in row.scores and m.name in before.scores]
    far = (m.sign * (before.scores[m.name] - row.scores[m.name]) > _FALL * span for m, span in both)
    return _failed(row, metrics) or any(far)
