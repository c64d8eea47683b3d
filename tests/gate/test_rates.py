import random
from math import comb

import pytest

from evalbot.gate.rates import upper_bound


def test_known_bounds():
    assert [upper_bound(*counts) for counts in ((0, 9), (2, 9), (3, 3))] == pytest.approx([0.283, 0.550, 1], abs=1e-3)
    assert upper_bound(0, 59) < 0.05 < upper_bound(0, 58)
    assert upper_bound(0.5, 9) == upper_bound(1, 9)


def test_so_few_hits_have_a_chance_of_5_percent_at_the_bound():
    rng = random.Random(0)
    for _ in range(100):
        total = rng.randint(1, 200)
        count = rng.randrange(total)
        rate = upper_bound(count, total)
        assert sum(comb(total, k) * rate**k * (1 - rate) ** (total - k) for k in range(count + 1)) == pytest.approx(
            0.05
        )
