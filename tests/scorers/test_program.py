"""The `program` scorer, on real processes."""

import asyncio
import json
import os
import random
import sys
from pathlib import Path

import pytest
from pydantic import ValidationError

from evalbot.errors import Invalid, Unmeasured, Unscorable
from evalbot.process.child import Environment
from evalbot.records import Case
from evalbot.scorers.base import Item
from evalbot.scorers.program import Program, unfenced

pytestmark = pytest.mark.in_process

PYTHON = [sys.executable, "-S"]
OPTIONS = {"type": "program", "file": "main.py", "run": [*PYTHON, "main.py"]}
PARSE = [*PYTHON, "-m", "ast", "main.py"]
HELLO = [{"name": "greets", "stdout": "hello\n"}]


class Tools:
    concurrency = 2

    def __init__(self, folder):
        self.folder = folder

    async def environment(self):
        return Environment(self.folder, {"PATH": os.environ["PATH"], "EVALBOT_RUN": str(self.folder)}, sys.executable)


@pytest.fixture
def score(tmp_path):
    def scored(*outputs, case=None, **options):
        scorer, case = Program.model_validate(OPTIONS | options), Case("c", extra=case or {"runs": HELLO})
        scorer.check(case)
        scores = asyncio.run(scorer.score_all([Item(output, case) for output in outputs], Tools(tmp_path)))
        return scores if len(scores) > 1 else scores[0]

    return scored


@pytest.mark.parametrize(
    ("code", "options", "failed", "words"),
    [
        ("print('hello', end='')", {}, ["stdout"], r'`greets` printed "hello", expected "hello\n"'),
        ("print('hello')", {"patterns": "^def"}, ["pattern"], "`^def` is not in the code"),
        ("print(", {"patterns": "def", "check": PARSE, "build": "false"}, ["pattern", "check"], "SyntaxError"),
        ("print(1)", {"check": PARSE, "build": "false"}, ["build"], "build: exited with code 1"),
        ("1 / 0", {}, ["run"], 'File "main.py", line 1'),
        ("import absent", {}, ["run"], "No module named 'absent'"),
        ("raise SystemExit(127)", {}, ["run"], "code 127"),
        ("import os; os.write(2, b'oh')", {}, ["run", "stdout"], 'stderr "oh", expected ""'),
        ("import time; time.sleep(60)", {"timeout": 0.2}, ["run"], "did not end within 0.2 s"),
        ("while True: print('x' * 10**6)", {}, ["run"], "over the limit of 16 MiB"),
        ("", {"build": "true", "run": "./main"}, ["run"], "found no program at ./main"),
    ],
)
def test_a_failure_names_its_stages_and_no_skipped_one(score, code, options, failed, words):
    result = score(code, **options)
    assert (result.value, result.detail["failed"]) == (0, failed)
    assert words in result.note


def test_arguments_and_input_arrive_as_they_are(score):
    args = ["a b", "$(echo c)", "; exit 1", "*", "", "${EVALBOT_CHECKOUT}"]
    run = {"args": args, "stdin": "in", "stdout": f"{args}\n", "stderr": "in"}
    code = "Here:\n```python\nimport sys\nprint(sys.argv[1:])\nsys.stderr.write(input())\n```\nDone."
    assert score(code, case={"runs": json.dumps([run]), "patterns": "^print"}).value == 1
    assert score(code, case={"runs": [run]}, runs=HELLO).value == 0


def test_a_long_output_is_shown_where_it_differs(score):
    note = score("print('a' * 999 + 'b')", case={"runs": {"stdout": "a" * 999 + "c\n"}}).note
    assert r'ab\n", expected ..."a' in note and len(note) < 200


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
def test_each_output_has_its_own_folder_and_leaves_nothing(score, tmp_path):
    code = (
        "import os, subprocess as s\nassert os.listdir() == ['main.py']\nopen('left', 'x').close()\n"
        "print(s.Popen(['sleep', '60'], start_new_session=True, stdout=s.DEVNULL, stderr=s.DEVNULL).pid, flush=True)\n"
        "os._exit(0)"
    )
    for result in score(code, code, code):
        assert result.detail["failed"] == ["stdout"]
        status = Path("/proc", result.note.split('"')[1].removesuffix(r"\n"), "cmdline")
        assert not status.exists() or status.read_bytes() == b""
    assert list(tmp_path.iterdir()) == []


def test_outputs_run_side_by_side(score, tmp_path):
    code = "import os, time\nos.mkdir({!r})\nwhile not os.path.exists({!r}): time.sleep(0.01)\nprint('hello')"
    one, two = str(tmp_path / "one"), str(tmp_path / "two")
    assert [result.value for result in score(code.format(one, two), code.format(two, one))] == [1, 1]


@pytest.mark.parametrize(
    "options", [{"run": "absent-tool"}, {"check": [*PYTHON, "-m", "absent"]}, {"build": "sh -c 'absent-tool x'"}]
)
def test_a_missing_tool_is_not_a_zero(score, options):
    with pytest.raises(Unmeasured, match="`setup`"):
        score("print('hello')", **options)


def test_an_output_that_is_not_text_is_an_error(score):
    assert isinstance(score({"code": "print('hello')"}), Unscorable)


@pytest.mark.parametrize(
    ("options", "case", "words"),
    [
        ({"file": "../main.py"}, None, "inside the program's folder"),
        ({"build": "make && make test"}, None, "sh -c"),
        ({"build": ""}, None, "at least 1"),
        ({"run": None}, None, "no `run` command"),
        ({}, {"run": HELLO}, "it has no `runs`"),
        ({}, {"runs": []}, "any output would pass"),
        ({}, {"patterns": "("}, "not a regular expression"),
        ({}, {"runs": [{"stdot": ""}]}, "Did you mean `stdout`"),
        ({}, {"runs": [{"stdout": "", "stderr": "x" * 4001}]}, "limit of 4,000 bytes"),
    ],
)
def test_bad_input_is_explained(score, options, case, words):
    with pytest.raises((Invalid, ValidationError), match=words):
        score("", case=case, **options)


def test_a_script_of_the_checkout_is_a_part_of_the_scorer(score, tmp_path):
    (tmp_path / "lint.py").write_text("raise SystemExit('too long')")
    check = [*PYTHON, "${EVALBOT_CHECKOUT}/lint.py"]
    assert score("", check=check).note == "check: exited with code 1: too long"
    assert Program.model_validate(OPTIONS | {"check": check}).sources() == ["lint.py"]


def test_any_code_comes_out_of_its_fence_unchanged():
    rng = random.Random(0)
    for _ in range(300):
        code = "".join(rng.choices(["x = 1\n", "\n", "    y\n", "```\n", "~~~\n", "'```'\n"], k=6))
        assert unfenced(f"Run:\n```sh\ngo\n```\n````python\n{code}````\nDone.") == code
    assert (unfenced("a = '```'"), unfenced("```py\ncut\n")) == ("a = '```'", "cut\n")


def suite(*cases, scorer=(), **keys):
    spec = {"target": {"command": "false"}, "scorers": [OPTIONS | {"check": PARSE} | dict(scorer)]} | keys
    return {"evals/code/suite.yaml": spec, "evals/code/cases.jsonl": list(cases)}


def audited(project, **env):
    out = project.root.parent / "audit"
    outcome = project.evalbot("audit", "--out", out, **env)
    [stored] = json.loads((out / "audit.json").read_text())["suites"]
    return outcome, next(check for check in stored["checks"] if check["name"] == "Fixtures")


def test_a_negative_must_be_caught_by_the_stage_that_it_names(project):
    def case(name, runs, *bad, **more):
        negatives = [{"output": output, "fails": fails} for output, fails in bad]
        return {"id": name, "input": name, "runs": runs, "bad_outputs": negatives} | more

    fib = "fib = lambda n: n if n < 2 else fib(n - 1) + fib(n - 2)\nprint(fib(10))"
    minus = "import sys; print(int(sys.argv[2]) - int(sys.argv[3]))"
    files = suite(
        case("greeting", HELLO, ("print('hello', end='')", "stdout")),
        case("fibonacci", {"stdout": "55\n"}, (fib, "pattern"), patterns=[r"fib\(10\) == 55"]),
        case("calculator", {"args": ["multiply", 6, 7], "stdout": "42\n"}, (minus, "run")),
        case("mistakes", HELLO, ("print('hello')", "stdout"), ("print(", "stdout"), ("1 / 0", "stdout")),
    )
    outcome, check = audited(project.write(files))
    assert [(each["failed"][1:], each["result"]) for each in check["data"]["fixtures"]] == [
        (["stdout"], "pass"),
        (["pattern"], "pass"),
        (["stdout"], "pass"),
        ([], "not rejected"),
        (["check"], "wrong gate"),
        (["run"], "wrong gate"),
    ]
    assert outcome.code == 1


def test_an_unknown_stage_is_bad_input(project):
    case = {"input": "x", "runs": HELLO, "bad_outputs": [{"output": "", "fails": "biuld"}]}
    outcome = project.write(suite(case)).evalbot("validate")
    assert (outcome.code, "Did you mean `build`" in outcome.stderr) == (2, True), outcome.text


@pytest.mark.slow
def test_a_missing_tool_rejects_no_negative_and_setup_can_install_it(project):
    case = {"input": "x", "runs": HELLO, "bad_outputs": ["print(1)"]}
    outcome, _ = audited(project.write(suite(case, scorer={"build": "own-tool"})))
    assert (outcome.code, "setup" in outcome.text) == (3, True), outcome.text
    setup = 'printf "#!/bin/sh\\n" > "$VIRTUAL_ENV/bin/own-tool"; chmod +x "$VIRTUAL_ENV/bin/own-tool"'
    outcome, check = audited(project.write(suite(case, scorer={"build": "own-tool"}, setup=setup)))
    assert check["result"] == "CONFIRMED", outcome.text


def test_the_code_gets_no_secret(project):
    given = {"SHOP_API_KEY": "made-up-key", "DATABASE": "made-up", "JAVA_HOME": "/required", "GOROOT": "/go"}
    code = f"import os; print([name for name in {list(given)} if name in os.environ], os.listdir(os.environ['HOME']))"
    case = {"input": "x", "output": code, "runs": {"stdout": "['GOROOT'] []\n"}}
    files = suite(case, requires=["JAVA_HOME"])
    del files["evals/code/suite.yaml"]["target"]
    outcome = project.write(files).evalbot("run", **given)
    assert outcome.cell("program")["head"] == 1, outcome.text
