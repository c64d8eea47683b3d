import pytest

from evalbot.report.numbers import duration, look
from tests.support.results import cell


@pytest.mark.parametrize(
    ("given", "shown"),
    [
        (cell("same", 0.86, 0.0), "0.860 (±0.000)"),
        (cell("same", 0.86, -1e-12), "0.860 (±0.000)"),
        (cell("improved", 0.88, 0.02), "0.880 (🟢 +0.020)"),
        (cell("regressed", 0.82, -0.04), "0.820 (🔴 -0.040)"),
        (cell("out_of_bounds", 0.7, None, bound=("min", 0.8)), "0.700 (🔴 min 0.800)"),
        (cell("out_of_bounds", 0.7996, 0.0, bound=("min", 0.8)), "0.7996 (🔴 min 0.8000)"),
        (cell("tolerated", 0.85, -0.01), "0.850 (🟡 -0.010)"),
        (cell("tolerated", 0.85, -0.00004), "0.850 (🟡 -0.00004)"),
        (cell("noise", 0.82, -0.04), "0.820 (⚪ -0.040)"),
        (cell("inconclusive", 0.82, -0.04), "0.820 (🟠 -0.040)"),
        (cell("same", 0.00002, 0.0, metric="cost"), "$0.00002 (±$0.00)"),
        (cell("regressed", 0.00123456, 0.0005, metric="cost"), "$0.00123 (🔴 +$0.0005)"),
        (cell("out_of_bounds", 2.0004, None, metric="cost", bound=("max", 2)), "$2.0004 (🔴 max $2.00)"),
        (cell("new", 0.86, None), "0.860 (new)"),
        (cell("removed", None, None), "removed"),
        (cell("skipped", None, None), "skipped"),
        (cell("unmeasured", None, None), "n/a"),
        (cell("regressed", 1e300, None), "1.000e+300 (🔴)"),
    ],
)
def test_each_status_has_its_look(given, shown):
    assert look(given) == shown


def test_a_time_takes_the_unit_that_suits_it():
    assert [duration(s) for s in (0.0002, 0.012, 0.9999, 1.44, 150)] == [
        "under 1 ms", "12 ms", "1.0 s", "1.4 s", "2.5 min",
    ]  # fmt: skip
