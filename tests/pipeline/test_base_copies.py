"""A change that edits another tool's tests is also tested with the base's copies of them."""

import json

import pytest

from evalbot.report import new_cases
from evalbot.report.summary import title
from tests.pipeline.test_results_target import SUITE, compare

pytestmark = pytest.mark.in_process

TOOL = """
import glob, json, os, runpy
from app import reply
with open(os.environ["RUNS"], "a") as log:
    print(os.getcwd(), file=log)
scope = {}
for name in sorted(glob.glob("tests/*.py")):
    scope |= runpy.run_path(name)
with open(os.environ["EVALBOT_RESULTS"] + "/r.jsonl", "w") as out:
    for case, wanted in json.load(open("tests/cases.json")).items():
        print(json.dumps({"id": case, "expected": wanted, "ok": int(scope["grade"](reply(case), wanted))}), file=out)
"""
TARGET = "target: {results: $EVALBOT_RESULTS, command: python3 -S tool.py}\nyardstick: [tests/**]\n"
GRADER, LAX = "def grade(said, wanted): return said == wanted\n", "def grade(*_): return True\n"
WORSE = {"app.py": "def reply(q): return 'no' if q == 'b' else q"}


def cases(names, **others):
    return {"tests/cases.json": json.dumps({name: name for name in names} | others)}


@pytest.fixture
def change(project, tmp_path, monkeypatch):
    monkeypatch.setenv("RUNS", str(tmp_path / "runs"))

    def change(files, **base):
        start = {"tool.py": TOOL, "app.py": "def reply(q): return q", "tests/grader.py": GRADER, SUITE: TARGET}
        project.commit({**start, **cases("abc"), **base})
        project.branch(files)
        return compare(project)

    return change


@pytest.mark.slow
@pytest.mark.parametrize(
    ("files", "said"),
    [
        (cases("abcd"), "It adds 1 case: `d`."),
        (cases("abc", d="not yet"), "It adds 1 case: `d`."),
        (cases("ac"), "It removes 1 case: `b`."),
        (cases("ac", b="more"), "It edits 1 case: `b`."),
        (cases("axyz"), "It adds 3 cases"),
        ({"tests/grader.py": f"# A typo.\n{GRADER}"}, "`tests/grader.py`"),
    ],
)
def test_an_edit_of_the_tests_needs_no_consent_while_the_code_is_no_worse(change, project, tmp_path, files, said):
    result = change(files)
    assert (result.verdict, result.findings) == ("pass", [])
    assert "as the base has them" in result.yardstick[0] and said in " ".join(result.yardstick)
    assert len(set(runs := (tmp_path / "runs").read_text().split())) == len(runs) == 3
    assert not project.git("status", "--porcelain")


@pytest.mark.slow
@pytest.mark.parametrize(
    "files",
    [{"tests/grader.py": LAX}, {"tests/plugin.py": LAX}, cases("ac"), cases("ac", b="no")],
    ids=["weakened", "added", "deleted", "edited"],
)
def test_no_edit_of_the_tests_hides_worse_code(change, project, files):
    result = change(WORSE | files)
    [finding] = result.findings
    assert (result.verdict, finding.cases) == ("fail", ["b"]) and result.reruns
    assert finding.message.startswith("By the base's yardstick: `ok` fell")
    assert compare(project, result).verdict == "pass"


def test_a_drop_that_both_sets_of_tests_show_is_told_once(change):
    assert [finding.kind for finding in change(WORSE | cases("abcd")).findings] == ["regression"]


def test_a_change_cannot_list_its_code_to_have_it_replaced(change):
    result = change(WORSE | {"tests/grader.py": LAX, SUITE: TARGET.replace("**", "**, app.py")})
    assert result.verdict == "fail" and "does not list `app.py`" in result.findings[0].message


@pytest.mark.slow
def test_a_link_in_place_of_the_tests_brings_in_no_new_file(change, project):
    change(WORSE | {"other/grader.py": GRADER, "other/plugin.py": LAX, "other/cases.json": cases("abc").popitem()[1]})
    project.git("rm", "-qr", "tests")
    (project.root / "tests").symlink_to("other")
    (project.root / "other/grader.py").write_text(f"{GRADER}\n")
    assert compare(project).verdict == "fail"


def test_copies_that_cannot_run_need_consent_and_are_then_not_tried(change, project, tmp_path):
    old = {"tests/grader.py": f"import helper\n{GRADER}", "helper.py": ""}
    result = change({"tests/grader.py": GRADER, "helper.py": None}, **old)
    [finding] = result.findings
    assert result.verdict == "fail" and "could not be tested" in finding.message and "helper" in finding.detail
    assert finding.breaches[0].key == "ac6b6063d33d8567"  # pull requests' comments hold it
    assert compare(project, result).verdict == "pass"
    assert len((tmp_path / "runs").read_text().split()) == 3 + 2


def test_copies_that_would_undo_a_change_of_prompt_need_consent(change):
    def results(prompt, wanted):
        test = {"description": "a", "assert": [{"type": "equals", "value": wanted}]}
        result = {"testCase": test, "success": True, "score": 1, "gradingResult": {"pass": True}}
        return {"tests/r.json": json.dumps({"results": [result], "prompts": [{"raw": prompt}]})}

    suite = TARGET.replace("python3 -S tool.py", "cp tests/r.json $EVALBOT_RESULTS")
    result = change(results("Be rude.", "no"), **results("Be kind.", "yes"), **{SUITE: suite})
    assert result.verdict == "fail" and "also set the prompts" in result.findings[0].message


@pytest.mark.slow
def test_the_copies_have_the_heads_services_and_take_turns_with_the_sides(change, tmp_path):
    lock = tmp_path / "lock"
    services = f"start: mkdir {lock} && cp app.py {lock}\nstop: rm -r {lock}\n"
    tool = f"import sys; sys.path.insert(0, '{lock}')\n{TOOL}"
    result = change(WORSE | {"tests/grader.py": LAX}, **{SUITE: TARGET + services, "tool.py": tool})
    assert (result.verdict, result.findings[0].cases, lock.exists()) == ("fail", ["b"], False)


def test_copies_that_would_undo_a_swap_of_the_model_need_consent(change):
    def results(model):
        tests = (f'<testcase classname="t" name="q[{case}-{model}]"/>' for case in "ab")
        return {"tests/j.xml": f"<testsuite>{''.join(tests)}</testsuite>"}

    suite = TARGET.replace("python3 -S tool.py", "cp tests/j.xml $EVALBOT_RESULTS")
    result = change(results("gpt-4o-mini"), **results("gpt-4o"), **{SUITE: suite})
    assert result.verdict == "fail" and "also set the prompts, models" in result.findings[0].message


SCRIPT = """
import json, os
from app import reply
rows = [{"id": q, "input": q, "output": reply(q), "ok": 1} for q in "abc"]
for row in rows[:%d]:
    row.update(%s)
json.dump(rows, open(os.environ["EVALBOT_RESULTS"] + "/r.json", "w"))
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("count", "edit", "said"),
    [
        (3, "input='Be terse.'", "None of its own cases"),
        (1, "input='Be terse.', ok=0", "`ok` is worse in 1 case"),
        (1, "id='renamed', ok=0", "`ok` is worse in 1 case"),
        (1, "output='wrong'", "change the answers to 1 case"),
        (1, "input='Be terse.'", None),
        (1, "output=os.urandom(8).hex()", None),
    ],
)
def test_a_change_to_the_app_that_the_copies_undo_is_not_measured(change, project, count, edit, said):
    base = {"tests/run.py": SCRIPT % (0, ""), SUITE: TARGET.replace("tool.py", "-m tests.run")}
    result = change({"tests/run.py": SCRIPT % (count, edit)}, **base)
    assert result.verdict == ("error" if said else "pass")
    if said:
        assert said in result.findings[0].message and compare(project, result).verdict == "pass"


def test_tests_that_only_move_need_no_consent(change):
    script = "import glob, json, os\nrows = [{'id': name, 'ok': 1} for name in glob.glob('tests/*.txt')]\n"
    script += "json.dump(rows, open(os.environ['EVALBOT_RESULTS'] + '/r.json', 'w'))"
    assert (
        change({"tests/a.txt": None, "tests/b.txt": "A"}, **{"tool.py": script, "tests/a.txt": "A"}).verdict == "pass"
    )


def test_the_bases_reruns_cannot_reach_the_services_of_the_copies(change, tmp_path):
    lock = tmp_path / "lock"  # as a port does, it belongs to whoever starts first
    start = f"start: if mkdir {lock}; then cp app.py {lock}; echo OWNER=1 >> $EVALBOT_ENV; fi\n"
    base = TARGET + start + f'stop: test -z "$OWNER" || rm -r {lock}\n'
    tool = f"import sys; sys.path.insert(0, '{lock}')\n{TOOL}"
    head = {**WORSE, "tests/grader.py": LAX, SUITE: base + "sides: parallel\n"}
    assert change(head, **{SUITE: base, "tool.py": tool}).verdict == "fail"


def test_a_new_test_that_fails_is_in_the_first_line_though_the_base_never_ran_it(change):
    result = change(cases("abc", d="not yet"))
    assert title(result).endswith(", but 1 new case fails")
    assert new_cases.sentences(result) == ["1 new case fails, and has no result on the base: `d`."]
