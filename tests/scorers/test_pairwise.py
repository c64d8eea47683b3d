"""`pairwise`, from the command line to a judge on loopback."""

import json

import pytest

from tests.support.fake_model import fake_model, fault
from tests.support.judging import material
from tests.support.suites import CASES, SUITE, cases, suite

pytestmark = pytest.mark.in_process

PAIRWISE = "[{pairwise: Is more helpful}]"


def saying(word, but=()):
    return f"def answer(text, **_):\n    return text + (' good' if int(text[1:]) in {list(but)} else ' {word}')\n"


def by_quality(call):
    a, b = (["poor", "fine", "good"].index(material(call)[name].split()[-1]) for name in ("answer_a", "answer_b"))
    return {"explanation": "It helps more.", "better": "A" if a > b else "B" if a < b else "tie"}


@pytest.fixture
def judge():
    with fake_model(by_quality) as model:
        yield model


def pull(project, base, head, more="", scorers=PAIRWISE, count=8):
    project.commit({"app.py": base, SUITE: suite(more, scorers=scorers), CASES: cases(count)})
    project.branch({"app.py": head, "README": "words"})


@pytest.mark.slow
def test_worse_answers_are_red_and_better_ones_green(project, judge):
    pull(project, saying("fine"), saying("poor"))
    worse = project.evalbot("compare", **judge.env)
    assert (worse.code, [worse.cell("pairwise")[key] for key in ("base", "head", "status")]) == (
        1,
        [0.5, 0, "regressed"],
    )
    assert worse.suite["reruns"] and "0 wins, 0 ties and 8 losses" in worse.comment
    assert "The base's answer (B) is better. It helps more." in worse.text

    project.commit({"app.py": saying("fine", but=[0, 1])})
    better = project.evalbot("compare", **judge.env)
    assert (better.code, better.cell("pairwise")["head"]) == (0, 0.625)
    assert "2 wins, 6 ties and 0 losses. The judge followed position in 0 of 2 pairs." in better.comment


def test_the_judge_sees_both_orders_and_no_side(project, judge):
    pull(project, saying("fine"), saying("good"), "confirm: false", count=1)
    project.evalbot("compare", **judge.env)
    shown = sorted((material(call)["answer_a"], material(call)["answer_b"]) for call in judge.calls)
    assert shown == [("q0 fine", "q0 good"), ("q0 good", "q0 fine")]
    assert not any(word in json.dumps(call.body) for call in judge.calls for word in ("head", "base"))


def test_identical_answers_tie_with_no_call(project, judge):
    pull(project, saying("fine"), saying("fine"))
    outcome = project.evalbot("compare", **judge.env)
    assert (outcome.code, outcome.cell("pairwise")["head"], judge.calls) == (0, 0.5, [])


def test_a_judge_that_only_follows_position_measures_nothing(project):
    pull(project, saying("fine"), saying("poor"))
    with fake_model(lambda call: {"explanation": "It is first.", "better": "A"}) as model:
        outcome = project.evalbot("compare", **model.env)
    [error] = outcome.findings
    assert (outcome.code, error["kind"], len(error["breaches"])) == (3, "unmeasured", 1)
    assert "followed position in 8 of 8 pairs" in error["message"]


def test_a_judge_that_follows_position_only_between_equal_answers_gets_a_warning(project):
    def first_unless_nonsense(call):
        return {"explanation": "So.", "better": "A" if material(call)["answer_a"].startswith("q") else "B"}

    pull(project, saying("fine"), saying("nice"))
    with fake_model(first_unless_nonsense) as model:
        outcome = project.evalbot("compare", **model.env)
    assert (outcome.code, outcome.cell("pairwise")["head"]) == (0, 0.5)
    [warning] = outcome.findings
    assert not warning["blocking"] and "followed position in 8 of 8 pairs" in warning["message"]


@pytest.mark.slow
def test_gpt4s_rulings_on_llmbar(project, shared):
    pairs = [json.loads(line) for line in (shared / "llmbar/gptout.jsonl").read_text().splitlines()]
    by_input = {pair["input"]: pair for pair in pairs}

    def recorded(call):
        pair = by_input[material(call)["task"]]
        first = 1 if material(call)["answer_a"] == pair["output_1"] else 2
        pick = pair["gpt4"] if first == 1 else pair["gpt4_swapped"]
        return {"explanation": "As recorded.", "better": "A" if pick == first else "B"}

    def outputs(better):
        return {pair["input"]: pair[f"output_{pair['label'] if better else 3 - pair['label']}"] for pair in pairs}

    app = "import json\nanswer = lambda text: json.load(open('outputs.json'))[text]\n"
    inputs = [{"id": pair["id"], "input": pair["input"]} for pair in pairs]
    project.commit({"app.py": app, "outputs.json": outputs(False), SUITE: suite(scorers=PAIRWISE), CASES: inputs})
    project.branch({"outputs.json": outputs(True)})
    with fake_model(recorded) as model:
        outcome = project.evalbot("compare", **model.env)
    assert "35 wins, 3 ties and 9 losses. The judge followed position in 3 of 47 pairs." in outcome.comment
    assert (outcome.code, outcome.cell("pairwise")["head"]) == (0, pytest.approx(36.5 / 47))


def test_with_no_base_it_is_skipped(project, judge):
    rule, scorers = "gate: [{metric: pairwise, min: 0.6}]", "[{pairwise: Is more helpful}, {contains: q}]"
    project.commit({"app.py": saying("fine"), SUITE: suite(rule, scorers=scorers), CASES: cases(must_pass=True)})
    assert project.evalbot("baseline", **judge.env).code == 0
    outcome = project.evalbot("run", **judge.env)
    assert (outcome.code, outcome.cell("pairwise")["status"], judge.calls) == (0, "skipped", [])
    assert "`pairwise` is skipped, not passed" in outcome.comment
    assert project.evalbot("diff", outcome.out, outcome.out).code == 0


def test_alone_and_with_no_base_it_measures_nothing(project, judge):
    project.commit({"app.py": saying("fine"), SUITE: suite(scorers=PAIRWISE), CASES: cases()})
    outcome = project.evalbot("run", **judge.env)
    assert (outcome.code, judge.calls, bool(outcome.findings[0]["breaches"])) == (3, [], True)
    assert ("evalbot baseline" in outcome.stdout, "evalbot compare" in outcome.stdout) == (False, True)
    assert project.evalbot("baseline", **judge.env).code == 0


def test_a_new_variant_has_no_base(project, judge):
    pull(project, saying("fine"), saying("good"), "variants: {size: [1, 2]}")
    project.commit({SUITE: suite("variants: {size: [1, 2, 3]}", scorers=PAIRWISE)})
    outcome = project.evalbot("compare", **judge.env)
    assert outcome.code == 0
    assert [cell["status"] for cell in outcome.suite["cells"]] == ["improved", "improved", "skipped"]


@pytest.mark.parametrize("base", ["import nothing_of_this_name", "answer = lambda text: 1 / (text < 'q2') and 'fine'"])
def test_a_base_that_fails_is_no_pass(project, judge, base):
    pull(project, base, saying("fine"))
    assert project.evalbot("compare", **judge.env).code == 3


def test_a_judge_that_is_down_is_no_tie(project):
    pull(project, saying("fine"), saying("poor"), count=2)
    with fake_model(lambda call: fault(401)) as model:
        assert project.evalbot("compare", **model.env).code == 3


def test_shards_give_the_same_verdict(project, judge, tmp_path):
    pull(project, saying("fine"), saying("poor"))
    for number in (1, 2):
        project.evalbot("compare", "--shard", f"{number}/2", **judge.env).out.rename(tmp_path / f"shard{number}")
    merged = project.evalbot("compare", "--merge", tmp_path, **judge.env)
    assert (merged.code, merged.cell("pairwise")["head"]) == (1, 0)


def test_a_pull_request_cannot_drop_it(project, judge):
    pull(project, saying("fine"), saying("poor"), scorers="[{pairwise: Is more helpful}, {contains: q}]")
    project.commit({SUITE: suite(scorers="[{contains: q}]")})
    outcome = project.evalbot("compare", **judge.env)
    assert (outcome.code, [finding["kind"] for finding in outcome.findings]) == (1, ["yardstick"])


CRASHING = "answer = lambda text: 1 / (text != 'q0') and text + ' fine'"
STRICT = "{type: pairwise, criterion: Is more helpful, pass_at: 0.5}"


def test_an_error_on_the_head_is_counted_as_a_loss(project, judge):
    pull(project, saying("fine"), CRASHING, "max_errors: 1\nconfirm: false")
    assert "0 wins, 7 ties and 1 loss." in project.evalbot("compare", **judge.env).comment


def test_mending_a_crash_in_a_case_that_must_pass_is_green(project, judge):
    project.commit({"app.py": CRASHING, SUITE: suite(scorers=PAIRWISE), CASES: cases(8, must_pass=True)})
    project.branch({"app.py": saying("fine")})
    assert project.evalbot("compare", **judge.env).code == 0


def test_a_new_variant_excuses_no_loss_of_another(project, judge):
    rules = "gate: [{metric: pairwise, tolerance: 1}]\nvariants: {size: %s}"
    files = {SUITE: suite(rules % [1, 2], scorers=f"[{STRICT}]"), CASES: cases(2, must_pass=True)}
    project.commit({"app.py": saying("fine"), **files})
    project.branch({"app.py": saying("poor"), SUITE: suite(rules % [1, 2, 3], scorers=f"[{STRICT}]")})
    outcome = project.evalbot("compare", **judge.env)
    assert (outcome.code, [finding["kind"] for finding in outcome.findings]) == (1, ["invariant"])
    assert "to compare with for `3`, so `pairwise` is skipped" in outcome.comment


def test_the_base_neither_breaks_a_bound_nor_passes_by_its_fixed_score(project, judge):
    rules = "repeats: 2\nconfirm: false\ngate: [{metric: pairwise, min: 0.6}]"
    pull(project, saying("fine"), saying("poor"), rules, scorers=f"[{STRICT}, {{contains: q}}]", count=2)
    comment = project.evalbot("compare", **judge.env).comment
    assert "under the minimum of 0.6" in comment and "breaks this too" not in comment
    assert "2 of 2 cases passed every time" in comment
