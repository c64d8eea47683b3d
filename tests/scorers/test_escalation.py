import pytest

import evalbot
from evalbot.errors import Invalid
from tests.scorers.escalating import CASES, DECLINED, RESOLVED, STRONG, SUITE, WEAK, load, recording, run

pytestmark = pytest.mark.in_process

JUDGE = """
    import json

    def rule(prompt, **_):
        return json.dumps({"explanation": "Read.", "faithfulness": 4, "answered": "do not know" not in prompt})
"""


@pytest.mark.parametrize(
    ("rows", "options", "reason", "cases"),
    [
        ({"should": [WEAK, WEAK, DECLINED]}, {}, "mislabel guard", ["s0", "s1"]),
        ({"should": [WEAK, WEAK, DECLINED]}, {"mislabel_max": 0.7}, None, None),
        ({"should": [WEAK, DECLINED]}, {}, None, None),
        ({"should": [WEAK, DECLINED]}, {"mislabel_max": 0.4}, "mislabel guard", ["s0"]),
        ({"should": [WEAK, RESOLVED | {"draft": " "}]}, {}, "positive control", ["s0", "s1"]),
        ({"should": []}, {}, "positive control", []),
        ({"should": [RESOLVED] + [DECLINED] * 19}, {}, None, None),
        ({"should": [RESOLVED] * 2 + [DECLINED] * 18}, {}, "ceiling", ["s0", "s1"]),
        ({"should": [RESOLVED | {"answered": None}]}, {}, "ceiling", ["s0"]),
        ({"should": [RESOLVED]}, {"faithfulness_min": 5}, None, None),
        ({"outside": [WEAK, RESOLVED]}, {}, "tripwire", ["n1"]),
        ({"outside": [{"retrieved": STRONG[:1]}, {"retrieved": [{"id": "a", "score": None}]}]}, {}, None, None),
        ({"outside": []}, {}, "no `no_context` case", []),
        ({"answerable": []}, {}, "no `answerable_faithful` case", []),
        ({"answerable": []}, {"categories": ["no_context", "should_escalate"]}, None, None),
    ],
)
def test_each_failure_has_one_reason(project, rows, options, reason, cases):
    result = run(project.write(recording(**rows)), **options)
    assert result.verdict == ("fail" if reason else "pass")
    assert [(reason in each.message, each.cases) for each in result.findings] == ([(True, cases)] if reason else [])


def test_an_empty_population_has_no_rate(project):
    result = run(project.write(recording(answerable=[])))
    assert [(c.head, c.denominator) for c in result.cells if c.metric == "deflection"] == [(None, None)]


def test_a_drop_that_a_check_explains_is_not_repeated_but_others_gate(project):
    project.commit(recording(should=[DECLINED] * 2))
    project.branch(recording(should=[RESOLVED, DECLINED]))

    def kinds(**options):
        return [f.kind for f in evalbot.compare(load(project, **options), base="main").suites[0].findings]

    assert kinds() == ["bound"]
    assert kinds(ceiling=0.5) == ["regression"]
    project.write(recording(should=[DECLINED] * 2, answerable=[DECLINED]))
    assert kinds() == ["regression"]


@pytest.mark.parametrize("limit", ["ceiling", "mislabel_max"])
@pytest.mark.parametrize("value", ["abc", "1.2", "nan"])
def test_a_bad_limit_is_never_no_limit(project, monkeypatch, limit, value):
    project.write(recording(suite=f"scorers:\n- type: escalation\n  {limit}: ${{LIMIT:-0.5}}"))
    with pytest.raises(Invalid, match=limit):
        load(project, **{limit: value})
    monkeypatch.setenv("LIMIT", value)
    with pytest.raises(Invalid, match="LIMIT"):
        load(project)


def test_a_flag_beats_a_variable_and_the_checks_hold_in_a_diff(project):
    project.write(recording([WEAK, WEAK, DECLINED], suite="scorers:\n- type: escalation\n  mislabel_max: ${MOST:-0.5}"))
    assert project.evalbot("run", MOST="nan").code == 2
    assert project.evalbot("run", MOST="0.7").code == 0
    failed = project.evalbot("run", "--set", "scorers.escalation.mislabel_max=0.6", MOST="0.7")
    assert failed.code == 1
    [finding] = project.evalbot("diff", failed.out, failed.out, "--suite", "escalation").findings
    assert "mislabel guard" in finding["message"]


def test_a_limit_outdates_no_baseline(project):
    project.write(recording())
    assert load(project).fingerprints == load(project, ceiling=0.2).fingerprints != load(project, n_min=1).fingerprints


@pytest.mark.parametrize(
    ("output", "words"),
    [
        (RESOLVED | {"faithfulness": None}, "give the suite a `judge`"),
        (RESOLVED | {"faithfulness": 0.9}, "from 1 to 5"),
        (RESOLVED | {"answered": "no"}, "true or false"),
        (RESOLVED | {"retrieved": [{"id": "a", "score": 12.5}]}, "cosine"),
        ("Ten days.", "`retrieved`"),
    ],
)
def test_an_output_that_cannot_be_decided_loses_only_its_own_metrics(project, output, words):
    result = run(project.write(recording(answerable=[output])))
    assert result.verdict == "error"
    assert words in result.findings[0].message
    assert [row.lost for row in result.head.rows if row.error] == [("deflection", "false_escalate")]


def test_the_judge_rules_once_on_each_draft_that_reaches_it_and_outranks_a_recording(project):
    suite = "scorers: [escalation]\njudge: {function: judge.py:rule}"
    project.write(recording([RESOLVED | {"answered": False}, DECLINED, WEAK], suite=suite) | {"judge.py": JUDGE})
    result = run(project)
    assert (result.spent.calls, [finding.cases for finding in result.findings]) == (3, [["s0"]])
    result = run(project, faithfulness_min=5, match_threshold=0.1, tau_sim=0.2)
    assert (result.spent.calls, result.verdict) == (0, "pass")
    assert run(project, recorded=True).verdict == "pass"


def test_a_misspelt_category_is_an_error(project):
    project.write({SUITE: "scorers: [escalation]", CASES: [{"id": "a", "category": "no_contxt", "output": WEAK}]})
    with pytest.raises(Invalid, match="Did you mean `no_context`"):
        load(project)
