"""The filters of a re-run, given to the real tools."""

import json
import os
import subprocess
import sys

import pytest

from evalbot.files.source import Source
from evalbot.importers.read import read_results
from evalbot.running.sides.tool_filters import EVERYTHING, filters
from tests.packaging.test_host_action import loopback_only
from tests.pipeline.test_real_tools import QUIET
from tests.support.project import clean_environment
from tests.support.tools import installed

AWKWARD = ['say "hi" (or not)', "it's [1, 2]*", "two\nlines", "$(touch x) `y` \\", "a::b > c@d", "東京?", "-7"]
NAMES = [*AWKWARD, "unwanted", "spare"]
PYTEST = f"import pytest\nclass TestA:\n    @pytest.mark.parametrize('q', {NAMES!r})\n    def test_q(self, q): pass\n"
VITEST = f"describe('group', () => {{ for (const name of {json.dumps(NAMES)}) test(name, () => {{}}) }})"
PROMPTFOO = {
    "prompts": ["x"],
    "providers": ["echo"],
    "tests": [{"description": name, "assert": [{"type": "equals", "value": "x"}]} for name in NAMES],
}
INSPECT = f"""
from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.scorer import match

def of(samples): return Task(samples, solver=[], scorer=match())
@task
def named(): return of([Sample("q", target="a", id=name) for name in {NAMES!r}])
@task
def numbered(): return of([Sample("q", target="a"), Sample("unwanted", target="a")])
@task
def idle(): return of([Sample("spare", target="a")])
"""
TOOLS = {
    "pytest": (None, "test_a.py", PYTEST, f'{sys.executable} -m pytest --junitxml $OUT/j.xml -k "$EVALBOT_EXPRESSION"'),
    "vitest": (
        "vitest/node_modules/.bin",
        "a.test.js",
        VITEST,
        'vitest run --globals --reporter junit --outputFile $OUT/j.xml -t "$EVALBOT_PATTERN"',
    ),
    "promptfoo": (
        "promptfoo/node_modules/.bin",
        "promptfooconfig.json",
        json.dumps(PROMPTFOO),
        'promptfoo eval --no-write -o $OUT/r.json --filter-pattern "$EVALBOT_PATTERN"',
    ),
    "inspect": (
        "inspect/bin",
        "tasks.py",
        INSPECT,
        'inspect eval tasks.py --model none/none --log-dir $OUT --sample-id "$EVALBOT_SAMPLES"',
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("tool", TOOLS)
def test_a_tool_runs_only_the_wanted_cases_whatever_their_names(tmp_path, tool):
    folder, file, text, command = TOOLS[tool]
    (tmp_path / file).write_text(text)
    env = {**clean_environment(), **QUIET, "HOME": str(tmp_path)}
    if folder:
        env["PATH"] = os.pathsep.join([str(installed(folder)), str(installed("conda/bin")), env["PATH"]])

    def run(out, variables):
        (tmp_path / out).mkdir()
        with loopback_only():
            subprocess.run(["sh", "-c", command], cwd=tmp_path, env={**env, **variables, "OUT": out}, check=False)
        return read_results(Source(tmp_path / out, out))

    whole = run("whole", EVERYTHING)
    assert len(whole.rows) >= len(NAMES)
    wanted = [c.id for c in whole.cases if not any(word in f"{c.id} {c.input}" for word in ("unwanted", "spare"))]
    part = run("part", filters(wanted, whole.selectors))
    assert sorted(row.case for row in part.rows) == sorted(wanted) and not part.incomplete


def test_pytest_can_read_the_expression_for_very_many_cases():
    from _pytest.mark.expression import Expression

    expression = Expression.compile(filters([f"a::t[{n}]" for n in range(2000)], {})["EVALBOT_EXPRESSION"])
    assert [expression.evaluate(name.__contains__) for name in ("a t[1999]", "a t[2000]")] == [True, False]


def test_a_filter_that_is_too_long_to_pass_on_selects_everything():
    wanted = [f"case number {n}" for n in range(20_000)]
    assert filters(wanted, dict(zip(wanted, wanted, strict=True))) == EVERYTHING
