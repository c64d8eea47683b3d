"""Makes a matchup of another tool's first runs, which tell its cases, variants and metrics."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from evalbot.calls import HEAD
from evalbot.errors import counted, listing, suggest
from evalbot.files.spellings import folded, in_one_spelling
from evalbot.files.values import as_text, canonical
from evalbot.gate.rules import Rule, selects
from evalbot.importers.base import Imported, assumptions, nothing_gated, ungated
from evalbot.pipeline.pairing import Pairing, ScoredRun
from evalbot.pipeline.plan import Matchup, Plan
from evalbot.records import Case, Finding, Row, Variant
from evalbot.running.sides.side import Side
from evalbot.running.sides.tool import FirstRun, ToolSide
from evalbot.running.yardstick import Yardstick

_NO_RUN = Imported("", [], [], [])


class FirstRuns:
    def __init__(
        self, plan: Plan, blank: Matchup, head: Imported, base: Imported | None, only_alike: bool = False
    ) -> None:
        """`blank` is the matchup whose sides gave these runs. The base has none if it is absent, or failed.

        With `only_alike`, an edited case counts as a new one, and a missing one is no finding.
        """
        self._plan = plan
        self._blank = blank
        self._head = head
        self._base = base
        self._only_alike = only_alike
        self._labels = lone_variant(base, head) if base else {}
        self._pairing = pairing_of(_with_models(base or _NO_RUN, blank.reference), _with_models(head, blank.candidate))
        ran = {row.case for row in head.rows}
        self._cases = [case for case in head.cases if case.id in ran]
        # A baseline keeps only the metrics that have a fingerprint.
        self._metrics = [replace(each, fingerprint=each.fingerprint or head.tool) for each in self._pairing.metrics]
        self._variants = [Variant(label) for label in dict.fromkeys(row.variant for row in head.rows)]

    def matchup(self) -> Matchup:
        """Its planned run is put in the store."""
        yardstick = self.over(self._blank.yardstick)
        first = FirstRun(self._head.rows, self._cases, self._head.selectors)
        candidate = self._stored(self._blank.candidate, first, yardstick)
        reference = self._blank.reference and self._stored(self._blank.reference, self._base_first_run(), yardstick)
        if not self._only_alike:
            yardstick = replace(yardstick, findings=[*yardstick.findings, *self._losses(yardstick)])
        return Matchup(yardstick, candidate, reference)

    def over(self, yardstick: Yardstick) -> Yardstick:
        """The yardstick's rules, over the tool's cases and metrics."""
        rules = yardstick.suite.spec.gate
        cases, _ = in_one_spelling(self._cases, _categories_in(rules))
        found = list(_idle_rules(rules, cases, self._variants))
        if yardstick.name == HEAD:  # a pull request may bring the first rule
            found += nothing_gated(self._metrics, _metrics_in(rules))
        names = [metric.name for metric in self._metrics]
        directed = yardstick.suite.tool.direction if yardstick.suite.tool else {}
        for name in sorted(directed.keys() - set(names)):
            message = f"The target's `direction` names `{name}`, which the results do not have. {suggest(name, names)}"
            found.append(Finding("unmeasured", message))
        return replace(yardstick, cases=cases, grader=None, stored_metrics=self._metrics, findings=found)

    def notes(self) -> Iterator[str]:
        run, rules = self._head, self._blank.yardstick.suite.spec.gate
        yield from run.notes
        yield from in_one_spelling(self._cases, _categories_in(rules))[1]
        yield from ungated(self._metrics, _metrics_in(rules))
        yield from assumptions(self._metrics, run.assumed)
        if run.skipped:
            yield f"The tool skipped {counted(len(run.skipped), 'case')}: {listing(run.skipped)}."
        yield from (f"The base ran its own variant, `{label}`." for label in self._labels if label)
        yield from self._pairing.swap.notes

    def _stored(self, blank: Side, first: FirstRun, yardstick: Yardstick) -> Side:
        side = tool_side(blank).after(first)
        self._plan.experiment.answers.put(side, side.planned_answers(yardstick.cases))
        return side

    def _base_first_run(self) -> FirstRun:
        base = self._base or _NO_RUN
        rows = self._pairing.swapped(if_certain=True).comparable_rows() if self._only_alike else base.rows
        return FirstRun(rows, self._cases, base.selectors, self._pairing.swap.ids, self._labels)

    def _losses(self, yardstick: Yardstick) -> list[Finding]:
        plan = self._plan
        if self._base:
            pairing = self._pairing.swapped(if_certain=True)
        elif plan.baseline and (self._blank.reference or plan.base_failure):
            # The baseline tells what the base measures, should its command not run.
            rows = [Row(old.id, old.variant, scores=old.scores) for old in plan.baseline.cases]
            pairing = replace(self._pairing, base=ScoredRun([], [], rows))
        else:
            return []
        blocking = not self._blank.reference or plan.suites[-1].spec.blocking
        return list(pairing.losses(yardstick.keys, blocking))


def tool_side(side: Side) -> ToolSide:
    assert isinstance(side, ToolSide)
    return side


def pairing_of(base: Imported, head: Imported) -> Pairing:
    old = ScoredRun(base.cases, base.metrics, base.rows, base.models).renamed({}, lone_variant(base, head))
    return Pairing(old, ScoredRun(head.cases, head.metrics, head.rows, head.models), _question)


def lone_variant(base: Imported, head: Imported) -> dict[str | None, str | None]:
    """Where each side has one variant, as when a model is swapped, the base's goes by the head's name."""
    old = {row.variant for row in base.rows}
    new = {row.variant for row in head.rows}
    return dict(zip(old, new, strict=True)) if len(new) == len(old) == 1 and new != old else {}


def _question(case: Case) -> str:
    given, expected, *_ = case.content()
    return canonical([given, expected, folded(case.category or "")])


def _with_models(run: Imported, side: Side | None) -> Imported:
    """With the models that the proxy saw, beside those that the tests recorded."""
    return replace(run, models=run.models | tool_side(side).models_called) if side else run


def _categories_in(rules: Sequence[Rule]) -> list[str]:
    return [name for rule in rules for name in rule.category]


def _metrics_in(rules: Sequence[Rule]) -> set[str]:
    return {name for rule in rules for name in rule.metric}


def _idle_rules(rules: Sequence[Rule], cases: Sequence[Case], variants: Sequence[Variant]) -> Iterator[Finding]:
    """Only a run tells whether the categories and variants that rules name exist."""
    categories = dict.fromkeys(case.category for case in cases if case.category is not None)
    labels = [variant.label for variant in variants if variant.label]

    def idle(rule: Rule, noun: str, name: str, hint: str) -> Finding:
        message = f"A rule names the {noun} `{name}`, which the results do not have. {hint}"
        return Finding("unmeasured", message, blocking=rule.blocking)

    for rule in rules:
        for name in rule.category:
            if name not in categories:
                yield idle(rule, "category", name, suggest(name, categories))
        for wanted in rule.variant:
            if not any(selects(wanted, variant) for variant in variants):
                yield idle(rule, "variant", as_text(wanted), suggest(as_text(wanted), labels))
