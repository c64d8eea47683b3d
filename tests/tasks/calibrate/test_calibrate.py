import json

import pytest

from evalbot.errors import Invalid
from evalbot.pipeline.request import Request
from evalbot.tasks.calibrate.run import Terms, of_suite
from tests.support.fake_model import fake_model
from tests.support.judging import material, ruling
from tests.support.suites import CASES, SUITE

pytestmark = pytest.mark.in_process

RUBRIC = "scorers: [{type: rubric, dimensions: {tone: It is polite., depth: It goes deep.}}]\n"
TARGET = "target: {command: touch called}\nstart: touch started\n"


def case(name, score, **fields):
    """Its output spells the score that the judge will give it."""
    return {"id": name, "input": f"Task {name}", "output": str(score), **fields}


@pytest.fixture
def judge(monkeypatch):
    with fake_model(lambda call: ruling(call, int(said := material(call)["output"]), f"A clear {said}.")) as model:
        monkeypatch.delenv("EVALBOT_CACHE_DIR", raising=False)
        for name, value in model.env.items():
            monkeypatch.setenv(name, value)
        yield model


@pytest.fixture
def calibrate(project, judge):
    def calibrate(files):
        request = Request(project.write({SUITE: RUBRIC} | files).root)
        labels = project.root / "labels.json" if "labels.json" in files else None
        return of_suite(request, request.load()[0], Terms(), labels)

    return calibrate


def test_the_judge_against_the_cases_labels(project, judge):
    pairs = [(5, 5), (4, 5), (2, 4), (1, 1)]
    cases = [case(f"c{n}", score, labels={"tone": label}) for n, (label, score) in enumerate(pairs)]
    project.write({SUITE: RUBRIC + TARGET, CASES: [*cases, {"input": "unlabelled"}]})
    done = project.evalbot("calibrate", "--min", "within_1=0.8", "--max", "tone.mae=0.75", "--out", "o", **judge.env)
    found = json.loads((project.root / "o/calibration.json").read_text())
    statistics = found["dimensions"]["tone"]["statistics"]
    assert (done.code, found["format"], found["verdict"], found["spent"]["calls"]) == (1, 1, "fail", 4)
    assert (statistics["within_1"], statistics["mae"], statistics["pass_agreement"]) == (0.75, 0.75, 0.75)
    assert [each["message"] for each in found["findings"]] == ["`within_1` is 0.750, under the minimum of 0.8."]
    assert "- c2, tone: labelled 2, scored 4\n    A clear 4." in done.stdout
    assert "1 case of 5" in done.stdout
    assert project.evalbot("calibrate", "qa", "--min", "within_1=0.75", **judge.env).code == 0
    assert len(judge.calls) == 4
    assert not any("labels" in call.prompt for call in judge.calls)
    assert not {"called", "started"} & {path.name for path in project.root.iterdir()}


def test_a_judges_error_is_never_a_skipped_cell(project, judge):
    judge.answer = lambda call: "Fine, I think." if material(call)["output"] == "2" else ruling(call, 5)
    project.write({SUITE: RUBRIC + "max_errors: 5", CASES: [case(n, n, labels={"tone": 5}) for n in (1, 2)]})
    done = project.evalbot("calibrate", **judge.env)
    assert (done.code, "1 of 2 labelled outputs could not be scored" in done.stdout) == (3, True)
    assert "kappa" not in done.stdout


@pytest.mark.parametrize(
    ("files", "metric"),
    [
        ({"evals/qa/cases.csv": "input,output,labels.depth\nq,4,3\n"}, "depth"),
        ({"evals/qa/cases.csv": "input,output,labels.depth\nq,4,3\n", SUITE: RUBRIC + TARGET}, "depth"),
        ({"evals/qa/cases.csv": "input,output,labels\nq,4,3\n", SUITE: "scorers: [relevance]"}, "relevance"),
        ({CASES: [case("a", 4, labels=3)], SUITE: "scorers: [{type: rubric, dimensions: {tone: Kind.}}]"}, "tone"),
        ({CASES: [case("a", 4, labels=3, expected="x")], SUITE: "scorers: [equals, {rubric: Kind.}]"}, "rubric"),
        ({CASES: [{"input": "q", "good_output": "4", "labels": {"rubric": 3}}], SUITE: RUBRIC + TARGET}, "rubric"),
        ({CASES: [case("a", 4, labels={"tone": 1})], "labels.json": {"cases": {"a": {"depth": 3}}}}, "depth"),
        ({CASES: [case("a", 4)], "labels.json": {"cases": {"a": {"depth": 3}}}, SUITE: RUBRIC + TARGET}, "depth"),
        ({CASES: [case("a", 4, labels={"tone": 3}, at_most={"tone": 2})]}, "tone"),
    ],
)
def test_each_way_to_write_a_label(calibrate, files, metric):
    assert [(pair.dimension, pair.label, pair.score) for pair in calibrate(files).disagreements] == [(metric, 3, 4)]


def test_a_telling_reference_gets_a_warning(calibrate):
    [note] = calibrate({CASES: [case("a", 2, labels={"tone": 2}, expected="Expected score: 2")]}).notes
    assert "`a` names an expected score" in note


TWO = [case("a", 4), case("b", 4)]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({CASES: TWO}, "No case of `qa` has `labels`"),
        ({CASES: [case("a", 4, labels={"tones": 3})]}, "cases.jsonl:1: no scorer gives `tones`.* Did you mean `tone`"),
        ({CASES: [case("a", 4, labels={"tone": 6})]}, "cases.jsonl:1: `tone` is 6, but it runs from 1 to 5"),
        ({CASES: [case("a", 4, labels={"tone": True})]}, "cases.jsonl:1: `tone` must be a number"),
        ({CASES: [case("a", 4, labels=3)]}, "cases.jsonl:1: this label does not say what it scores"),
        ({CASES: [{"input": "q", "labels": {"tone": 3}}], SUITE: RUBRIC + TARGET}, "cases.jsonl:1: .* about no output"),
        ({CASES: TWO, "labels.json": {"cases": {"a": {"tone": 3}}}}, "labels.json:2: there are no labels for `b`"),
        ({CASES: TWO, "labels.json": {"cases": {"z": {"tone": 3}}}}, "labels.json:3: the suite has no case `z`"),
        ({CASES: TWO[:1], "labels.json": {"cases": {"a": {"zest": 3}}}}, "labels.json:4: no scorer gives `zest`"),
        ({CASES: TWO, "labels.json": {"a": {"tone": 3}}}, "labels.json:1: labels are written as"),
        (
            {CASES: [case("a", n, m=n, labels={"tone": n}) for n in (1, 2)], SUITE: RUBRIC + "variants: {m: [1, 2]}"},
            "an output a variant",
        ),
    ],
)
def test_a_bad_label_is_refused_before_any_call(calibrate, judge, files, message):
    with pytest.raises(Invalid, match=message):
        calibrate(files)
    assert not judge.calls
