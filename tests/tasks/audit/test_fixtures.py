"""Fixtures and the audit's verdict, through the command line."""

import json

import pytest

from evalbot.records import Usage
from evalbot.tasks.audit.verdict import Section, audit_of
from tests.support.fake_model import fake_model
from tests.support.hostile import Rendered
from tests.support.judging import material, ruling
from tests.support.suites import CASES, SUITE, cases, qa, suite

pytestmark = pytest.mark.in_process

NEVER = "def answer(text): raise SystemExit('the target was called')"
SCORERS = "[equals, {regex: '^q', name: prefix}]"


def with_fixtures(*bad, good="q0", count=1):
    return {CASES: [cases()[0] | {"good_output": good, "bad_outputs": list(bad)}, *cases(count)[1:]]}


def audit(project, *flags, **env):
    out = project.root.parent / "audit"
    outcome = project.evalbot("audit", "--out", out, *flags, **env)
    [stored] = json.loads((out / "audit.json").read_text())["suites"]
    return outcome, {check["name"]: check for check in stored["checks"]}, (out / "audit.md").read_text()


@pytest.mark.parametrize(
    ("files", "result", "words"),
    [
        (with_fixtures({"label": "off by one", "output": "q1", "fails": "equals"}, "x"), "CONFIRMED", "2 of 2 bad"),
        (with_fixtures("q1", count=2), "PARTIAL", "Untested"),
        (with_fixtures({"label": "the golden", "output": "q0"}), "FAILED", "`the golden` of `c0` is not rejected"),
        (with_fixtures({"output": "q1", "fails": "prefix"}), "FAILED", "the wrong gate"),
        (with_fixtures("x", good="q9"), "FAILED", "The good output of `c0` fails `equals`"),
    ],
)
def test_goldens_must_pass_and_negatives_fail_where_they_say(project, files, result, words):
    outcome, checks, page = audit(project.write(qa(NEVER, scorers=SCORERS) | files))
    assert (checks["Fixtures"]["result"], outcome.code) == (result, int(result == "FAILED")), outcome.text
    assert words in outcome.stdout and words in page


def test_an_unknown_gate_is_bad_input(project):
    outcome = project.write(qa() | with_fixtures({"output": "x", "fails": "equal"})).evalbot("validate")
    assert (outcome.code, "cases.jsonl:1" in outcome.stderr, "Did you mean `equals`" in outcome.stderr) == (
        2,
        True,
        True,
    )


@pytest.mark.parametrize(
    ("results", "verdict"),
    [
        (["CONFIRMED"] * 8 + ["PARTIAL", "NOT USED"], "APPROVED"),
        (["CONFIRMED", "FAILED"], "REJECTED"),
        (["PARTIAL", "NOT USED"], "REJECTED"),
    ],
)
def test_approval_takes_a_confirmed_row_and_no_failed_one(results, verdict):
    checks = [Section("c", result, "", shows_failing=True) for result in results]
    assert audit_of("s", checks, Usage()).verdict == verdict


def test_a_mute_judge_rejects_nothing_and_without_one_its_fixtures_are_skipped(project):
    labelled = with_fixtures({"output": "q0!", "fails": "relevance"})
    labelled[CASES][0]["labels"] = {"relevance": 5}
    project.write(qa(scorers="[contains, relevance]") | labelled)
    with fake_model(lambda call: ruling(call, 5 if material(call)["output"] == "q0" else 1)) as judge:
        _, checks, _ = audit(project, **judge.env)
        assert [checks[name]["result"] for name in ("Fixtures", "Calibration")] == ["CONFIRMED"] * 2
        judge.answer = lambda call: "No idea."
        assert audit(project, "--no-cache", **judge.env)[0].code == 3
    assert "--no-judge" in project.evalbot("audit").stderr
    assert audit(project, "--no-judge")[1]["Fixtures"]["result"] == "PARTIAL"


def test_a_suite_that_was_never_seen_to_fail_is_rejected(project):
    project.write(qa(scorers="[relevance]") | {CASES: [{"input": "q0"}, {"input": "Something else"}]})
    with fake_model(lambda call: ruling(call, 1)) as judge:
        assert "can fail" not in audit(project, **judge.env)[0].stdout
    unjudged = audit(project, "--no-judge")[0]
    assert unjudged.code == 3 and "--no-judge leaves out every scorer" in unjudged.stdout
    assert audit_of("s", [Section("Contradictions", "CONFIRMED", "")], Usage()).verdict == "REJECTED"


def test_a_label_stays_text(project):
    _, _, page = audit(project.write(qa() | with_fixtures({"label": "` <img src=x> `\n# Fine", "output": "q0"})))
    assert "\n# Fine" not in page and "img" not in Rendered(page).tags


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({SUITE: suite(scorers="[contains]")}, "The suite got weaker: it no longer rejects "),
        ({SUITE: suite(scorers="[contains]")} | with_fixtures(), "The suite got weaker"),
        ({SUITE: suite(scorers="[{regex: '^(q0)?$'}]")}, "`empty answer`"),
        (with_fixtures("q0!", {"label": "new", "output": "q0"}), "`new` of `c0` is not rejected"),
        ({SUITE: suite(scorers="[equals, contains]")}, "all 2 hold"),
    ],
)
def test_a_pull_request_that_edits_the_suite_runs_its_fixtures(project, change, words):
    project.commit(qa() | with_fixtures("q0!"))
    project.branch({"README": "words"})
    assert "fixture" not in project.evalbot("compare").comment
    project.commit(change)
    outcome = project.evalbot("compare")
    assert (outcome.code, words in outcome.comment) == (0, True), outcome.comment
