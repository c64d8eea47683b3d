"""What the comment holds on one suite, and what is kept of that where room is short."""

from collections import Counter
from typing import NamedTuple

from evalbot.records import Finding, SuiteResult
from evalbot.report import cases, expense, facts, labels, new_cases, order, sentences, summary, tables, waiting
from evalbot.report.cases import Card
from evalbot.report.labels import LabelTable
from evalbot.report.tables import Table


class Detail(NamedTuple):
    """The most that is shown of each thing."""

    suites: int
    sentences: int
    chars: int
    rows: int
    columns: int
    category_tables: int
    cards: int
    passed: bool = True
    """False shows only the verdict of a suite that passed beside others."""


class Section(NamedTuple):
    """`templates/comment_suite.md.j2` and `comment_opening.md.j2` lay these out."""

    suite: SuiteResult
    icon: str
    title: str
    expense: str
    whose_scores: str
    trade: list[str]
    sensitivity: str
    reach: str
    facts: str
    costs: str
    flaky: str
    unpassed: str
    new_cases: list[str]
    yardstick: list[str]
    kinds: dict[str, int]
    findings: list[Finding]
    notes: list[str]
    headline: Table | None
    labels: LabelTable | None
    categories: list[Table]
    cards: list[Card]
    typical: list[Card]
    waiting: list[str]
    waiting_count: int
    waiting_cards: list[Card]

    @property
    def tables(self) -> list[Table]:
        return ([self.headline] if self.headline else []) + self.categories

    @property
    def marks(self) -> str:
        return tables.marks(cell for table in self.categories for cell in table.cells.values())

    @property
    def qualified(self) -> bool:
        """Whether its pass comes with something that a reviewer should read."""
        suite = self.suite
        told = (self.expense, self.trade, self.findings, self.yardstick, suite.notes, suite.changed_answers)
        return any(told) and not suite.skipped

    @property
    def contents(self) -> Counter[str]:
        return Counter(
            {
                "finding": len(self.findings),
                "note": len(self.notes) + len(self.yardstick),
                "label": len(self.labels.rows) if self.labels else 0,
                "table cell": sum(len(table.cells) for table in self.tables),
            }
        )

    def within(self, detail: Detail) -> "Section":
        worst_first = sorted(range(len(self.categories)), key=lambda at: self.categories[at].worry)
        kept = [self.categories[at] for at in sorted(worst_first[: detail.category_tables])]
        kept_labels = detail.category_tables > 0
        return self._replace(
            findings=self.findings[: detail.sentences],
            notes=self.notes[: detail.sentences],
            yardstick=self.yardstick[: 2 * detail.sentences],
            trade=self.trade if detail.rows else [],
            sensitivity=self.sensitivity if detail.rows else "",
            flaky=self.flaky if detail.rows else "",
            unpassed=self.unpassed if detail.rows else "",
            new_cases=self.new_cases if detail.rows else [],
            headline=self.headline.within(detail.rows, detail.columns) if self.headline and detail.rows else None,
            labels=self.labels._replace(rows=self.labels.rows[: detail.rows]) if self.labels and kept_labels else None,
            categories=[table.within(detail.rows, detail.columns) for table in kept],
            cards=self.cards[: detail.cards],
            typical=self.typical[: detail.cards],
            waiting=self.waiting if detail.sentences else [],
            waiting_cards=self.waiting_cards[: detail.cards],
        )


def section_of(own: SuiteResult, cards: int, *, alone: bool) -> Section:
    """The tables and cases are those that the first line speaks of, and so may be by the base's yardstick."""
    suite = order.as_judged(own)
    drop = order.largest_drop(suite)
    categories = tables.by_category(suite.cells)
    return Section(
        suite=suite,
        icon=summary.icon(own.verdict, [own]),
        title=summary.title(own, alone=alone),
        expense=expense.advice(own),
        whose_scores=sentences.whose_scores(own),
        trade=sentences.trade(own),
        sensitivity=sentences.sensitivity(suite),
        reach=facts.reach(own),
        facts=facts.overview(suite),
        costs=facts.variant_costs(suite),
        flaky=sentences.flaky(suite),
        unpassed=sentences.unpassed(own),
        new_cases=new_cases.sentences(own),
        yardstick=suite.yardstick,
        kinds=cases.kinds(suite),
        findings=order.reasons(suite),
        notes=sentences.notes(own),
        headline=tables.headline(suite.cells),
        labels=labels.table(suite, drop),
        categories=sorted(categories, key=lambda table: drop is not None and table.metric != drop.metric),
        cards=cases.cards(suite, cards),
        typical=cases.typical(suite),
        waiting=waiting.sentences(own),
        waiting_count=len(waiting.cases_of(own)),
        waiting_cards=cases.waiting(own, cards),
    )
