"""How well two raters agree. Pure: a statistic that is not defined for the data is None."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from math import fsum, sqrt

from evalbot.records import EPSILON

Tally = Mapping[tuple[float, float], int]
"""How often each pair of a label and a score occurs."""


@dataclass(frozen=True, slots=True)
class Agreement:
    n: int
    exact: float | None = None
    within_1: float | None = None
    mae: float | None = None
    kappa: float | None = None
    quadratic_kappa: float | None = None
    spearman: float | None = None
    pass_agreement: float | None = None


STATISTICS = ("exact", "within_1", "mae", "kappa", "quadratic_kappa", "spearman", "pass_agreement")


@dataclass(frozen=True, slots=True)
class Confusion:
    grades: list[float]
    counts: list[list[int]]
    """A row for each label and a column for each score, both in the order of `grades`."""


def agreement(tally: Tally, passes: Tally | None = None) -> Agreement:
    """`passes` counts the same items by whether each rater passed them."""
    if not (n := sum(tally.values())):
        return Agreement(0)
    return Agreement(
        n=n,
        exact=exact(tally),
        within_1=_mean(tally, lambda label, score: abs(label - score) <= 1 + EPSILON),
        mae=_mean(tally, lambda label, score: abs(label - score)),
        kappa=_kappa(tally),
        quadratic_kappa=_quadratic_kappa(tally),
        spearman=_spearman(tally),
        pass_agreement=exact(passes or {}),
    )


def exact(tally: Tally) -> float | None:
    return _mean(tally, lambda label, score: label == score) if any(tally.values()) else None


def confusion(tally: Tally, most: int) -> Confusion | None:
    """None where there are no grades, or more than `most`."""
    grades = sorted({grade for pair, count in tally.items() if count for grade in pair})
    if not 0 < len(grades) <= most:
        return None
    return Confusion(grades, [[tally.get((label, score), 0) for score in grades] for label in grades])


def _mean(tally: Tally, value: Callable[[float, float], float]) -> float:
    return fsum(value(*pair) * count for pair, count in tally.items()) / sum(tally.values())


def _margins(tally: Tally) -> tuple[Counter[float], Counter[float]]:
    labels = Counter[float]()
    scores = Counter[float]()
    for (label, score), count in tally.items():
        labels[label] += count
        scores[score] += count
    return +labels, +scores


def _moments(tally: Tally) -> tuple[float, float, float, float]:
    """The variance of the labels and of the scores, their covariance, and the gap between their means."""
    left = _mean(tally, lambda label, _: label)
    right = _mean(tally, lambda _, score: score)
    return (
        _mean(tally, lambda label, _: (label - left) ** 2),
        _mean(tally, lambda _, score: (score - right) ** 2),
        _mean(tally, lambda label, score: (label - left) * (score - right)),
        left - right,
    )


def _kappa(tally: Tally) -> float | None:
    labels, scores = _margins(tally)
    n = labels.total()
    agreed = sum(count for (label, score), count in tally.items() if label == score)
    chance = sum(count * scores[grade] for grade, count in labels.items())
    return (agreed * n - chance) / (n * n - chance) if chance < n * n else None


def _quadratic_kappa(tally: Tally) -> float | None:
    """A miss costs the square of its size, so a grade that nobody gave still counts as a step."""
    labels, scores = _margins(tally)
    if len(labels | scores) == 1:
        return None
    left, right, shared, gap = _moments(tally)
    return 2 * shared / (left + right + gap**2)


def _spearman(tally: Tally) -> float | None:
    labels, scores = map(_ranks, _margins(tally))
    if len(labels) == 1 or len(scores) == 1:
        return None
    left, right, shared, _ = _moments({(labels[a], scores[b]): count for (a, b), count in tally.items() if count})
    return max(-1.0, min(1.0, shared / sqrt(left * right)))


def _ranks(counts: Counter[float]) -> dict[float, float]:
    """Ties share the mean of their ranks."""
    ranks = {}
    below = 0
    for grade in sorted(counts):
        ranks[grade] = below + (counts[grade] + 1) / 2
        below += counts[grade]
    return ranks
