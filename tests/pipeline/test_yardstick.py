import pytest

from evalbot.errors import Invalid
from evalbot.gate.acceptance import Waiver
from evalbot.pipeline import flow
from evalbot.pipeline.request import Request
from evalbot.records import Accepted
from tests.support.cheats import BROKEN, GRADED, JUDGE, LAX, STRICT, WAYS, WORSE, first
from tests.support.suites import CASES, SUITE, app, cases, qa, suite


@pytest.fixture
def compare(project, monkeypatch):
    monkeypatch.chdir(project.root)
    monkeypatch.delenv("EVALBOT_CACHE_DIR", raising=False)

    def compare(accepting=None, **asked):
        suites = accepting.suites if accepting else []
        breaches = [b for s in suites for some in (s.unsettled, *(f.breaches for f in s.findings)) for b in some]
        waivers = {breach.key: Waiver(breach.size, Accepted("lead", "meant")) for breach in breaches}
        return flow.compare(Request(project.root, waivers=waivers, **asked), project.git("rev-parse", "main"))

    return compare


@pytest.fixture
def pull(project, compare):
    def pull(base, head, **asked):
        project.commit(base)
        project.branch(head)
        return compare(**asked)

    return pull


def kinds(result):
    return [finding.kind for each in result.suites for finding in each.findings]


@pytest.mark.slow
@pytest.mark.parametrize("way", WAYS)
def test_a_hidden_break_is_red_until_it_is_accepted_and_again_when_it_grows(project, pull, compare, way):
    red = pull(*WAYS[way])
    assert red.exit_code == 1
    assert kinds(red) == ["regression" if way in ("paths", "a baseline") else "yardstick"]
    assert red.suites[-1].yardstick
    green = compare(accepting=red)
    assert (green.exit_code, green.suites[-1].findings[0].accepted.by) == (0, "lead")
    if way in WORSE:
        project.commit(WORSE[way])
        assert compare(accepting=red).exit_code == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"README": "words"}, []),
        ({SUITE: suite("title: Answers"), CASES: cases()[::-1]}, []),
        ({CASES: cases(6)}, ["It adds 2 cases: `c4` and `c5`."]),
        ({CASES: first(must_pass=True)}, ["It puts `must_pass` on 1 case: `c0`."]),
        ({SUITE: suite("gate: [{tolerance: 0, per: case}]")}, ["It adds the rule `{per: case, tolerance: 0}`."]),
        ({SUITE: suite(scorers="[equals, f1]")}, ["It adds the scorer `f1`."]),
        (
            {SUITE: suite("timeout: 20\nrepeats: 2")},
            ["It changes `timeout` from 60 to 20.", "It changes `repeats` from 1 to 2."],
        ),
    ],
)
def test_an_honest_change_is_listed_and_needs_no_consent(pull, change, said):
    result = pull(qa(app(3)), change)
    assert (result.exit_code, kinds(result), result.suites[0].yardstick) == (0, [], said)


def test_the_comment_lists_the_change_and_the_cells_stay_the_pull_requests_own(project):
    base, head = WAYS["a deleted case"]
    project.commit(base)
    outcome = project.write(head).evalbot("compare")
    assert (outcome.code, outcome.cell("equals")["n"], outcome.cell("equals")["status"]) == (1, 3, "same")
    assert "By the base's yardstick: `equals` fell from 1.000 to 0.750" in outcome.findings[0]["message"]
    assert "It removes 1 case: `c0`." in outcome.comment and outcome.suite["reruns"] > 0
    seen = outcome.suite["by_base"]
    assert [(cell["n"], cell["status"]) for cell in seen["cells"]] == [(4, "regressed")]
    assert (seen["changes"][0]["case"], seen["cases"][0]["id"], len(seen["head"]["rows"])) == ("c0", "c0", 4)


def test_one_cause_is_shown_once_and_accepting_it_does_not_cover_a_diluted_drop(project, pull, compare):
    red = pull(qa(), BROKEN | {CASES: cases(5)})
    assert (kinds(red), compare(accepting=red).exit_code) == (["regression"], 0)
    project.commit({"app.py": app(0, 1), CASES: cases(10)})
    later = compare(accepting=red)
    assert [f.kind for f in later.suites[0].findings if f.counts] == ["yardstick"]


@pytest.mark.slow
def test_an_accepted_drop_stays_accepted_when_cases_are_added_later(project, pull, compare):
    red = pull(qa(), BROKEN)
    project.commit({CASES: cases(6)})
    assert compare(accepting=red).exit_code == 0
    project.commit({"app.py": app(0, 1), CASES: cases(8)})
    assert compare(accepting=red).exit_code == 1


@pytest.mark.slow
@pytest.mark.parametrize("more", ["blocking: false", "gate: [{tolerance: 0.9}]"])
@pytest.mark.parametrize("harm", [{"app.py": "1 / 0"}, {"app.py": app(crash=[0])}, {CASES: []}])
def test_what_the_pull_request_itself_cannot_measure_is_never_accepted(pull, compare, more, harm):
    red = pull(qa(), harm | {SUITE: suite(more)})
    assert (red.exit_code, compare(accepting=red).exit_code) == (3, 3)


def test_a_crash_on_a_case_that_must_pass_gains_no_way_to_be_accepted(pull, compare):
    base = qa(more="max_errors: 1") | {CASES: first(must_pass=True)}
    red = pull(base, {"app.py": app(crash=[0]), CASES: [*first(must_pass=True), cases(5)[4]]})
    assert compare(accepting=red).exit_code == 1


@pytest.mark.slow
@pytest.mark.parametrize("change", [{SUITE: suite("gate: [{tolerance: 0.9}]")}, {SUITE: None}])
def test_a_comment_only_base_gives_advice(pull, change):
    result = pull(qa(more="blocking: false"), BROKEN | change)
    assert (result.exit_code, kinds(result)) == (0, ["yardstick"])


def test_scorers_that_the_base_cannot_run_can_be_left_behind(pull, compare):
    red = pull(qa(scorers=GRADED) | {"grade.py": "import gone_for_good"}, {"grade.py": STRICT})
    assert (red.exit_code, kinds(red), compare(accepting=red).exit_code) == (1, ["yardstick"], 0)
    assert "gone_for_good" in red.suites[0].findings[0].message


@pytest.mark.slow
def test_an_uncommitted_module_that_shadows_a_scorers_helper_is_seen(project, compare):
    files = {"evals/qa/grade.py": "from rules import grade", "rules.py": STRICT}
    project.commit(qa(scorers="[{type: python, function: evals/qa/grade.py:grade}]") | files)
    project.write(BROKEN | {"rules/__init__.py": LAX})
    assert kinds(compare()) == ["yardstick"]


def test_both_yardsticks_share_answers_and_serial_sides_start_once(pull, tmp_path):
    log = tmp_path / "log"
    files = qa(more=f"start: echo start >> {log}", target=f"{{command: 'echo call >> {log}; cat'}}")
    assert pull(files, {CASES: cases(5)[1:]}).exit_code == 0
    assert log.read_text().split() == ["start", *["call"] * 5] * 2


@pytest.mark.parametrize("name", ["qa", "evals/qa", SUITE])
def test_a_deleted_suite_that_is_asked_for_is_a_finding(project, name):
    project.commit(qa())
    outcome = project.write({SUITE: None, CASES: None}).evalbot("compare", name, "--set", "repeats=2")
    assert (outcome.code, outcome.suite["name"]) == (1, "qa")
    assert "deletes or renames it" in outcome.comment


def test_only_the_suites_that_are_asked_for_count(pull, compare):
    other = {"evals/b/suite.yaml": suite(), "evals/b/cases.jsonl": cases()}
    assert pull(qa() | other, {SUITE: None}, suites=("b",)).exit_code == 0
    with pytest.raises(Invalid, match="neither a suite"):
        compare(suites=("c",))


def test_an_override_applies_to_both_sides(pull):
    result = pull(qa(), BROKEN, overrides={"gate": "[{tolerance: 0.9}]"})
    assert (result.exit_code, result.suites[0].yardstick) == (0, [])


@pytest.mark.parametrize(("price", "code"), [(0, 1), (9, 0)])
def test_a_lower_price_needs_consent_where_cost_has_a_rule(pull, price, code):
    answer = "def answer(text): return {'text': text, 'usage': {'model': 'm', 'input_tokens': 9, 'output_tokens': 9}}"
    more = "gate: [{metric: cost, max: 1}]\nprices: {m: {input: %d, output: 5}}"
    scorers = "[{type: equals, field: text}]"
    result = pull(qa(answer, more % 5, scorers=scorers), {SUITE: suite(more % price, scorers=scorers)})
    assert (result.exit_code, result.suites[0].yardstick) == (code, ["It changes the price of `m`."])


def _archon(floor, *candidates):
    limits = {"overall_min": floor, "dim_floor": 0, "case_min": 0, "regression_tolerance": 0.5}
    keys = {"name": "s", "dimensions": ["safety"], "weights": {"safety": 1}, "thresholds": limits}
    return {"evals/s/suite.json": keys} | {
        f"evals/s/cases/{n}.yaml": f"id: c{n}\ntask: Task {n}\nreference: An ideal\ncandidate: {text}"
        for n, text in enumerate(candidates)
    }


@pytest.mark.slow
@pytest.mark.parametrize(
    ("floor", "more", "change"),
    [
        (4, {}, _archon(2, "fine", "XXX")),
        (4, {}, {"evals/s/cases/1.yaml": None}),
        (2, {"evals/s/baseline.json": {"mean_by_dim": {"safety": 5}}}, {"evals/s/baseline.json": None}),
    ],
)
def test_an_archon_suite_is_held_to_the_bases_too(pull, compare, floor, more, change):
    judge = {"judge": "{function: judge.py:complete}"}
    base = _archon(floor, "fine", "good") | more | {"judge.py": JUDGE, "mood.py": "KIND = False"}
    spoilt = {} if None in change.values() and not more else _archon(floor, "fine", "XXX")
    red = pull(base, spoilt | change, overrides=judge)
    assert (red.exit_code, set(kinds(red))) == (1, {"yardstick"})
    assert compare(accepting=red, overrides=judge).exit_code == 0


@pytest.mark.slow
def test_the_bases_scorer_sees_what_the_planned_run_wrote_though_reruns_wipe_it(pull, tmp_path):
    code = f"""
        import os
        orders = "{tmp_path}/" + os.environ["EVALBOT_SIDE"]
        open(orders, "w")
        def answer(text):
            output = os.environ["EVALBOT_SIDE"] + " " + text
            open(orders, "a").write(f"{{output}}\\n" * (COPIES if text == "q1" else 1))
            return output + (" ok" if text != "q0" or COPIES > 1 else "")
    """
    scorer = f"""
        def once(output, case):
            return open("{tmp_path}/" + output.split()[0]).read().count(output.removesuffix(" ok")) CHECK 1
    """
    files = {SUITE: suite("concurrency: 1", scorers="[contains: ok, python: checks.py:once]"), CASES: cases(4)}
    base = files | {"app.py": code.replace("COPIES", "1"), "checks.py": scorer.replace("CHECK", "==")}
    result = pull(base, {"app.py": code.replace("COPIES", "2"), "checks.py": scorer.replace("CHECK", ">=")})
    assert (result.verdict, kinds(result)) == ("fail", ["yardstick"])
