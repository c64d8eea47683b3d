"""Confirmation through the command line, with targets that are really random."""

import pytest

from tests.support.fake_model import fake_model
from tests.support.judging import material, ruling
from tests.support.suites import CASES, SUITE, app, cases, qa

pytestmark = pytest.mark.in_process


def dice(*broken):
    """Cases 0 to 7 pass half of the time."""
    return f"""
        import random
        def answer(text):
            number = int(text[1:])
            return "wrong" if number in {list(broken)} or (number < 8 and random.random() < 0.5) else text
    """


def most_of(attempt):
    """The gate errs in under 1% of runs, so two of three runs err in under 0.03%."""
    return sum(attempt() for _ in range(2)) == 2 or (attempt() and attempt())


@pytest.mark.slow
def test_an_unchanged_pull_request_passes_and_one_broken_case_is_named(project):
    project.commit(qa(dice(), count=30))
    project.branch({"README": "words"})
    assert most_of(lambda: project.evalbot("compare").code == 0)
    project.commit({"app.py": dice(17)})

    def caught():
        outcome = project.evalbot("compare")
        assert len(outcome.suite["head"]["rows"]) == 30
        return outcome.code == 1 and "c17" in outcome.findings[0]["cases"] and "re-runs" in outcome.comment

    assert most_of(caught)


ONCE = """
    import pathlib
    def answer(text):
        seen = pathlib.Path("seen")
        if text == "q1" and not seen.exists():
            seen.touch()
            return "wrong"
        return text
"""


@pytest.mark.parametrize(("more", "code", "status"), [("", 0, "noise"), ("confirm: false", 1, "regressed")])
def test_a_slip_that_does_not_come_back_is_noise(project, more, code, status):
    project.commit(qa(more=more))
    project.branch({"app.py": ONCE})
    outcome = project.evalbot("compare")
    assert (outcome.code, outcome.cell("equals")["status"], outcome.cell("equals")["delta"]) == (code, status, -0.25)


@pytest.mark.slow
def test_slow_services_are_started_again_a_few_times_to_clear_a_drop_and_for_each_draw_to_prove_one(project, tmp_path):
    starts = tmp_path / "starts"
    project.commit(qa(more=f"start: echo $EVALBOT_SIDE >> {starts}"))
    project.branch({"app.py": ONCE})
    assert project.evalbot("compare").code == 0
    assert starts.read_text().split() == ["base", "head"] * 3 + ["head"]  # the last is a whole run
    starts.unlink()
    outcome = project.write({"app.py": app(1), "seen": None}).evalbot("compare")
    assert (outcome.code, "worse in 4 of 4 re-runs" in outcome.comment) == (1, True)
    assert starts.read_text().split() == ["base", "head"] * 2 + ["head"] + ["base", "head"] * 4


def counting(after, wrong=()):
    """An app that does something else once its side has made four calls."""
    return f"""
        import os, pathlib
        def answer(text):
            with open(os.environ["EVALBOT_RUN"] + "/calls-" + os.environ["EVALBOT_SIDE"], "a") as file:
                file.write("x")
                calls = file.tell()
            if calls > 4:
                {after}
            return "wrong" if text in {list(wrong)} else text
    """


@pytest.mark.slow
@pytest.mark.parametrize(
    ("base", "head", "said"),
    [
        ("raise OSError('down')", "pass", "`c1` keeps failing: OSError: down"),
        ("pass", "raise OSError('down')", "`c1` keeps failing: OSError: down"),
        ("raise OSError('down')", "raise OSError('down')", "`c1` keeps failing: OSError: down"),
        ("return 'Sorry'", "return 'Sorry'", "The base now fails cases that it passed before"),
    ],
)
def test_reruns_that_fail_neither_clear_nor_confirm_a_drop(project, base, head, said):
    project.commit(qa(counting(base), more="concurrency: 1"))
    project.branch({"app.py": counting(head, ["q1"])})
    outcome = project.evalbot("compare")
    [finding] = outcome.findings
    assert (outcome.code, finding["kind"], finding["cases"]) == (3, "unmeasured", ["c1"])
    assert said in finding["message"] and finding["breaches"]
    assert "got worse" not in outcome.text


@pytest.mark.slow
def test_an_outage_is_seen_where_its_stock_reply_gets_partial_credit_or_passes_a_case(project):
    written = [{"id": f"c{n}", "input": f"we sell q{n}", "expected": f"we sell q{n}"} for n in range(1, 4)]
    refusal = {"id": "c0", "input": "we cannot", "expected": "we cannot"}
    files = qa(counting("return 'we cannot'"), more="concurrency: 1", scorers="[f1]")
    project.commit(files | {CASES: [refusal, *written]})
    project.branch({"app.py": counting("return 'we cannot'", ["we sell q1"])})
    outcome = project.evalbot("compare")
    assert (outcome.code, "The base now fails cases that it passed before" in outcome.comment) == (3, True)


@pytest.mark.parametrize(("expected", "code"), [("q{}", 3), ("Sorry", 0)])
def test_one_reply_to_every_case_is_an_error_if_most_cases_fail_by_it(project, expected, code):
    written = [{"input": f"q{n}", "expected": expected.format(n) if n else "Sorry"} for n in range(4)]
    project.commit(qa("def answer(text): return 'Sorry'") | {CASES: written})
    project.branch({"README": "words"})
    assert project.evalbot("compare").code == code


def test_one_crash_of_the_base_does_not_end_the_reruns(project):
    project.commit(qa(counting("assert calls != 5"), more="concurrency: 1"))
    project.branch({"app.py": ONCE})
    assert project.evalbot("compare").cell("equals")["status"] == "noise"


@pytest.mark.slow
@pytest.mark.parametrize("more", ["", "start: 'true'"])
def test_a_bad_start_up_is_not_a_regression(project, more):
    """The head's first process gets every case wrong, however often it is asked."""
    code = """
        import os, pathlib
        first = pathlib.Path(os.environ["EVALBOT_RUN"], "started-" + os.environ["EVALBOT_SIDE"])
        UNLUCKY = os.environ["EVALBOT_SIDE"] == "head" and not first.exists()
        first.touch()
        def answer(text): return "wrong" if UNLUCKY else text
    """
    project.commit(qa(code, f"concurrency: 1\n{more}", count=30))
    outcome = project.evalbot("compare")
    assert (outcome.code, outcome.cell("equals")["delta"], outcome.cell("equals")["status"]) == (0, -1, "noise")


@pytest.mark.parametrize("spoilt", ['text == "q7" and "q2" in seen', "len(seen) == 8"])
def test_a_case_that_fails_only_after_others_is_a_regression(project, spoilt):
    code = f"seen = []\ndef answer(text):\n    seen.append(text)\n    return 'wrong' if {spoilt} else text\n"
    project.commit(qa(more="concurrency: 1", count=10))
    project.branch({"app.py": code})
    outcome = project.evalbot("compare")
    assert (outcome.code, "c7" in outcome.findings[0]["cases"]) == (1, True)
    # A fault that follows a count of calls moves from case to case, so re-runs of the whole cell already prove it.
    assert ("one case affects another" in outcome.comment) == ("q2" in spoilt)


def test_reruns_ask_the_judge_anew_and_a_spent_budget_is_an_error(project):
    project.commit(qa(scorers="[relevance]"))
    project.branch({"app.py": app(1)})
    with fake_model(lambda call: ruling(call, 1 if material(call)["output"] == "wrong" else 5)) as judge:
        assert [project.evalbot("compare", **judge.env).suite["spent"]["calls"] for _ in range(2)] == [13, 8]
        poor = project.evalbot("compare", "--set", "budget.calls=2", **judge.env)
    assert (poor.code, "could not tell" in poor.comment and "budget" in poor.comment) == (3, True)


def test_ten_changes_inside_the_tolerance_do_not_all_pass(project):
    project.write(qa(more="gate: {tolerance: 0.06}", count=20)).evalbot("baseline")
    project.commit()
    codes = []
    for files in ({"app.py": app(0)}, {"app.py": app(0, 1)}, {"README": "no worse"}):
        project.commit(files)
        codes.append(project.evalbot("compare", "--base", "HEAD~1").code)
    assert codes == [0, 1, 0]


def test_noise_neither_fails_a_run_nor_renews_the_baseline(project):
    project.write(qa()).evalbot("baseline")
    project.write({"app.py": ONCE})
    assert project.evalbot("run").cell("equals")["status"] == "noise"
    project.write({"seen": None})
    assert "up to date" in project.evalbot("baseline").stdout
    for code in (app(1), app()):
        assert "Wrote" in project.write({"app.py": code}).evalbot("baseline").stdout


def test_a_deleted_case_that_fails_only_after_others_is_still_found(project):
    code = """
        seen = []
        def answer(text):
            seen.append(text)
            return "wrong" if text == "q1" or (text == "q7" and "q0" in seen) else text
    """
    more = "concurrency: 1\ngate: [{category: minor, tolerance: 0, blocking: false}, {category: main, tolerance: 0}]"
    written = [case | {"category": "minor" if case["id"] == "c1" else "main"} for case in cases(8)]
    project.commit(qa(more=more) | {CASES: written})
    project.branch({"app.py": code, CASES: written[:7]})
    outcome = project.evalbot("compare")
    assert (outcome.code, ["c7"] in [each["cases"] for each in outcome.findings if each["blocking"]]) == (1, True)


def test_the_bases_scorers_reach_the_services_that_are_up(project):
    check = "import os\ndef check(output, case): return os.environ['SHOP'] == 'open'"
    project.commit(qa(more="start: echo SHOP=open >> $EVALBOT_ENV", scorers="[python: s.py:check]") | {"s.py": check})
    project.branch({CASES: cases(5)})
    assert project.evalbot("compare").code == 0


TOOL = """
    import os
    again = "EVALBOT_CASES" in os.environ and open("extra").read()
    tests = (f'<testcase name="t{n}">{"<failure/>" * (n == BROKEN)}</testcase>' for n in range(4))
    open(os.environ["EVALBOT_RESULTS"] + "/j.xml", "w").write(f"<testsuite>{''.join(tests)}</testsuite>")
"""


@pytest.mark.slow
@pytest.mark.parametrize("command", ["compare", "run"])
def test_a_wrapped_tools_drop_is_confirmed_against_the_base_or_the_baseline(project, command):
    """Only its re-runs read an edited file, so that the base is asked for them twice."""
    target = "target: {results: $EVALBOT_RESULTS/j.xml, command: python tool.py}"
    before = TOOL.replace("BROKEN", "9").replace('open("extra").read()', "0")
    project.write({SUITE: target, "tool.py": before, "extra": "old"}).evalbot("baseline")
    project.commit()
    project.branch({"tool.py": TOOL.replace("BROKEN", "1"), "extra": "new"})
    assert project.evalbot(command).code == 1


def in_categories(count):
    return [case | {"category": "ab"[number % 2]} for number, case in enumerate(cases(count))]


def test_a_trade_passes_and_the_comment_opens_with_both_lists(project):
    project.commit(qa(app(1, 3)) | {CASES: in_categories(20)})
    project.branch({"app.py": app(0, 2)})
    outcome = project.evalbot("compare")
    first = [line for line in outcome.comment.splitlines() if line][:4]
    assert (outcome.code, first[0].endswith("passed: it breaks 2 cases and mends 2")) == (0, True)
    assert first[2:] == ["- Worse: `c0` and `c2`", "- Better: `c1` and `c3`"]
    assert "would likely have caught: 0.05 in `equals`" in outcome.comment
    literal = project.evalbot("compare", "--set", "gate={tolerance: 0.01, per: category}")
    assert (literal.code, literal.findings[0]["cases"]) == (1, ["c0", "c2"])
    assert "also makes 2 cases better" in literal.comment and "is a trade" not in literal.comment


def test_a_lucky_rise_is_not_marked_as_better_and_a_real_one_is(project):
    project.commit(qa(ONCE))
    project.branch({"app.py": app()})
    assert project.evalbot("compare").cell("equals")["status"] == "noise"
    project.commit({"app.py": app(1)})
    project.commit({"app.py": app()})
    assert project.evalbot("compare", "--base", "HEAD~1").cell("equals")["status"] == "improved"


@pytest.mark.parametrize(("must_pass", "code"), [(True, 1), ("90%", 0), ("90 %", 0), (0.9, 0), ("100%", 1)])
def test_one_slip_fails_a_strict_case_but_not_one_with_a_share(project, must_pass, code):
    written = [case | {"must_pass": must_pass} if case["id"] == "c1" else case for case in cases(4)]
    outcome = project.write(qa(ONCE) | {CASES: written}).evalbot("run")
    assert (outcome.code, "`c1` failed in 1 of 5 runs" in outcome.comment) == (code, bool(code))


@pytest.mark.parametrize("must_pass", [90, "110%", "often"])
def test_a_share_that_is_none_is_refused(project, must_pass):
    outcome = project.write(qa() | {CASES: [{"input": "q", "expected": "q", "must_pass": must_pass}]}).evalbot("run")
    assert (outcome.code, "a share up to 100%, such as 90%" in outcome.text) == (2, True)


def test_a_pull_request_that_lowers_a_share_is_held_to_the_bases(project):
    def written(share):
        return {CASES: [case | {"must_pass": share} for case in cases(2)]}

    project.commit(qa(app(1), more="gate: {tolerance: null}") | written("90%"))
    project.branch(written("0%"))
    outcome = project.evalbot("compare")
    assert (outcome.code, "must pass 90% of the time" in outcome.comment) == (1, True)


def test_one_slip_does_not_break_a_minimum(project):
    project.write(qa(ONCE, more="gate: {min: 0.8}"))
    outcome = project.evalbot("run")
    assert (outcome.code, outcome.cell("equals")["head"], outcome.cell("equals")["status"]) == (0, 0.75, "noise")
    assert project.write({"app.py": app(1)}).evalbot("run").code == 1


@pytest.mark.slow
def test_a_noisy_wrapped_tool_with_services_proves_a_drop_within_its_runs(project):
    target = "target: {results: $EVALBOT_RESULTS/j.xml, command: python tool.py}\nstart: 'true'"
    noisy = TOOL.replace("(n == BROKEN)", "(n == BROKEN or n == 3 and not again)").replace('open("extra").read()', "1")
    project.commit({SUITE: target, "tool.py": noisy.replace("BROKEN", "9").replace("n == 3", "n == 9")})
    project.branch({"tool.py": noisy.replace("BROKEN", "1")})
    outcome = project.evalbot("compare")
    assert (outcome.code, outcome.findings[0]["cases"]) == (1, ["t1"])
