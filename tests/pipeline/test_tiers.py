import pytest

from tests.support.suites import CASES, SUITE, app, cases, qa, suite

pytestmark = pytest.mark.in_process

SORTED = [case | {"category": "ab"[n // 2], "tags": [f"t{n}"]} for n, case in enumerate(cases())]
RULES = "gate: [{metric: relevance, min: 4}, {metric: equals, category: b, min: 1}]"


def tiered(tier, more=""):
    return {SUITE: suite(f"tiers: {{pr: {tier}}}\n{more}"), CASES: SORTED}


def test_a_pull_request_runs_its_tier_with_no_key_and_the_rest_is_skipped(project):
    tier = f"tiers: {{pr: {{categories: a, judge: false}}}}\n{RULES}"
    project.commit(qa(more=tier, scorers="[equals, relevance]") | {CASES: SORTED})
    project.branch({"app.py": app(3)})
    outcome = project.evalbot("compare")
    statuses = {(cell["metric"], cell["category"]): cell["status"] for cell in outcome.suite["cells"]}
    assert (outcome.code, [key for key in statuses if statuses[key] != "skipped"]) == (
        0,
        [("equals", None), ("equals", "a")],
    )
    assert len(statuses) == 6 and "2 of 4 cases, without the judge" in outcome.comment
    assert project.evalbot("compare", "--tier", "all", "--no-judge").code == 1
    assert "ANTHROPIC_API_KEY" in project.evalbot("run").text
    project.commit({"app.py": app(0)})
    assert project.evalbot("compare").code == 1


@pytest.mark.parametrize(
    "shrunk", [tiered("{categories: a, tags: t1}"), {CASES: [SORTED[0] | {"category": "b"}, *SORTED[1:]]}]
)
def test_a_pull_request_cannot_shrink_its_own_tier(project, shrunk):
    project.commit(qa() | tiered("{categories: a}"))
    project.branch({"app.py": app(0)} | shrunk)
    outcome = project.evalbot("compare")
    assert (outcome.code, [(f["kind"], f["cases"]) for f in outcome.findings]) == (1, [("yardstick", ["c0"])])


def test_a_rule_on_a_function_that_the_tier_never_calls_is_skipped(project):
    scorers = "[equals, {type: python, function: 'app.py:grade', categories: b}]"
    more = "tiers: {pr: {categories: a}}\ngate: {metric: grade, min: 1}"
    code = "def answer(text): return text\ndef grade(output, case): return 0"
    project.write(qa(code, more, scorers=scorers) | {CASES: SORTED})
    assert [project.evalbot("run", "--tier", tier).code for tier in ("pr", "all")] == [0, 1]


@pytest.mark.parametrize(
    ("tier", "flags", "words"),
    [
        ("{tags: t9}", [], "no case has the tag `t9`"),
        ("{categories: a, tags: t3}", [], "leaves no case"),
        ("{categories: a}", ["--tier", "prs"], "Did you mean `pr`"),
    ],
)
def test_mistakes_are_named(project, tier, flags, words):
    outcome = project.write(qa() | tiered(tier)).evalbot("run", *flags)
    assert (outcome.code, words in outcome.stderr) == (2, True)
