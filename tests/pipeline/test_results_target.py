"""A suite that wraps another eval tool. Here that is a small script, which writes a plain table."""

import pytest

from evalbot.errors import Invalid
from evalbot.gate.acceptance import Waiver
from evalbot.pipeline import flow
from evalbot.pipeline.request import Request
from evalbot.records import Accepted
from evalbot.running.sides.tool import MOST_RERUNS

pytestmark = pytest.mark.in_process

TOOL = """
import json, os, sys
wanted = open(os.environ["EVALBOT_CASES"]).read().split() if "EVALBOT_CASES" in os.environ else None
with open(os.environ["RUNS"], "a") as log:
    print(json.dumps([os.environ["EVALBOT_SIDE"], wanted, os.environ["PROMPTFOO_CACHE_ENABLED"]]), file=log)
broken = open("broken.txt").read().split() + (open("flaky.txt").read().split() if not wanted else [])
cases = wanted if wanted and "--only" in sys.argv else open("tests/cases.txt").read().split()
with open(sys.argv[1], "w") as out:
    out.write("id,category,accuracy\\n" + "".join(f"{case},all,{int(case not in broken)}\\n" for case in cases))
sys.exit(100 if broken else 0)
"""
SUITE = "evals/tool/suite.yaml"
TARGET = "target: {results: out.csv, command: python3 tool.py out.csv}\n"


@pytest.fixture
def runs(tmp_path, monkeypatch):
    log = tmp_path / "runs.jsonl"
    monkeypatch.setenv("RUNS", str(log))
    return lambda side: [line for line in log.read_text().splitlines() if side in line]


@pytest.fixture
def change(project, runs):
    def change(files, suite=TARGET, **base):
        start = {"tool.py": TOOL, "tests/cases.txt": "a b c d", "broken.txt": "", "flaky.txt": "", SUITE: suite}
        project.commit({".gitignore": "out.csv", **start, **base})
        project.branch(files)
        return compare(project)

    return change


def compare(project, accepting=None):
    breaches = [breach for finding in accepting.findings for breach in finding.breaches] if accepting else []
    waivers = {breach.key: Waiver(breach.size, Accepted("lead", "meant")) for breach in breaches}
    return flow.compare(Request(project.root, waivers=waivers), project.git("rev-parse", "main")).suites[0]


def test_an_unchanged_tool_passes_with_one_run_a_side(change, runs):
    result = change({"README": "x"}, **{"broken.txt": "d"})
    assert (result.verdict, result.cells[0].head, result.cells[0].delta) == ("pass", 0.75, 0)
    assert runs("head") == ['["head", null, "false"]'] and len(runs("base")) == 1


@pytest.mark.parametrize(("flags", "sides"), [("", "parallel"), ("--only", "serial")])
def test_a_drop_is_confirmed_by_a_few_runs_on_both_sides(change, runs, flags, sides):
    suite = TARGET.replace("}", f" {flags}}}") + f"sides: {sides}"
    result = change({"broken.txt": "b"}, suite)
    assert (result.verdict, result.findings[0].kind, result.findings[0].cases) == ("fail", "regression", ["b"])
    assert runs("head")[1] == '["head", ["b"], "false"]'
    assert 2 < len(runs("head")) == len(runs("base")) <= 6


def test_a_drop_that_does_not_repeat_passes(change):
    result = change({"flaky.txt": "b"})
    assert (result.verdict, result.cells[0].status) == ("pass", "noise")


def test_missing_cases_are_one_breach_that_can_be_accepted(change, project):
    result = change({"tests/cases.txt": "a b"})
    [finding] = result.findings
    assert (result.verdict, finding.kind, finding.cases, len(finding.breaches)) == ("fail", "yardstick", ["c", "d"], 1)
    assert compare(project, result).verdict == "pass"
    project.commit({"tests/cases.txt": "a"})
    assert compare(project, result).verdict == "fail"


@pytest.mark.slow
@pytest.mark.parametrize("loosened", ["gate: {tolerance: 1}", "blocking: false"])
def test_the_rules_of_the_base_still_bind(change, loosened):
    result = change({"broken.txt": "b", SUITE: TARGET + loosened})
    assert (result.verdict, result.blocking) == ("fail", True)


def test_a_suite_that_stops_blocking_cannot_drop_cases(change):
    assert change({"tests/cases.txt": "a", SUITE: TARGET + "blocking: false"}).verdict == "fail"


def test_a_change_cannot_swap_the_command(change):
    result = change({"broken.txt": "b", SUITE: TARGET.replace("python3", "printf '' >broken.txt; python3")})
    assert result.verdict == "fail" and "edits the `target`" in result.findings[0].message


@pytest.mark.slow
def test_yardstick_files_that_the_base_does_not_list_need_accepting_after_each_edit(change, project):
    result = change({"tests/more.txt": "x", SUITE: TARGET + "yardstick: ['tests/**']"})
    assert result.verdict == "fail" and "`tests/more.txt`" in result.findings[0].message
    assert compare(project, result).verdict == "pass"
    project.commit({"tests/more.txt": "y"})
    assert compare(project, result).verdict == "fail"


def test_yardstick_guards_an_ordinary_suite_whatever_its_paths(change):
    suite = "target: {command: cat}\nscorers: [equals]\npaths: [tool.py]\nyardstick: [tests, flaky.txt]"
    result = change({"tests/cases.txt": None}, suite, **{"evals/tool/cases.jsonl": [{"input": "x", "expected": "x"}]})
    assert result.verdict == "fail" and "`tests/cases.txt`" in result.findings[0].message


def test_a_committed_file_is_no_result_and_is_kept(change, project):
    old = "id,accuracy\na,1\n"
    assert change({"README": "x"}, **{".gitignore": "", "out.csv": old}).verdict == "pass"
    assert (project.root / "out.csv").read_text() == old
    project.commit({"tool.py": "raise SystemExit('no such model')"})
    result = compare(project)
    assert result.verdict == "error" and "is not a result" in result.findings[0].message
    assert "no such model" in result.findings[0].detail


def test_touching_an_old_result_does_not_make_it_new(change, project):
    result = change({"tool.py": "open('out.csv', 'a')"}, **{".gitignore": "", "out.csv": "id,accuracy\na,1\n"})
    assert (result.verdict, project.git("status", "--porcelain")) == ("error", "")


@pytest.mark.slow
def test_one_stray_score_does_not_lift_the_rule_off_a_metric(change):
    stray = TOOL.replace("{int(case not in broken)}", "{1.01 * (case == 'a')}")
    assert change({"tool.py": stray}).verdict == "fail"


@pytest.mark.slow
def test_a_private_folder_may_hold_the_results(change, project):
    suite = "target:\n  results: $EVALBOT_RESULTS\n  command: python3 tool.py $EVALBOT_RESULTS/$$.csv"
    assert change({"broken.txt": "a"}, suite).verdict == "fail"
    assert not list(project.root.glob("*.csv"))


def test_a_folder_gives_the_files_of_this_run_alone(change):
    line = "python3 tool.py logs/$$.csv; printf 'id,accuracy\\nz,1\\n' > logs/more.csv"
    result = change({}, f"target:\n  results: logs\n  command: {line}", **{"logs/old.csv": "id,accuracy\nold,1\n"})
    assert (result.verdict, sorted(case.id for case in result.cases)) == ("pass", ["a", "b", "c", "d", "z"])


def test_the_command_has_its_own_timeout(change):
    result = change({}, "target: {results: out.csv, command: sleep 60, timeout: 0.1}")
    assert result.verdict == "error" and "did not end within 0.1 s" in result.findings[0].message


def test_a_rule_on_a_category_that_is_not_there_is_not_green(change):
    assert change({}, TARGET + "gate: {category: al, min: 1}").verdict == "error"


@pytest.mark.slow
def test_the_baseline_stands_in_for_a_base_that_cannot_run(change, project, runs):
    change({})
    project.git("checkout", "-q", "main")
    assert project.evalbot("baseline").code == 0
    project.commit({"tool.py": "raise SystemExit(1)"})
    project.branch({"tool.py": TOOL, "broken.txt": "a", "tests/cases.txt": "a b c"}, "mend")
    before, result = len(runs("head")), compare(project)
    assert result.base.blessed and [finding.cases for finding in result.findings] == [["d"], ["a"]]
    assert len(runs("head")) - before <= MOST_RERUNS + 1


def test_other_commands_work_or_refuse(change, project):
    change({})
    assert project.evalbot("validate").code == 0
    assert "would run its `command`" in project.evalbot("compare", "--base", "main", "--dry-run").text
    for args in (["run", "--case", "a"], ["audit"], ["calibrate"]):
        done = project.evalbot(*args)
        assert done.code == 2 and "leaves them to another tool" in done.text, done.text


@pytest.mark.parametrize(
    "suite", [TARGET + "scorers: [equals]", TARGET + "timeout: 5", "target: {results: /tmp/x.json, command: x}"]
)
def test_keys_that_could_have_no_effect_are_refused(project, suite):
    with pytest.raises(Invalid, match=r"suite\.yaml"):
        Request(project.write({SUITE: suite}).root).load()


@pytest.mark.slow
@pytest.mark.parametrize("missing", ["wanted and ['a']", "wanted and []"])
def test_a_filter_that_misses_a_wanted_case_gives_way_to_whole_runs(change, missing):
    tool = TOOL.replace("with open(sys", f"cases = {missing} if len(wanted or '') == 1 else cases\nwith open(sys")
    result = change({"broken.txt": "b"}, **{"tool.py": tool})
    assert (result.verdict, result.findings[0].cases) == ("fail", ["b"])
    assert any("ran all of them" in note for note in result.notes)


@pytest.mark.slow
@pytest.mark.parametrize(("flags", "verdict"), [("", "error"), ("--only", "fail")])
def test_a_cap_on_re_runs_leaves_a_drop_open_unless_a_filter_makes_them_cheap(change, runs, flags, verdict):
    result = change({"broken.txt": "b"}, TARGET.replace("}", f" {flags}}}") + "max_reruns: 2")
    assert result.verdict == verdict
    if not flags:
        assert "`max_reruns`" in result.findings[0].message and result.findings[0].kind == "unmeasured"
        assert len(runs("head")) == len(runs("base")) == 3


def test_a_change_cannot_lower_the_cap(change):
    result = change({"broken.txt": "b", SUITE: TARGET + "max_reruns: 0.1"})
    assert (result.verdict, result.findings[0].kind) == ("fail", "regression")


def test_the_cap_holds_for_an_ordinary_suite(change):
    suite = "target: {command: cat flaky.txt}\nscorers: [equals]\nmax_reruns: 1"
    cases = {"evals/tool/cases.jsonl": [{"input": "q", "expected": "x"}], "flaky.txt": "x"}
    result = change({"flaky.txt": "y"}, suite, **cases)
    assert result.verdict == "error" and "`max_reruns`" in result.findings[0].message


@pytest.mark.slow
def test_a_case_that_fails_without_the_others_is_not_taken_for_noise(change):
    tool = TOOL.replace("with open(sys", "broken += [] if 'a' in cases else ['b']\nwith open(sys")
    result = change({"broken.txt": "b"}, TARGET.replace("}", " --only}"), **{"tool.py": tool})
    assert (result.verdict, result.findings[0].cases) == ("fail", ["b"])
