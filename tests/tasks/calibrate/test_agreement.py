import random
from collections import Counter
from dataclasses import asdict
from statistics import correlation, fmean

import pytest

from evalbot.errors import Invalid
from evalbot.records import Metric
from evalbot.tasks.calibrate.agreement import Agreement, agreement, confusion
from evalbot.tasks.calibrate.calibration import Bound, Pair, calibration

GRADE = {"d": Metric("d", 1, 5, pass_at=3)}


def pairs(labels, scores):
    return [Pair(f"c{n}", "d", *pair) for n, pair in enumerate(zip(labels, scores, strict=True))]


def ranks(values):
    return [sum(other < value for other in values) + (values.count(value) + 1) / 2 for value in values]


def kappa(labels, scores, cost):
    """By its definition: the cost seen, against that of every label with every score."""
    chance = fmean(cost(a, b) for a in labels for b in scores)
    return 1 - fmean(map(cost, labels, scores)) / chance if chance else None


@pytest.mark.parametrize("seed", range(5))
def test_each_statistic_matches_its_definition_on_random_grades(seed):
    rng = random.Random(seed)
    for _ in range(60):
        grades = rng.sample([0, 0.1, 1, 2, 2.5, 3, 5], rng.randint(1, 5))
        labels = rng.choices(grades, k=rng.randint(1, 20))
        scores = [label if rng.random() < 0.4 else rng.choice(grades) for label in labels]
        gaps = [abs(a - b) for a, b in zip(labels, scores, strict=True)]
        varied = len(set(labels)) > 1 and len(set(scores)) > 1
        tally = Counter(zip(labels, scores, strict=True))
        found = asdict(agreement(tally))
        assert found == pytest.approx(
            {
                "n": len(labels),
                "exact": fmean(gap == 0 for gap in gaps),
                "within_1": fmean(gap <= 1 for gap in gaps),
                "mae": fmean(gaps),
                "kappa": kappa(labels, scores, lambda a, b: a != b),
                "quadratic_kappa": kappa(labels, scores, lambda a, b: (a - b) ** 2),
                "spearman": correlation(ranks(labels), ranks(scores)) if varied else None,
                "pass_agreement": None,
            }
        )
        swapped = {(score, label): 3 * count for (label, score), count in tally.items()} | {(9, 8): 0}
        assert asdict(agreement(swapped)) == pytest.approx(found | {"n": 3 * len(labels)})
        assert sum(map(sum, confusion(tally, 12).counts)) == len(labels)


def test_what_is_undefined_is_none():
    assert agreement({}) == Agreement(0)
    assert agreement({(5, 5): 30}) == Agreement(30, 1, 1, 0, None, None, None, None)
    assert confusion({}, 12) is None
    assert confusion({(n, n): 1 for n in range(13)}, 12) is None


def test_a_worked_example():
    found = calibration("x", pairs([5, 4, 2, 1], [5, 5, 4, 1]), GRADE)
    statistics, matrix = found.overall.statistics, found.overall.confusion
    assert (statistics.within_1, statistics.mae, statistics.pass_agreement) == (0.75, 0.75, 0.75)
    assert [(pair.label, pair.score) for pair in found.disagreements] == [(2, 4), (4, 5)]
    assert (matrix.grades, matrix.counts) == ([1, 2, 4, 5], [[1, 0, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1], [0, 0, 0, 1]])


def test_two_scales_are_not_pooled_and_a_case_passes_on_both():
    metrics = {"entailed": Metric("entailed"), "tightness": Metric("tightness", 1, 5, pass_at=3)}
    items = [((1, 5), (1, 4)), ((1, 3), (1, 2)), ((0, 1), (1, 1)), ((1, 4), (1, 4))]
    given = [Pair(f"s{n}", *row) for n, item in enumerate(items) for row in zip(metrics, *item, strict=True)]
    found = calibration("spans", given, metrics)
    entailed, tightness = (part.statistics for part in found.dimensions.values())
    assert (entailed.exact, tightness.exact, tightness.mae) == (0.75, 0.5, 0.5)
    assert found.overall.statistics == Agreement(8, pass_agreement=0.75)
    assert found.disagreements[0].dimension == "entailed"


@pytest.mark.parametrize(
    ("bound", "message"),
    [
        (Bound("max", "mae", 0.3), None),
        (Bound("max", "mae", 0.29, "d"), "`mae` on `d` is 0.300, over the maximum of 0.29."),
        (Bound("min", "within_1", 1), None),
        (Bound("min", "exact", 0.6), "`exact` is 0.500, under the minimum of 0.6."),
        (Bound("min", "spearman", -1), "`spearman` is not defined for these labels and scores, so its bound cannot"),
    ],
)
def test_a_bound_is_a_gate(bound, message):
    found = calibration("x", pairs([4, 4], [4.6, 4.0000000000000009]), GRADE, [bound])
    assert found.verdict == ("fail" if message else "pass")
    assert all(finding.message.startswith(message) for finding in found.findings)


@pytest.mark.parametrize(
    ("bound", "message"),
    [
        (Bound("min", "kapa", 0.5), "Did you mean `kappa`"),
        (Bound("min", "kappa", 0.5, "safty"), "Did you mean `safety`"),
        (Bound("min", "exact", 80), "from 0 to 1"),
    ],
)
def test_a_bound_that_means_nothing_is_refused(bound, message):
    with pytest.raises(Invalid, match=message):
        bound.check(["safety"])
