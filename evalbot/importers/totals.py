"""A task's published figures, where its samples are not to be had."""

from typing import Any

from evalbot.errors import counted, listing
from evalbot.importers.answers import Sample, Samples, number
from evalbot.records import Case, Row


def add_totals(reading: Samples, task: str, model: str | None, figures: dict[str, Any], samples: int | None) -> None:
    row = Row("", model, scores={name: v for name, given in figures.items() if (v := number(given)) is not None})
    if lost := tuple(name for name in figures if name not in row.scores):
        row.error, row.lost = f"The published `{lost[0]}` is {figures[lost[0]]}, which is not a finite number.", lost
    reading.answers.append(Sample(Case(task, category=task, extra={"samples": samples}), row))
    over = f", over {counted(samples, 'sample')}," if samples else ""
    reading.notes.append(
        f"The published {listing(figures)} of `{task}`{over} counts as one case: the results lack each sample's score."
    )
