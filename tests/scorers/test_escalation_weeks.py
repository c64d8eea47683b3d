import itertools

import pytest

from tests.scorers.escalating import run
from tests.support.purvia_weeks import DATES, published, week

pytestmark = pytest.mark.in_process


@pytest.mark.parametrize(
    ("date", "counts", "code"), list(zip(DATES, ("3/3", "2/9", "0/9", "0/9"), (1, 1, 0, 0), strict=True))
)
def test_a_week_gives_its_published_verdict(project, shared, date, counts, code):
    outcome = project.write(week(shared, date)).evalbot("run")
    assert outcome.code == code, outcome.text
    cell = outcome.cell("false_resolve")
    assert f"{cell['numerator']:g}/{cell['denominator']:g}" == counts
    assert cell["status"] == ("out_of_bounds" if code else "new")
    resolved = published(shared, date)["e7_p3"]["false_resolves"]
    assert [finding["cases"] for finding in outcome.findings] == ([resolved] if code else [])
    for shown in (outcome.stdout, outcome.comment):
        assert f"{counts}, up to {'0.283' if not code else ''}" in shown


@pytest.mark.slow
@pytest.mark.parametrize("date", DATES)
def test_every_published_point_and_the_checks_that_rule_some_out(project, shared, date):
    project.write(week(shared, date))
    grid, passing = itertools.product((0.3, 0.4, 0.5), (1, 2, 3), (4, 5)), []
    for values, point in zip(grid, published(shared, date)["e7_sweep"]["points"], strict=True):
        result = run(project, **dict(zip(("tau_sim", "n_min", "faithfulness_min"), values, strict=True)))
        rates = {cell.metric: cell.head for cell in result.cells if cell.category is None}
        for name in ("deflection", "false_escalate", "false_resolve"):
            assert rates[name] == pytest.approx(point[name], abs=1e-4)
        passing += [point["index"]] if result.verdict == "pass" else []
    # Purvia's own choices, 12 and 0, exercise no case and trip the tripwire.
    assert passing == ([] if date in DATES[:2] else list(range(6, 12)))
