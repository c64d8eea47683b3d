"""The planned run as a table: a column for each metric and variant, with the suite's rules laid over its cells."""

from collections.abc import Iterator, Sequence

from evalbot.gate.checks import Check, Scope, checks, scopes
from evalbot.gate.columns import Column, columns
from evalbot.gate.evidence import Evidence
from evalbot.gate.guards import guards, labels_of, with_one_reply
from evalbot.gate.rules import Rule, with_defaults
from evalbot.records import Run, Variant


class ScoreTable:
    def __init__(self, evidence: Evidence) -> None:
        self._evidence = evidence
        self._cases = evidence.ordinary_cases
        self.removed_variants = _removed_variants(evidence)
        """The labels that only the base has. Their cells are shown, and no rule applies to them."""
        self.has_scores = any(row.scores for row in evidence.head.rows)
        # With no score at all there is nothing to tabulate: zeros would read as a measurement.
        head = evidence.head if self.has_scores else Run()
        variants = [*evidence.variants, *map(Variant, self.removed_variants)]
        live_variants = {row.variant for row in evidence.live_base.rows} if evidence.live_base else set()
        self.columns: list[Column] = []
        self.baseless: list[Column] = []
        """The columns of relative metrics that have no answers of the base to compare with. They are skipped."""
        for column in columns(variants, evidence.metrics, head, evidence.base, evidence.baseline):
            if column.metric.relative and column.variant.label not in live_variants:
                self.baseless.append(column)
            else:
                self.columns.append(column)
        self._scopes = {column: scopes(column, self._cases) for column in self.columns}

    def scopes(self) -> list[Scope]:
        """One for each cell of the table."""
        return [scope for of_column in self._scopes.values() for scope in of_column]

    def overall_scopes(self) -> list[Scope]:
        """One for each column of the head's variants."""
        return [self._scopes[column][0] for column in self._head_columns()]

    def checks(self, rules: Sequence[Rule]) -> list[Check]:
        """What the suite's rules, the metrics' own limits and the default rule ask of the cells."""
        if not self._cases:
            return []
        of_cells = list(self._cell_checks(rules))
        return of_cells + list(self._guards(rules, of_cells))

    def _head_columns(self) -> list[Column]:
        return [column for column in self.columns if column.variant.label not in self.removed_variants]

    def _cell_checks(self, rules: Sequence[Rule]) -> Iterator[Check]:
        skipped = set(self._evidence.skipped)
        for rule in with_defaults(rules, self._evidence.metrics):
            for column in self._head_columns():
                for check in checks(rule, self._scopes[column]):
                    if check.scope.measured or (column.metric.name, check.scope.category) not in skipped:
                        yield check

    def _guards(self, rules: Sequence[Rule], cell_checks: Sequence[Check]) -> Iterator[Check]:
        head, base = self._evidence.head, self._evidence.base
        if base is None:
            return
        labels = labels_of(self._cases)
        one_reply = with_one_reply(head, base)
        for column, (overall, *_) in self._scopes.items():
            own = [check for check in cell_checks if check.scope.column is column]
            yield from guards(overall, own, rules, labels, column.variant.label in one_reply)


def _removed_variants(evidence: Evidence) -> list[str | None]:
    if evidence.base is None:
        return []
    on_head = {variant.label for variant in evidence.variants}
    return list(dict.fromkeys(row.variant for row in evidence.base.rows if row.variant not in on_head))
