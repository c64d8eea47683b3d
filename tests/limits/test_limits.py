"""Input past a limit, given to the real command in a process that is killed if it takes much memory or CPU time."""

import json
import resource
import struct
import subprocess
import sys
from functools import partial

import pytest

from evalbot.files import limits
from tests.limits.mutation import encoded
from tests.limits.samples import workbook
from tests.support.project import EVALBOT, clean_environment
from tests.support.suites import CASES, SUITE, qa, suite

pytestmark = pytest.mark.slow

MEMORY_BYTES = 2**30
CPU_SECONDS = 30
TOO_DEEP = "nested over the limit of 100 levels"


def capped(project, *command):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
        resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))

    done = subprocess.run(
        command, cwd=project.root, env=clean_environment(), preexec_fn=cap, capture_output=True, text=True, timeout=300
    )
    assert "Traceback" not in done.stderr, done.stderr
    return done.returncode, done.stdout + done.stderr


@pytest.fixture
def evalbot(project):
    return partial(capped, project, *EVALBOT)


def nested(levels):
    return "[" * levels + "]" * levels


def claiming(archive, size):
    """An archive whose last member says that it unpacks to `size` bytes."""
    at = archive.rindex(b"PK\x01\x02") + 24
    return archive[:at] + struct.pack("<I", size) + archive[at + 4 :]


def aliases(count, each):
    return "- input:\n    a0: &a0 [x]\n" + "".join(
        f"    a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * each)}]\n" for n in range(count)
    )


@pytest.mark.parametrize(("name", "command"), [(CASES, ["validate"]), ("out.json", ["diff", "out.json", "out.json"])])
def test_file_size(project, evalbot, name, command):
    project.write(qa())
    with (project.root / name).open("wb") as file:
        file.truncate(4 * MEMORY_BYTES)
    code, text = evalbot(*command)
    assert code == 2 and f"{name}: is over the limit of 256 MiB" in text


def test_a_file_without_end(project, evalbot):
    project.write(qa()).write({CASES: None})
    (project.root / CASES).symlink_to("/dev/zero")
    code, text = evalbot("validate")
    assert code == 2 and "over the limit of 256 MiB" in text


def test_cases(project, evalbot):
    project.write(qa() | {CASES: b'{"input": 0}\n' * 1_000_001})
    code, text = evalbot("validate")
    assert code == 2 and "cases.jsonl:1000001: there are over 1,000,000 cases" in text


def test_cases_over_several_files(project):
    """With the limit lowered, since these are counted as each is checked."""
    lines = [{"input": n, "expected": n} for n in range(1001)]
    project.write(qa()).write(
        {CASES: None, "evals/qa/cases/a.jsonl": lines[:500], "evals/qa/cases/b.jsonl": lines[500:]}
    )
    program = "from evalbot.files import limits; limits.CASES = 1000; from evalbot.cli import main; main()"
    code, text = capped(project, sys.executable, "-c", program, "validate")
    assert code == 2 and "b.jsonl:501: there are over 1,000 cases" in text


CASE_FILES = {
    "deep.yaml": (f"- input: {nested(100_000)}", TOO_DEEP),
    "deep.json": (f'[{{"input": {nested(100_000)}}}]', TOO_DEEP),
    "deep.jsonl": (f'{{"input": {nested(150)}}}', TOO_DEEP),
    "deep.csv": (f"input,expected\n{nested(150)},x", TOO_DEEP),
    "chain.yaml": (aliases(1200, each=1), TOO_DEEP),
    "laughs.yaml": (aliases(30, each=9), "aliases repeat over 1,000,000 values"),
    "bomb.xlsx": (claiming(encoded(".xlsx", workbook(["input"])), 2**31), "unpacks to over the limit of 256 MiB"),
}


@pytest.mark.parametrize("name", CASE_FILES)
def test_case_files(project, evalbot, name):
    content, refusal = CASE_FILES[name]
    project.write({SUITE: suite(f"cases: {name}", target="{command: cat}"), f"evals/qa/{name}": content})
    code, text = evalbot("validate")
    assert code == 2 and name in text and refusal in text


RESULT_FILES = {
    "bomb.eval": (claiming(encoded(".eval", {"header.json": {}}), 2**31), "unpacks to over the limit"),
    "deep.json": (f'[{{"id": "a", "right": 1, "output": {nested(150)}}}]', TOO_DEEP),
    "deeper.json": (nested(100_000), TOO_DEEP),
}


@pytest.mark.parametrize("name", RESULT_FILES)
def test_result_files(project, evalbot, name):
    content, refusal = RESULT_FILES[name]
    project.write({name: content})
    code, text = evalbot("diff", name, name)
    assert code == 2 and name in text and refusal in text


def test_variants(project, evalbot):
    project.write(qa(more="variants:\n" + "".join(f"  s{n}: [1, 2]\n" for n in range(60))))
    code, text = evalbot("validate")
    assert code == 2 and "over 256 variants" in text


@pytest.mark.parametrize("target", ["{command: 'cat /dev/zero'}", "{python: app.py:answer}"])
def test_output_size(project, evalbot, target):
    project.write(qa(f"def answer(text): return 'x' * {limits.OUTPUT_BYTES + 1}", count=1, target=target))
    code, text = evalbot("run")
    assert code != 0 and "The output is over the limit of 16 MiB" in text


def test_output_nesting(project, evalbot):
    """An output at the limit is scored, and can be read again from the result."""
    levels = [limits.NESTING, limits.NESTING + 1, 500]
    project.write(qa("from json import loads as answer"))
    project.write({CASES: [{"id": f"c{n}", "input": nested(n), "expected": "x"} for n in levels]})
    evalbot("run", "--out", "out")
    [measured] = json.loads((project.root / "out/result.json").read_text())["suites"]
    assert [row["error"] for row in measured["head"]["rows"]] == [None, *[f"The output is {TOO_DEEP}"] * 2]
    assert "nested" not in evalbot("diff", "out/result.json", "out/result.json")[1].replace("The output is nested", "")


@pytest.mark.parametrize("scorer", ["regex, value: '(a+)+$'", "json_schema, value: {items: {pattern: '(a+)+$'}}"])
def test_pattern_time(project, evalbot, scorer):
    project.write(qa("def answer(text): return ['a' * 60 + '!']", count=1, scorers=f"[{{type: {scorer}}}]"))
    code, text = evalbot("run")
    assert code != 0 and "took over 2 seconds" in text


@pytest.mark.parametrize(
    ("template", "refusal"),
    [
        ("{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}", "limit of 2 seconds"),
        ("{% for a in range(99999) %}{{ input * 99999 }}{% endfor %}", "limit of 16,000,000 characters"),
    ],
    ids=["time", "size"],
)
def test_templates(project, evalbot, template, refusal):
    project.write(qa(count=1, target="{prompt: prompt.md, function: app.py:answer}"))
    project.write({"prompt.md": template + "{{ input }}"})
    code, text = evalbot("run")
    assert code != 0 and refusal in text


def test_a_forks_result(project):
    project.write({"result.zip": encoded(".zip", {"result.json": bytes(65 * 2**20)})})
    program = """if True:
        from evalbot.errors import Unmeasured
        from evalbot.github.artifact import read
        try:
            read(open("result.zip", "rb").read(), "", {})
        except Unmeasured as error:
            print(error)
    """
    assert "over 64 MiB unzipped" in capped(project, sys.executable, "-c", program)[1]
