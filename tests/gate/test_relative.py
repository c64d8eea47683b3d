"""A metric that scores the head against the base, whose own score is fixed."""

from dataclasses import replace
from random import Random

import pytest

from evalbot.gate.comparison import Comparison
from evalbot.gate.rules import Gate
from evalbot.records import Metric
from tests.gate.support import confirmed, evidence


def tie(_):
    return 0.5


def verdict(head, count):
    first = replace(evidence(tie, head, count), metrics=[Metric("m", pass_at=0, relative=True)])
    return confirmed(tie, head, count, first=first)[0].verdict


@pytest.mark.parametrize(("count", "noisy"), [(20, 20), (8, 1), (8, 2)])
def test_equally_good_noisy_sides_are_rarely_red(count, noisy):
    rng = Random(count + noisy)
    verdicts = [verdict(lambda n: float(rng.random() < 0.5) if n < noisy else 0.5, count) for _ in range(400)]
    assert verdicts.count("fail") <= 4


def test_a_head_that_loses_three_times_in_four_is_red():
    rng = Random(0)
    assert [verdict(lambda _: float(rng.random() < 0.25), 50) for _ in range(40)].count("fail") >= 36


def test_every_re_run_is_of_both_sides():
    first = replace(evidence(tie, lambda n: 0.5 * (n > 2), 8), metrics=[Metric("m", relative=True)])
    wanted = Comparison(first, Gate()).reruns.round
    assert wanted.head == wanted.base != {}
