import json

import pytest

from tests.support.fake_model import fake_model
from tests.support.spans import judge

PREDICTED = ("--set", "cases.predictions=predictions")


@pytest.fixture
def example(project):
    return project.copy_example("spans")


def test_grounding_needs_no_key_and_finds_the_span_that_is_off(example):
    outcome = example.evalbot("run", "--no-judge", *PREDICTED)
    assert outcome.code == 0, outcome.text
    assert outcome.cell("grounded_span_precision")["head"] == pytest.approx(6 / 7)
    assert "Failed span in `flat/handover`" in outcome.stdout


def test_its_own_spans_pass_and_the_predictions_fail(example):
    with fake_model(judge({"€940": (False, 1)})) as model:
        own, predicted = (example.evalbot("run", *flags, **model.env) for flags in ((), PREDICTED))
    assert (own.code, own.cell("fact_location_rate_verified")["head"]) == (0, 1)
    assert (predicted.code, predicted.cell("fact_location_rate_verified")["head"]) == (1, pytest.approx(5 / 8))


def test_the_labelled_spans_expose_a_judge_that_passes_everything(example):
    with fake_model(judge({})) as model:
        local = ["judge.provider=openai", f"judge.base_url={model.url}/v1", "judge.model=m", "budget={calls: 100}"]
        flags = [word for setting in local for word in ("--set", setting)]
        outcome = example.evalbot("calibrate", "--labels", "labelled-spans.yaml", "--out", "bench", *flags)
    assert outcome.code == 0, outcome.text
    result = json.loads((example.root / "bench/calibration.json").read_text())
    assert (len(model.calls), result["overall"]["statistics"]["pass_agreement"]) == (32, 0.5)
