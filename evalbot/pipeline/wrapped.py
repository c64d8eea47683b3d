"""Another eval tool as the source of the scored rows."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import cycle, islice

from evalbot.errors import Unmeasured, counted, listing, suggest
from evalbot.files.spellings import folded, in_one_spelling
from evalbot.files.values import as_text, canonical, digest
from evalbot.gate.acceptance import BreachKeys
from evalbot.gate.confirmation import Key
from evalbot.gate.rules import Rule, selects
from evalbot.pipeline.baseline import Baseline
from evalbot.pipeline.rows import Draw, PlannedRun
from evalbot.records import Case, Finding, Metric, Row, Variant
from evalbot.results.base import Imported, with_ranges
from evalbot.running.scoring import add_row_metrics
from evalbot.running.side import Side
from evalbot.running.sides import Sides
from evalbot.running.tool import run_tool
from evalbot.suite.model import ROW_METRICS, Suite

MOST_RERUNS = 20
"""Of the command, on each side."""


class _Runs:
    """One side's runs of its tool. Every row is kept, since a command that runs all cases answers later draws too."""

    def __init__(self, side: Side, first: Imported) -> None:
        self.side, self.first = side, first
        self.labels: dict[str | None, str | None] = {}
        """The variants that go by another name, to be compared with the head's."""
        self.fresh: defaultdict[tuple[Key, int], list[Row]] = defaultdict(list)
        """By case and variant, and series."""
        self._count = 0

    def named(self, rows: Sequence[Row]) -> list[Row]:
        return [replace(row, variant=self.labels.get(row.variant, row.variant), scores={**row.scores}) for row in rows]

    def lacking(self, draws: Sequence[Draw]) -> list[Key]:
        return list(dict.fromkeys(key for key, series, number in draws if number >= len(self.fresh[key, series])))

    async def fill(self, draws: Sequence[Draw], repeats: int) -> list[Row]:
        while lacking := self.lacking(draws):
            if self._count == MOST_RERUNS:
                raise Unmeasured(f"The command was run again {MOST_RERUNS} times, which is the most.")
            self._count += 1
            given = defaultdict(list)
            for row in self.named((await _run(self.side, [case for case, _ in lacking])).rows):
                given[row.case, row.variant].append(row)
            if absent := [key[0] for key in lacking if key not in given]:
                raise Unmeasured(f"A re-run of the command left out {listing(absent)}.")
            for key, rows in given.items():
                self.fresh[key, draws[0].series] += islice(cycle(rows), repeats)  # as many rows as the planned run had
        return []

    def drawn(self, draws: Sequence[Draw]) -> list[Row]:
        rows = ((self.fresh[draw.key, draw.series][draw.number], draw.repeat) for draw in draws)
        return [replace(row, repeat=repeat, scores={**row.scores}) for row, repeat in rows]


class Tool:
    """The runs of both sides' commands, which both yardsticks share."""

    def __init__(self, sides: Sides, head: _Runs, base: _Runs | None) -> None:
        self.sides, self.head, self.base = sides, head, base
        own, old = (_labels(runs.first.rows) if runs else [] for runs in (head, base))
        self.swapped = len(own) == len(old) == 1 and own != old
        if base and self.swapped:
            base.labels = {old[0]: own[0]}

    @classmethod
    async def run(cls, sides: Sides) -> "Tool":
        runs: dict[Side, _Runs] = {}

        async def first(side: Side) -> list[Row]:
            runs[side] = _Runs(side, await _run(side))
            return []

        await sides.each(partial(first, sides.head), partial(first, sides.base) if sides.base else None)
        return cls(sides, runs[sides.head], runs.get(sides.base) if sides.base else None)


class ToolRows:
    """The tool's rows, as one side's rules see them."""

    def __init__(self, owner: Side, tool: Tool, keys: BreachKeys, fallback: Baseline | None) -> None:
        """`fallback` tells what the base measures, should its command not run."""
        self._suite, self._tool, self._keys, self._fallback = owner.suite, tool, keys, fallback
        self._heads = owner is tool.sides.head

    async def planned(self) -> PlannedRun:
        tool, new = self._tool, self._tool.head.first
        head, base = tool.head.named(new.rows), tool.base.named(tool.base.first.rows) if tool.base else []
        add_row_metrics(head + base, self._suite.row_metrics())
        ran = {row.case for row in head}
        cases, variants = [case for case in new.cases if case.id in ran], list(map(Variant, _labels(head)))
        ranged = with_ranges(new.metrics, tool.base.first.metrics if tool.base else ())
        # A baseline keeps only the metrics that have a fingerprint.
        metrics = [replace(m, fingerprint=m.fingerprint or new.tool) for m in ranged if m not in ROW_METRICS]
        cases, respelled = in_one_spelling(cases, (name for rule in self._suite.spec.gate for name in rule.category))
        notes, found = [*new.notes, *respelled], list(_idle_rules(self._suite, cases, variants))
        named = {name for rule in self._suite.spec.gate for name in rule.metric}
        if free := [metric.name for metric in metrics if not metric.span and metric.name not in named]:
            notes.append(f"Not gated, for want of a known range: {listing(free)}. Name each in a rule under `gate`.")
        if new.skipped:
            notes.append(f"The tool skipped {counted(len(new.skipped), 'case')}: {listing(new.skipped)}.")
        if tool.base and tool.swapped and (label := tool.base.first.rows[0].variant):
            notes.append(f"The base ran its own variant, `{label}`.")
        if self._heads:
            found += self._losses(head, base, cases, metrics)
        base = [row for row in base if row.case in ran]
        return PlannedRun(cases, metrics + self._suite.row_metrics(), variants, head, base, False, notes, found)

    async def again(self, draws: Sequence[Draw], *, on_base: bool) -> tuple[list[Row], list[Row]]:
        tool = self._tool
        head, base = tool.head, tool.base if on_base else None
        repeats = len({row.repeat for row in head.first.rows})
        if head.lacking(draws) or (base and base.lacking(draws)):
            fill_base = partial(base.fill, draws, repeats) if base else None
            await tool.sides.each(partial(head.fill, draws, repeats), fill_base)
        rows = head.drawn(draws), base.drawn(draws) if base and not base.lacking(draws) else []
        add_row_metrics(rows[0] + rows[1], self._suite.row_metrics())
        return rows

    def _losses(
        self, head: list[Row], base: list[Row], cases: Sequence[Case], metrics: Sequence[Metric]
    ) -> Iterator[Finding]:
        """What the base measures and the head does not, or not alike. Any of it could hide a drop."""
        first = self._tool.base.first if self._tool.base else None
        if not first and self._fallback:
            base = [Row(old.id, old.variant, scores=old.scores) for old in self._fallback.cases]
        labels, answered = set(_labels(head)), {(row.case, row.variant): row for row in head}
        names = {metric.name: metric for metric in (*metrics, *ROW_METRICS)}
        kept = [row for row in base if row.variant in labels]
        asked = {case.id: _question(case) for case in cases}
        unharmed = [old for old in kept if (new := answered.get((old.case, old.variant))) and not new.error]
        scored = {(row.case, row.variant, name) for row in head for name in row.scores}
        gone = [name for row in base for name in row.scores if name not in names]
        lost = {
            ("lack or skip", "case"): [row.case for row in kept if (row.case, row.variant) not in answered],
            ("change the input, expected answer or category of", "case"): [
                case.id for case in (first.cases if first else ()) if asked.get(case.id) not in (None, _question(case))
            ],
            ("lack a score of", "case"): [
                old.case
                for old in unharmed
                for name in old.scores
                if names.get(name) not in (None, *ROW_METRICS) and (old.case, old.variant, name) not in scored
            ],
            ("lack", "metric"): gone,
            ("lack", "variant"): [label or "(unnamed)" for label in _labels(base) if label not in labels],
        }
        blocking = not self._tool.sides.base or self._tool.sides.base.suite.spec.blocking
        for (verb, noun), some in lost.items():
            if ids := sorted(set(some)):
                message = f"The head's results {verb} {counted(len(ids), noun)} of the base's: {listing(ids)}."
                breach = self._keys.breach(verb, noun, digest(ids))
                yield Finding("yardstick", message, ids if noun == "case" else [], blocking, breaches=[breach])


async def _run(side: Side, wanted: Sequence[str] = ()) -> Imported:
    assert side.suite.tool
    return await run_tool(side, side.suite.tool, list(dict.fromkeys(wanted)))


def _labels(rows: Sequence[Row]) -> list[str | None]:
    return list(dict.fromkeys(row.variant for row in rows))


def _question(case: Case) -> str:
    return canonical([case.input, case.expected, folded(case.category or "")])


def _idle_rules(suite: Suite, cases: Sequence[Case], variants: Sequence[Variant]) -> Iterator[Finding]:
    """Only a run tells whether the categories and variants that rules name exist."""
    categories = dict.fromkeys(case.category for case in cases if case.category is not None)
    labels = [variant.label for variant in variants if variant.label]

    def idle(rule: Rule, noun: str, name: str, hint: str) -> Finding:
        message = f"A rule names the {noun} `{name}`, which the results do not have. {hint}"
        return Finding("unmeasured", message, blocking=rule.blocking)

    for rule in suite.spec.gate:
        for name in (name for name in rule.category if name not in categories):
            yield idle(rule, "category", name, suggest(name, categories))
        for name in (as_text(each) for each in rule.variant if not any(selects(each, v) for v in variants)):
            yield idle(rule, "variant", name, suggest(name, labels))
