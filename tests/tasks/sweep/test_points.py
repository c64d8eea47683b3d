import json
import random

from evalbot.records import Cell, Metric
from evalbot.tasks.sweep.grid import split
from evalbot.tasks.sweep.points import Point, recommend

METRICS = [Metric("good"), Metric("bad", direction="lower"), Metric("fair")]


def best(maximize, *rows):
    def cells(values):
        return [Cell(None, None, m.name, 1, v, None, None, "new") for m, v in zip(METRICS, values, strict=True)]

    points = [Point(index, {}, verdict, cells(values), []) for index, (verdict, *values) in enumerate(rows)]
    return (point := recommend(points, METRICS, maximize)) and point.index


def test_the_best_follows_the_metrics_direction_among_points_that_pass():
    rows = [("fail", 1, 0, 1), ("error", 1, 0, 1), ("pass", 0.9, 0.5, 0), ("pass", 0.2, 0.1, None)]
    assert (best("good", *rows), best("bad", *rows), best("fair", *rows)) == (2, 3, 2)
    assert best("good", *rows[:2]) is None
    assert best("fair", rows[3]) is None


def test_ties_go_to_the_other_metrics_in_order_and_then_to_the_first():
    assert best("good", ("pass", 0.1 + 0.2, 0.5, 1), ("pass", 0.3, 0.1, 0), ("pass", 0.3, 0.1, 0)) == 1
    assert best("good", ("pass", 1, None, 1), ("pass", 1, 1, 0)) == 1


def test_values_are_split_outside_brackets_and_quotes():
    assert split("it's, a[, {model: m, n: [1, 2]}") == ["it's", "a[", "{model: m, n: [1, 2]}"]
    chance = random.Random(1)
    for _ in range(300):
        words = ["".join(chance.choices("a,'\"\\[]{} ", k=chance.randrange(6))) for _ in range(3)]
        texts = [json.dumps(chance.choice([word, [word, 1], {word: [word]}])) for word in words]
        assert split(",".join(texts)) == texts
