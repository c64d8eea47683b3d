"""What a reader should know about a comparison, though no rule is broken."""

from collections.abc import Iterator, Sequence

from evalbot.errors import listing
from evalbot.gate import rows
from evalbot.gate.drops import ColumnDrops
from evalbot.gate.gaps import at_the_floor
from evalbot.gate.reruns import Reruns
from evalbot.gate.screening import Screening
from evalbot.gate.spread import passing_every_time
from evalbot.gate.wording import subject
from evalbot.records import Finding


def on_missing_scores(screening: Screening) -> Iterator[str]:
    if not screening.too_many_errors:
        yield from rows.allowed_errors(screening.failed_rows)
    yield from screening.gaps.notes()


def on_scores(screening: Screening, reruns: Reruns, found: Sequence[Finding]) -> Iterator[str]:
    evidence, table = screening.evidence, screening.table
    if table.has_scores and table.baseless:
        yield _on_baseless(screening)
    yield from passing_every_time(evidence.cases, evidence.metrics, evidence.head, evidence.base)
    yield from _on_reruns(reruns, found)
    if not evidence.picked:
        for metric in at_the_floor(table.columns):
            yield f"Every case has the worst `{metric.name}`, so it cannot get worse. Check the scorer and `expected`."


def _on_baseless(screening: Screening) -> str:
    baseless = screening.table.baseless
    names = listing(dict.fromkeys(column.metric.name for column in baseless))
    labels = dict.fromkeys(column.variant.label for column in baseless if column.variant.label)
    where = f" for {listing(labels)}" if 0 < len(labels) < len(screening.evidence.variants) else ""
    return f"There is no answer of the base's to compare with{where}, so {names} is skipped, not passed."


def _on_reruns(reruns: Reruns, found: Sequence[Finding]) -> Iterator[str]:
    if reruns.stopped and not any(reruns.stopped in finding.message for finding in found):
        yield f"The re-runs stopped early. {reruns.stopped}"
    if reruns.only_in_whole_runs:
        yield "The drop shows in whole runs, and not where its cases run alone, so one case affects another."
    for drops in reruns.confirmation.columns.values():
        if drift := drops.cell_tests.base_drift():
            yield _on_drift(drops, drift)


def _on_drift(drops: ColumnDrops, drift: float) -> str:
    way = "worse" if drift > 0 else "better"
    runs = len(drops.column.draws.history)
    return (
        f"The base's {subject(drops.column.overall)} is {abs(drift):.3g} {way} than in the last {runs} "
        "recorded runs of the default branch. A recent merge or the model's provider may have changed it. That is not "
        "this change's doing, and has no part in the verdict."
    )
