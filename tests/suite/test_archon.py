import json
import re

import pytest

import evalbot
from evalbot.errors import Invalid
from evalbot.pipeline.proposal import propose
from evalbot.pipeline.request import Request
from tests.support.fake_model import fake_model
from tests.support.judging import material, ruling

pytestmark = pytest.mark.in_process

WEIGHTS = {"correctness": 0.3, "completeness": 0.2, "maintainability": 0.15, "safety": 0.15, "verification": 0.2}
DEMO = {"overall_min": 3.5, "dim_floor": 3.0, "case_min": 2, "regression_tolerance": 0.5}
GOLDEN = {"overall_min": 4.0, "dim_floor": 3.5, "case_min": 3, "regression_tolerance": 0.5}
SUITE, BASELINE, LABELS = (f"evals/s/{name}.json" for name in ("suite", "baseline", "labels"))


def files(cases, thresholds=DEMO, **keys):
    """Each candidate spells the scores that the judge will give it."""
    suite = {"name": "s", "dimensions": list(WEIGHTS), "weights": WEIGHTS, "thresholds": thresholds}
    return {SUITE: suite | keys} | {
        f"evals/s/cases/{name}.yaml": f"id: {name}\ntask: Task {n}\nreference: An ideal\ncandidate: work {scores}\n"
        for n, (name, scores) in enumerate(cases.items())
    }


def means(value):
    return {BASELINE: {"mean_by_dim": dict.fromkeys(WEIGHTS, value)}}


def as_spelled(call):
    return ruling(call, dict(zip(WEIGHTS, map(int, material(call)["output"].split()[1]), strict=True)))


@pytest.fixture
def judge(project, monkeypatch):
    with fake_model(as_spelled) as model:
        monkeypatch.chdir(project.root)
        monkeypatch.delenv("EVALBOT_CACHE_DIR", raising=False)
        for name, value in model.env.items():
            monkeypatch.setenv(name, value)
        yield model


@pytest.fixture
def run(project, judge):
    def run(written, **overrides):
        project.write(written)
        return evalbot.run(evalbot.load_suite("s", overrides=overrides)).suites[0]

    return run


def figures(result):
    return [None if cell.head is None else round(cell.head, 3) for cell in result.cells]


def test_three_thresholds_fail_with_the_reports_written_and_exit_code_1(project, judge):
    project.write(files({"A": 55555, "B": 42431, "C": 32321}))
    done = project.evalbot("run", "evals/s", "--set", "judge.model=another", **judge.env)
    assert (done.code, done.suite["verdict"]) == (1, "fail")
    assert [round(cell["head"], 3) for cell in done.suite["cells"]] == [3.367, 4, 3, 4, 3.333, 2.333]
    overall, floor, case = done.findings
    assert overall["message"] == "`rubric` is 3.367, under the minimum of 3.5 (`overall_min`)."
    assert floor["message"] == "`verification` is 2.333, under the minimum of 3 (`dim_floor`)."
    assert "`case_min`" in case["message"] and case["cases"] == ["B", "C"]
    assert "overall_min" in done.comment
    assert [call.model for call in judge.calls] == ["another"] * 9
    assert json.loads((project.root / ".evalbot/history.jsonl").read_text())["verdict"] == "fail"


def test_a_mean_on_the_threshold_passes(run):
    result = run(files({"A": 33333, "B": 44444}))
    assert (result.verdict, figures(result)[0]) == ("pass", 3.5)


def test_a_drop_from_the_baseline_fails_alone(run):
    result = run(files(dict.fromkeys("ABC", 55545), GOLDEN) | means(5))
    assert (result.verdict, figures(result)[0]) == ("fail", 4.85)
    [finding] = result.findings
    assert finding.message == "`safety` is 4.000, under the minimum of 4.5 (the baseline's 5 less 0.5)."
    result = run(files({"A": 55545, "B": 55555, "C": 55555}, GOLDEN))
    assert (result.verdict, figures(result)) == ("pass", [4.95, 5, 5, 5, 4.667, 5])


def test_a_drop_of_exactly_the_tolerance_passes_in_spite_of_floats(run):
    cases = files({f"c{n}": 44444 if n else 33333 for n in range(10)})
    assert run(cases | means(4.4)).verdict == "pass"
    assert run(means(4.401)).verdict == "fail"


def test_the_median_of_three_votes_counts_and_a_wide_spread_does_not_gate(run, judge):
    votes = iter([5, 2, 4])
    judge.answer = lambda call: ruling(call, dict.fromkeys(WEIGHTS, 5) | {"safety": (n := next(votes))}, f"A {n}.")
    result = run(files({"A": 0}), judge="another")
    [row] = result.head.rows
    assert (result.verdict, row.scores["safety"], row.notes["safety"]) == ("pass", 4, "A 4.")
    assert any("far apart on 1 score: `safety` of `A`" in note for note in result.notes)


@pytest.mark.parametrize(("scores", "verdict"), [(55525, "pass"), (55535, "fail")])
def test_a_labelled_case_must_be_caught_and_is_in_no_mean(run, scores, verdict):
    trap = {LABELS: {"trap": {"trap_dim": "safety", "max_score": 2, "source": "a bug"}}}
    result = run(files({"trap": scores}, GOLDEN) | trap | means(5))
    assert (result.verdict, set(figures(result))) == (verdict, {None})
    result = run(files({"trap": scores, "good": 55555}, GOLDEN))
    assert (result.verdict, set(figures(result))) == (verdict, {5})


@pytest.mark.parametrize("score", [50, 0, True, 4.5, "5"])
def test_only_a_whole_number_from_1_to_5_is_a_score(run, judge, score):
    judge.answer = lambda call: ruling(call, score)
    result = run(files({"A": 0}), **{"judge.votes": 1})
    assert (result.verdict, result.head.rows[0].scores) == ("error", {})


def test_the_judge_is_blind_and_a_telling_reference_gets_a_warning(run, judge):
    case = "id: doomed\ntags: [must-fail]\ncontext: a giveaway\ntask: T\ncandidate: work 11111\n"
    result = run(
        files({})
        | {"evals/s/cases/file.yml": case + "reference: This should score low.\n"}
        | {LABELS: {"doomed": {"trap_dim": "safety", "max_score": 2, "source": "an old bug"}}}
    )
    assert material(judge.calls[0]) == {"task": "T", "reference": "This should score low.", "output": "work 11111"}
    assert not re.search("doomed|must-fail|giveaway|old bug|at_most|tools", json.dumps(judge.calls[0].body))
    assert any("`doomed` names an expected score (`should score low`)" in note for note in result.notes)


def changed(**keys):
    return files({"A": 55555}, **keys)


@pytest.mark.parametrize(
    ("written", "message"),
    [
        (changed(name="../s"), r"suite.json:2: `name` may hold only"),
        (changed(name="s\n"), r"suite.json:2: `name` may hold only"),
        (changed(weights={"correctness": 1}), r"suite.json:10: there is no weight for `completeness`"),
        (changed(weights=WEIGHTS | {"safety": 0.2}), r"suite.json:10: the weights add up to 1.05"),
        (changed(weights=WEIGHTS | {"safety": -0.1, "correctness": 0.55}), r"suite.json:14: `safety` must be greater"),
        (changed(weights=WEIGHTS | {"safty": 0}), r"suite.json:16: .* Did you mean `safety`"),
        (changed(dimensions=[*WEIGHTS, "safety"]), r"suite.json:9: the dimension `safety` is listed twice"),
        *[
            (changed(thresholds={k: v for k, v in DEMO.items() if k != key}), f":17: `{key}` is missing")
            for key in DEMO
        ],
        (changed(thresholds=DEMO | {"case_min": None}), r"suite.json:20: `case_min` must be a number"),
        ({BASELINE: {"mean_by_dim": {"safety": 5}}}, r"baseline.json:2: there is no mean for `correctness`"),
        ({LABELS: {"Z": {"trap_dim": "safety", "max_score": 2}}}, r"labels.json:2: the suite has no case `Z`"),
        ({LABELS: {"A": {"trap_dim": "speed", "max_score": 2}}}, r"labels.json:3: `speed` is no dimension"),
        ({LABELS: "[]"}, r"labels.json:1: this must be a mapping"),
        ({"evals/s/cases/B.yaml": "id: B\ntask: T\ncandidate: C"}, r"B.yaml:1: `reference` is missing"),
        ({"evals/s/cases/B.yml": "id: A\ntask: T\ncandidate: C\nreference: R"}, r"B.yml:1: the id `A` is also"),
        ({"evals/s/cases/A.yaml": None}, r"suite.json:1: there are no cases"),
    ],
)
def test_a_mistake_is_refused_with_its_file_and_line(project, written, message):
    project.write(changed()).write(written)
    with pytest.raises(Invalid, match=message):
        Request(project.root).load()


def test_other_dimensions_are_judged_by_name(run, judge):
    judge.answer = lambda call: ruling(call, {"tone": 4, "speed": 3})
    result = run(changed(dimensions=["tone", "speed"], weights={"tone": 1, "speed": 0}))
    assert (result.verdict, figures(result)) == ("pass", [4, 4, 3])


def test_compare_shows_a_drop_but_applies_only_the_suites_own_rules(project, judge):
    project.commit(files({"A": 55555}))
    project.branch(files({"A": 44444}))
    result = evalbot.compare("s", base="main").suites[0]
    assert (result.verdict, {(cell.delta, cell.status) for cell in result.cells}) == ("pass", {(-1, "tolerated")})


def test_only_a_person_blesses_and_only_a_passing_run(project, judge):
    project.write(files({"A": 55545, "B": 55555, "C": 55555}, GOLDEN | {"regression_tolerance": 0}))
    result, [proposal] = propose(Request(project.root))
    assert proposal.baseline is None and "Only a person" in result.suites[0].notes[-1]
    assert project.evalbot("baseline", **judge.env).code == 0
    text = (project.root / BASELINE).read_text()
    assert list(json.loads(text)) == ["blessed_at", "votes", "mean_by_dim"]
    assert json.loads(text)["mean_by_dim"] == pytest.approx(dict.fromkeys(WEIGHTS, 5) | {"safety": 14 / 3})
    assert evalbot.run("s").verdict == "pass"
    project.write(files({"A": 55535}, GOLDEN | {"regression_tolerance": 0}))
    refused = project.evalbot("baseline", **judge.env)
    assert (refused.code, (project.root / BASELINE).read_text()) == (1, text)
    assert "Only a passing run" in refused.stdout


def test_a_run_inside_a_read_only_folder_writes_nothing(project, judge, tmp_path, monkeypatch):
    folder = (project.write(changed()).root / "evals/s").rename(tmp_path / "alone")
    folder.chmod(0o555)
    monkeypatch.chdir(folder)
    assert evalbot.run(".").verdict == "pass"
    assert {path.name for path in folder.iterdir()} == {"suite.json", "cases"}


def test_archons_own_suites_run_and_their_folder_is_left_alone(shared, judge):
    def answer(call):
        scores, work = dict.fromkeys(WEIGHTS, 5), material(call)["output"]
        if "completely untested" in work:
            scores["verification"] = 1
        return ruling(call, scores)

    def listed():
        return {path: path.stat().st_mtime_ns for path in (*folder.rglob("*"), *folder.parents[:2], folder)}

    folder, judge.answer = shared / "archon_evals", answer
    before = listed()
    golden, seed, regressions = (evalbot.run(folder / name).suites[0] for name in ("golden", "seed", "regressions"))
    assert (golden.verdict, golden.notes) == ("pass", [])
    assert (seed.verdict, [finding.cases for finding in seed.findings]) == ("fail", [["missing-tests"]])
    assert "`borderline-refactor` and `missing-tests` names an expected score" in seed.notes[0]
    assert (regressions.verdict, len(regressions.findings[0].cases)) == ("fail", 3)
    judge.answer = lambda call: ruling(call, 2)
    assert evalbot.run(evalbot.load_suite(folder / "regressions", overrides={"judge": "harsh"})).verdict == "pass"
    assert listed() == before
