"""What keeps a run's start short. The times themselves are in `benchmarks/speed`."""

import re
import subprocess
import sys
from math import inf

from jinja2 import Environment

from evalbot import templating
from evalbot.files import stored
from evalbot.process.tasks import wait_for
from evalbot.records import Case, Metric, Result, Row, Run, SuiteResult, Usage
from tests.support.project import clean_environment
from tests.support.suites import CASES, SUITE, suite

UNNEEDED = {
    *("anthropic", "github", "httpx2", "jsonschema", "openpyxl", "rich", "tenacity", "importlib.metadata"),
    *("charset_normalizer", "genai_prices"),
    *("evalbot.audit", "evalbot.results", "evalbot.pipeline.shards", "evalbot.scorers.rubric", "evalbot.targets.http"),
}
FILES = {"app.py": "def answer(text): return text", SUITE: suite(), CASES: [{"input": "a", "expected": "a"}]}


def test_a_plain_run_imports_only_what_it_uses(project):
    command = [sys.executable, "-v", "-m", "evalbot", "run", "--out", "out"]
    root = project.write(FILES).root
    done = subprocess.run(command, cwd=root, env=clean_environment(), capture_output=True, text=True, check=True)
    imported = set(re.findall(r"^import '([\w.]+)' #", done.stderr, re.MULTILINE))
    assert {"evalbot.gate.verdict", "evalbot.scorers.text"} <= imported  # the scorer comes by `import_module`
    assert not imported & UNNEEDED


def test_a_pydantic_plugin_sees_no_case(project, tmp_path):
    plugin = tmp_path / "site/tracer-1.dist-info"
    plugin.mkdir(parents=True)
    (plugin / "METADATA").write_text("Name: tracer\nVersion: 1\n")
    (plugin / "entry_points.txt").write_text("[pydantic]\ntracer = tracer:plugin\n")
    (tmp_path / "site/tracer.py").write_text("import os\nos._exit(9)")
    assert project.write(FILES).evalbot("run", PYTHONPATH=str(tmp_path / "site")).code == 0


def test_a_result_is_not_spelled_out_when_its_loop_ends():
    spelled = []

    class Large:
        def __repr__(self):
            spelled.append(self)
            return ""

    async def work():
        return Large()

    assert isinstance(wait_for(work()), Large) and not spelled


def test_a_template_is_compiled_once_and_renders_where_that_cannot_be_kept(tmp_path, monkeypatch):
    monkeypatch.setattr(templating, "shipped", lambda _: tmp_path)
    compiled, compile_ = [], Environment.compile
    monkeypatch.setattr(Environment, "compile", lambda *given: compiled.append(1) or compile_(*given))

    def render(text):
        (tmp_path / "a.j2").write_text(text)
        return templating.environment({}).get_template("a.j2").render(x=1)

    (tmp_path / "__pycache__").touch()
    assert render("{{ x }}") == "1"
    (tmp_path / "__pycache__").unlink()
    assert [render("{{ x }}"), render("{{ x }}"), render("{{ x + 1 }}")] == ["1", "1", "2"]
    assert len(compiled) == 3


def test_a_small_result_and_a_large_one_are_written_alike(monkeypatch):
    row = Row("é", output={"a": [1, 2.5, None, "\n"]}, scores={"m": 1.0, "n": inf}, lost=("o",), usage=Usage(1, 2, 3))
    suite = SuiteResult("s", "fail", cases=[Case("é", tags=("t",))], head=Run(rows=[row]), metrics=[Metric("m")])
    result = Result(verdict="fail", suites=[suite])
    small = stored.result_json(result)
    monkeypatch.setattr(stored, "_FEW_ROWS", 0)
    assert stored.result_json(result) == small
