import signal
import subprocess

import pytest

from tests.support.project import EVALBOT, Project, clean_environment
from tests.support.suites import CASES, SUITE, alive, app, cases, eventually, qa, suite


def test_a_change_to_the_app_alone_fails_and_stays_failed_after_a_typo_fix(project):
    base = project.commit(qa())
    project.branch({"app.py": app(2)})
    head = project.commit({"README": "typo"})
    outcome = project.evalbot("compare")
    assert (outcome.code, outcome.result["verdict"], outcome.findings[0]["cases"]) == (1, "fail", ["c2"])
    assert base[:7] in outcome.comment and head[:7] in outcome.comment


@pytest.mark.slow
def test_the_base_is_the_merge_base_and_the_head_the_working_tree(project):
    base = project.commit(qa(app(0)))
    project.git("branch", "change")
    project.commit({"app.py": app()})
    project.git("checkout", "-q", "change")
    assert project.evalbot("compare").cell("equals")["status"] == "same"
    outcome = project.write({"app.py": app(0, 1)}).evalbot("compare", "--base", "main")
    assert (outcome.code, outcome.suite["base"]["commit"], outcome.suite["head"]["dirty"]) == (1, base, True)


def test_the_repository_is_left_as_it_was(project):
    project.commit(qa())
    project.write({"app.py": app(1), "staged": "x"}).git("add", "staged")

    def snapshot():
        files = [path for path in project.root.rglob("*") if path.is_file() and ".evalbot" not in path.parts]
        return {path: path.read_bytes() for path in files}

    before = snapshot()
    assert project.evalbot("compare").code == 1
    assert snapshot() == before


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_interrupt_leaves_nothing_behind(project, tmp_path, number):
    pids, scratch = tmp_path / "pids", tmp_path / "scratch"
    scratch.mkdir()
    code = f"import os, time\ndef answer(text):\n    print(os.getpid(), file=open('{pids}', 'a'))\n    time.sleep(300)"
    project.commit(qa(code, f"stop: touch {tmp_path}/stopped-$EVALBOT_SIDE", count=1))
    env = clean_environment(TMPDIR=str(scratch))
    process = subprocess.Popen([*EVALBOT, "compare"], cwd=project.root, env=env, stderr=subprocess.PIPE, text=True)
    assert eventually(lambda: pids.exists() and len(pids.read_text().split()) == 2)
    process.send_signal(number)
    assert "Traceback" not in process.communicate()[1]
    assert eventually(lambda: not any(map(alive, pids.read_text().split())) and not any(scratch.iterdir()))
    if number != signal.SIGKILL:
        assert process.returncode == 130
        assert len(list(tmp_path.glob("stopped-*"))) == 2


def test_errors_on_the_hard_cases_do_not_pass(project):
    project.commit(qa(app(2, 3)))
    project.branch({"app.py": app(crash=[2, 3])})
    outcome = project.evalbot("compare")
    assert (outcome.code, outcome.cell("equals")["head"]) == (3, 0.5)
    assert "no luck with q2" in outcome.comment and "2 errored" in outcome.comment


def test_an_empty_suite_says_where_it_looked(project):
    project.commit(qa(count=0))
    outcome = project.evalbot("compare")
    assert outcome.code == 3
    assert CASES in outcome.findings[0]["message"]
    assert project.evalbot("validate").code == 2


def test_a_first_run_applies_only_absolute_rules(project):
    project.commit({"app.py": app()})
    project.branch(qa(app(0), "gate: [{min: 0.7}]"))
    outcome = project.evalbot("compare")
    assert (outcome.code, outcome.cell("equals")["status"], outcome.suite["base"]) == (0, "new", None)
    assert "Comparisons begin once it is merged" in outcome.comment
    assert project.evalbot("compare", "--set", "gate.0.min=0.8").code == 1


BROKEN = [{"app.py": "1 / 0"}, {"app.py": app(crash=range(4))}, {SUITE: "target: ["}, {SUITE: suite("start: 'false'")}]


@pytest.mark.slow
@pytest.mark.parametrize("broken", BROKEN)
def test_a_broken_base_without_a_baseline_is_no_comparison(project, broken):
    project.commit(qa() | broken)
    project.branch(qa(app(0), "gate: [{min: 0.9}]"))
    outcome = project.evalbot("compare")
    assert (outcome.code, [finding["kind"] for finding in outcome.findings][-1]) == (3, "bound")
    assert "No comparison was made" in outcome.comment and "no regression" not in outcome.comment.lower()


@pytest.mark.slow
@pytest.mark.parametrize(("wrong", "code"), [((), 0), ((1,), 1)])
def test_a_broken_base_is_stood_in_for_by_its_baseline(project, wrong, code):
    project.write(qa()).evalbot("baseline")
    project.commit({"app.py": "1 / 0"})
    project.branch({"app.py": app(*wrong)})
    outcome = project.evalbot("compare")
    assert outcome.code == code
    assert "compares with its `baseline.json`" in outcome.comment


@pytest.mark.slow
def test_a_missing_requirement_is_not_measured_and_its_value_is_never_shown(project):
    code = "import os\ndef answer(text): return os.environ['SHOP_LOGIN'] + os.environ.get('GITHUB_TOKEN', '')"
    project.commit(qa(more="requires: [SHOP_LOGIN]"))
    project.branch({"app.py": code})
    assert project.evalbot("compare", SHOP_LOGIN="").code == 3
    outcome = project.evalbot("compare", SHOP_LOGIN="hunter2-hunter2", GITHUB_TOKEN="short")
    assert outcome.suite["head"]["rows"][0]["output"] == "***"
    assert "hunter2" not in outcome.text + outcome.comment + str(outcome.result)


def test_a_comment_only_suite_fails_with_exit_code_0(project):
    project.commit(qa(more="blocking: false"))
    outcome = project.write({"app.py": app(0)}).evalbot("compare")
    assert (outcome.code, outcome.result["verdict"]) == (0, "fail")


@pytest.mark.slow
def test_latency_is_gated_only_by_name(project):
    project.commit(qa())
    project.branch({"app.py": "import time\ndef answer(text): return time.sleep(0.2) or text"})
    assert project.evalbot("compare").code == 0
    assert project.evalbot("compare", "--set", "gate=[{metric: latency, max: 0.1}]").code == 1


def test_a_repeated_id_stops_every_suite_before_any_call(project, tmp_path):
    files = qa(target=f"{{command: touch {tmp_path}/called}}")
    project.commit(files | {"evals/z/suite.yaml": suite(), "evals/z/cases.jsonl": cases(1) * 2})
    outcome = project.evalbot("compare")
    assert (outcome.code, outcome.result["verdict"], (tmp_path / "called").exists()) == (2, "error", False)


def test_the_base_has_its_submodules_and_is_a_repository(project, tmp_path):
    library = Project(tmp_path / "library")
    library.commit({"reply.sh": "git rev-parse HEAD >&2 && cat"})
    project.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", str(library.root), "lib")
    project.commit(qa(target="{command: sh lib/reply.sh}"))
    outcome = project.write({"lib/reply.sh": "echo wrong"}).evalbot("compare")
    assert outcome.cell("equals")["delta"] == -1


@pytest.mark.parametrize("args", [["--base", "nowhere"], ["--base", "--all"], ["qq"], ["--set", "x"], ["--nope"]])
def test_a_bad_call_exits_2(project, args):
    project.commit(qa())
    assert project.evalbot("compare", *args).code == 2


BY_MODEL = "def answer(text, model): return text if model == 'good' else 'wrong'"


@pytest.mark.slow
@pytest.mark.parametrize(("models", "code"), [("[bad]", 1), ("[bad, worse]", 3), ("[good, bad]", 0)])
def test_swapping_variants_never_passes_uncompared(project, models, code):
    project.commit(qa(BY_MODEL, "variants: {model: [good]}"))
    project.branch({SUITE: suite(f"variants: {{model: {models}}}")})
    assert project.evalbot("compare").code == code


def test_cases_with_a_score_on_one_side_only_are_counted_in_the_verdict(project):
    grade = "def grade(output, case): return output == case['expected'] or None"
    project.commit(
        qa(app(crash=[0]), count=6, scorers="[{type: python, function: grade.py:grade}]") | {"grade.py": grade}
    )
    project.branch({"app.py": app(1)})
    comment = project.evalbot("compare").comment
    assert "passed, with 2 uncompared cases" in comment and "no luck with q0" in comment


def test_a_commit_against_itself_says_so(project):
    project.commit(qa())
    assert "the same commit" in project.evalbot("compare").comment


def test_a_base_whose_conversations_crash_is_said_not_to_run(project):
    chats = [{"id": "a", "input": ["hi", "there"], "expected": "there"}]
    spec = "target: {python: app.py:chat}\nconversation: true\nscorers: [equals]"
    project.commit({"app.py": "chat = lambda said: 1 / 0", "evals/qa/suite.yaml": spec, "evals/qa/cases.jsonl": chats})
    project.branch({"app.py": "chat = lambda said: said[-1]['content']"})
    outcome = project.evalbot("compare")
    assert outcome.code == 3 and "the base's code could not be run" in outcome.findings[0]["message"]
