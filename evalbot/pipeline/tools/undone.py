"""A `yardstick` file may hold a prompt or the app's code. Then the base's copies undo a change, and do not test it.

Each function compares two runs of the head's code: `held` has the base's copies, and `own` has the head's files.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from statistics import fmean

from evalbot.errors import counted, listing
from evalbot.files.values import as_text, canonical
from evalbot.importers.base import Imported
from evalbot.records import EPSILON, Metric

Outputs = Mapping[str, set[str]]
"""By case."""
_LEAST_LOSS = 0.5
"""Of one case's range, summed over the cases. A judge's noise on a reworded case is less."""
_LEAST_DROP = 0.01
"""Of the range, in the mean."""


def worse_replacements(
    held: Imported, own: Imported, compared: Collection[str], metrics: Sequence[Metric]
) -> str | None:
    """Says so if the cases that count as new do worse than those that they replace."""
    gone, came = ({row.case for row in run.rows} - {*compared, *_stricter(held, own)} for run in (held, own))
    # Those that kept their ids are judged apart, so that easy new ones cannot make up for them.
    for old, new in ((gone & came, gone & came), (gone - came, came - gone)):
        for metric in metrics:
            if _fell(metric, _means(held, old, metric), _means(own, new, metric)):
                return (
                    f"`{metric.name}` is worse in {counted(len(new), 'case')} that the change brings than in what it "
                    f"replaces: {listing(sorted(new))}."
                )
    return None


def other_answers(base: Imported, held: Imported, own: Imported) -> list[str]:
    """The cases that answer the same question otherwise, and whose graders saw no harm. Only a steady app tells."""
    before, kept, after = map(outputs, (base, held, own))
    if any(before.get(case, said) != said for case, said in kept.items()):
        return []
    inputs = {case.id: case.input for case in own.cases if case.input is not None}
    same = [case for case in held.cases if case.id in inputs and inputs[case.id] == case.input]
    changed = [case for case in same if case.id in kept and after.get(case.id, kept[case.id]) != kept[case.id]]
    ids = {case.id for case in changed}
    if any(_fell(metric, _means(held, ids, metric), _means(own, ids, metric)) for metric in held.metrics):
        return []  # the gate sees that itself
    return [
        case.id
        for case in changed
        if case.expected in (None, "") or not all(as_text(case.expected) in said for said in after[case.id])
    ]


def outputs(run: Imported) -> Outputs:
    found = defaultdict(set)
    for row in run.rows:
        if row.output is not None:
            found[row.case].add(as_text(row.output))
    return dict(found)


def _stricter(held: Imported, own: Imported) -> list[str]:
    """The cases that expect another answer to the same question, and are not known to get another."""
    old, before, after = {case.id: case for case in held.cases}, outputs(held), outputs(own)
    return [
        case.id
        for case in own.cases
        if case.id in old
        and canonical(case.input) == canonical(old[case.id].input)
        and canonical(case.expected) != canonical(old[case.id].expected)
        and before.get(case.id) == after.get(case.id)
    ]


def _means(run: Imported, cases: Collection[str], metric: Metric) -> dict[str | None, list[float]]:
    """By variant, each case's mean."""
    scores: defaultdict[tuple[str | None, str], list[float]] = defaultdict(list)
    for row in run.rows:
        if row.case in cases and metric.name in row.scores:
            scores[row.variant, row.case].append(row.scores[metric.name])
    means = defaultdict(list)
    for (variant, _), values in scores.items():
        means[variant].append(fmean(values))
    return dict(means)


def _fell(metric: Metric, old: Mapping[str | None, list[float]], new: Mapping[str | None, list[float]]) -> bool:
    for variant in old.keys() & new.keys():
        before = fmean(old[variant])
        drop = metric.sign * (before - fmean(new[variant])) / (metric.span or abs(before) or 1.0)
        if drop > _LEAST_DROP and drop * len(new[variant]) >= _LEAST_LOSS - EPSILON:
            return True
    return False
