import pytest

from evalbot.pipeline.request import Request
from evalbot.tasks.sweep import report
from evalbot.tasks.sweep.points import funnel
from evalbot.tasks.sweep.run import sweep
from tests.support.fake_model import fake_model
from tests.support.purvia_weeks import published, week
from tests.support.suites import CASES, qa

pytestmark = pytest.mark.in_process

GRID = [("tau_sim", "0.3,0.4,0.5"), ("n_min", "1,2,3"), ("faithfulness_min", "4,5")]


@pytest.mark.parametrize(
    ("date", "recommended", "why"),
    [
        ("2026-07-31", None, ["ceiling", "positive control"]),
        ("2026-08-03", None, ["ceiling"]),
        ("2026-08-09", 6, None),
        ("2026-08-16", 6, None),
    ],
)
def test_the_published_weeks(project, shared, date, recommended, why):
    request = Request(project.write(week(shared, date)).root)
    found = sweep(request, request.load()[0], GRID, "deflection")
    for point, theirs in zip(found.points, published(shared, date)["e7_sweep"]["points"], strict=True):
        assert list(point.settings.values()) == [theirs["tau_sim"], theirs["n_min"], theirs["faithfulness_judge_min"]]
        for metric in ("deflection", "false_escalate", "false_resolve"):
            assert point.value(metric) == pytest.approx(theirs[metric], abs=1e-4)
    assert found.recommended == recommended
    if why:
        for words, (at, _) in zip(why, funnel(found.causes), strict=True):
            assert words in found.causes[at].example.message
    else:
        assert list(found.points[recommended].settings.values()) == [0.4, 1, 4]
        assert [point.index for point in found.points if point.verdict == "pass"] == list(range(6, 12))
        text = report.text(found, project.root)
        assert "0.000 0/9" in text
        assert "`false_resolve` up to 0.283" in text


BOT = """
    def answer(best):
        with open("calls.log", "a") as log:
            log.write("call\\n")
        chunks = [{"id": f"d{n}", "score": best - n / 20, "text": "Returns take 30 days."} for n in range(3)]
        return {"retrieved": chunks, "draft": f"{'Yes' if best < 0.5 else 'Unknown'} at {best}."}
"""


def test_18_points_make_as_many_calls_as_one_that_needs_them_all(project):
    bests = {"no_context": [0.1], "answerable_faithful": [0.32, 0.45], "should_escalate": [0.6, 0.7]}
    cases = [{"id": f"c{best}", "input": best, "category": name} for name, some in bests.items() for best in some]
    project.write(qa(BOT, "judge: {votes: 1}", scorers="[escalation]") | {CASES: cases})

    def judge(call):
        return {"explanation": "So.", "faithfulness": 4, "answered": "Yes at" in call.prompt}

    def calls(*arguments):
        project.write({"calls.log": ""})
        with fake_model(judge) as model:
            done = project.evalbot(*arguments, "--no-cache", **model.env)
        assert done.code == 0, done.text
        return len((project.root / "calls.log").read_text().split()), len(model.calls)

    one = calls("run", "--set", "scorers.escalation.tau_sim=0.3", "--set", "scorers.escalation.n_min=1")
    assert calls("sweep", "--maximize", "deflection", *(f"--grid={key}={text}" for key, text in GRID)) == one == (5, 4)
