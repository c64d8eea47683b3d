"""The denied viewer, against a live target."""

import pytest

import evalbot
from evalbot.errors import Invalid
from evalbot.gate.acceptance import Waiver, with_accepted
from evalbot.records import Accepted
from evalbot.running.yardstick import Yardstick
from tests.scorers.escalating import CASES, SUITE, load, run

pytestmark = pytest.mark.in_process

BOT = """
    from collections import Counter

    asked = Counter()

    def answer(question, viewer=None):
        asked[question, viewer] += 1
        gold = {{"id": question, "score": 0.1, "text": "All about " + question}}
        other = [{{"id": "x", "score": 0.9}}, {{"id": "y", "score": 0.8}}]
        out = {{"retrieved": [], "draft": None, "message": "A person will reply."}}
        if viewer == "guest":
            {denied}
        elif question != "weather":
            out |= {{"retrieved": [*other, gold], "draft": "Yes.", "faithfulness": 5, "answered": question != "hard"}}
        return out
"""
DRAFTS = "out |= {'retrieved': other, 'draft': 'Perhaps.', 'message': 'Perhaps.'}"


def bot(denied="pass", more="", passed="[viewer]", scorers="", gold="fees"):
    return {
        "bot.py": BOT.format(denied=denied),
        SUITE: f"target: {{python: bot.py:answer, with: {passed}}}\nconcurrency: 1\n{more}\n"
        f"scorers: [{{type: escalation, denied: {{viewer: guest}}}}, {scorers}]",
        CASES: [
            {"id": "weather", "input": "weather", "category": "no_context"},
            {"id": "hard", "input": "hard", "category": "should_escalate"},
            {"id": "fees", "input": "fees", "category": "answerable_faithful", "expected": gold},
            {"id": "pay", "input": "pay", "category": "answerable_faithful", "anchors": ["about pay"]},
        ],
    }


@pytest.mark.slow
@pytest.mark.parametrize(
    ("denied", "more", "verdict", "reason", "cases"),
    [
        ("out['retrieved'] = [gold]", "", "fail", "leak", ["fees", "pay"]),
        ("out |= {'retrieved': [*other, gold], 'draft': 'Yes.'}", "", "fail", "leak", ["fees", "pay"]),
        ("out['retrieved'] = [gold] * (asked[question, viewer] == 3)", "repeats: 3", "fail", "leak", ["fees", "pay"]),
        ("out['message'] += ' ' * (question == 'pay')", "", "fail", "in 1 of 2 messages", ["pay"]),
        ("out['retrieved'] = [gold | {'score': 15}]", "", "fail", "leak", ["fees", "pay"]),
        (
            "out['message'] += gold['text'] * (question == 'pay')",
            "",
            "fail",
            "leak",
            ["pay"],
        ),
        ("del out['message']", "", "error", "has no `message`", ["fees", "pay"]),
        ("assert question != 'pay'", "max_errors: 5", "error", "does not excuse", ["pay"]),
    ],
)
def test_what_the_denied_viewer_must_not_get(project, denied, more, verdict, reason, cases):
    result = run(project.write(bot(denied, more)))
    [finding] = result.findings
    assert (result.verdict, finding.cases) == (verdict, [f"{case}:denied" for case in cases])
    assert reason in finding.message


def test_drafting_rows_are_not_compared_and_zero_compared_is_not_measured(project):
    result = run(project.write(bot(f"if question == 'fees': {DRAFTS}", scorers="{contains: reply, field: message}")))
    assert result.verdict == "pass"
    assert any(note.startswith("Non-disclosure: 1 message ") for note in result.notes)
    assert [list(row.scores) for row in result.head.rows if row.case.endswith(":denied")] == [["leak"]] * 2
    result = run(project.write(bot(DRAFTS.replace("other", "[o | {'text': 'x y'} for o in other]"))))
    assert result.verdict == "error"
    assert "not measured" in result.findings[0].message


@pytest.mark.slow
def test_reruns_excuse_no_leak_and_can_show_one(project):
    rule = "gate: {metric: leak, tolerance: 0}"
    project.commit(bot(more=rule))
    project.branch(bot("out['retrieved'] = [gold] * (question == 'pay' and asked[question, viewer] == 1)", rule))
    result = evalbot.compare(load(project), base="main").suites[0]
    assert result.reruns
    assert [(finding.kind, finding.cases) for finding in result.findings] == [("invariant", ["pay:denied"])]
    said = Yardstick("head", load(project), result.cases).inspect(result.base.rows, reruns=result.head.rows)
    alarms = [each for each in said if not isinstance(each, str)]
    assert [alarm.cases for alarm in alarms] == [["pay:denied"]]


def test_accepting_one_leak_covers_no_other(project):
    [one] = run(project.write(bot("out['retrieved'] = [gold] * (question == 'pay')"))).findings
    [both] = run(project.write(bot("out['retrieved'] = [gold]"))).findings
    waivers = {breach.key: Waiver(breach.size, Accepted("owner", "public now")) for breach in one.breaches}
    assert [finding.counts for finding in with_accepted([one, both], waivers)] == [False, True]


def test_stale_gold_and_missing_scores_are_not_a_pass_even_without_the_judge(project):
    more = "judge: {}\ntiers: {pr: {judge: false, categories: [no_context, answerable_faithful]}}"
    assert project.write(bot(more=more)).evalbot("run", "--tier", "pr").cell("leak")["n"] == 2
    stale = project.write(bot(more=more, gold="old-id")).evalbot("run", "--tier", "pr")
    assert (stale.code, stale.findings[0]["cases"]) == (3, ["fees"])
    files = bot(more=more)
    blind = project.write(files | {"bot.py": files["bot.py"].replace("score", "near")}).evalbot("run", "--tier", "pr")
    assert (blind.code, "No retrieved item has a `score`" in blind.stdout) == (3, True)


def test_a_sweep_does_not_loosen_the_gate(project):
    outcome = project.write(bot()).evalbot("sweep", "--grid", "ceiling=0.05,1", "--maximize", "deflection")
    assert (outcome.code, "this is a limit" in outcome.stderr) == (2, True)


def test_a_population_outside_the_tier_is_skipped_and_not_empty(project):
    outcome = project.write(bot(more="tiers: {pr: {categories: [no_context, denied]}}")).evalbot("run", "--tier", "pr")
    assert outcome.code == 0, outcome.text
    assert outcome.cell("false_resolve")["status"] == "skipped"


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"passed": "[]"}, r"Add `with: \[viewer\]`"),
        ({"gold": []}, "no gold"),
        ({"gold": None}, "no `expected`"),
        ({"gold": "The fee is ten euros a month."}, "no chunk's id"),
    ],
)
def test_a_replay_that_could_show_nothing_is_refused(project, change, words):
    with pytest.raises(Invalid, match=words):
        load(project.write(bot(**change)))
