"""What keeps a run's start short. The times themselves are in `benchmarks/speed`."""

import re
import subprocess
import sys
from unittest.mock import patch

import pytest

from evalbot import templating
from evalbot.process.tasks import wait_for
from tests.support.fake_model import fake_model
from tests.support.judging import ruling
from tests.support.project import clean_environment
from tests.support.suites import CASES, SUITE, suite

SDK = {"anthropic", "tenacity"}
UNNEEDED = {
    *SDK,
    *("github", "httpx2", "jsonschema", "openpyxl", "rich", "psutil", "aiohttp"),
    *("charset_normalizer", "genai_prices"),
    *(
        "evalbot.tasks",
        "evalbot.importers",
        "evalbot.process.layout.tree",
        "evalbot.pipeline.changed",
        "evalbot.pipeline.harm",
        "evalbot.pipeline.shards",
        "evalbot.report.difference.compare",
        "evalbot.scorers.rubric",
        "evalbot.targets.http",
    ),
}
FILES = {"app.py": "def answer(text): return text", SUITE: suite(), CASES: [{"input": "a", "expected": "a"}]}


def imports_of_run(project, **variables):
    command = [sys.executable, "-v", "-m", "evalbot", "run", "--out", "out"]
    env = clean_environment(**variables)
    done = subprocess.run(command, cwd=project.root, env=env, capture_output=True, text=True, check=True)
    return set(re.findall(r"^import '([\w.]+)' #", done.stderr, re.MULTILINE))


def test_a_plain_run_imports_only_what_it_uses(project):
    imported = imports_of_run(project.write(FILES))
    assert {"evalbot.gate.verdict", "evalbot.scorers.text"} <= imported  # the scorer comes by `import_module`
    assert not imported & UNNEEDED


@pytest.mark.parametrize(
    ("proxy", "unneeded"),
    [("false", {*SDK, "httpx2", "genai_prices", "aiohttp", "cryptography"}), ("true", SDK)],
    ids=["plain", "proxy"],
)
def test_a_run_that_the_cache_answers_imports_no_sdk(project, proxy, unneeded):
    project.write(FILES | {SUITE: suite(f"proxy: {proxy}", scorers="[rubric: Kind]")})
    with fake_model(lambda call: ruling(call, 5)) as judge:
        assert project.evalbot("run", **judge.env).suite["spent"]["calls"] == 1
        imported = imports_of_run(project, **judge.env)
    assert "evalbot.scorers.rubric" in imported
    assert not imported & unneeded


@pytest.fixture
def render(tmp_path, monkeypatch):
    """Writes a template, and gives what a new run would make of it and whether it had to be compiled."""
    monkeypatch.setattr(templating, "shipped", lambda _: tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", False)

    def render(source):
        (tmp_path / "t.j2").write_text(source)
        env = templating.environment({})
        with patch.object(env, "compile", wraps=env.compile) as compiling:
            return env.get_template("t.j2").render(), compiling.called

    return render


def test_a_template_is_compiled_again_only_if_it_is_edited_or_its_copy_is_damaged(render, tmp_path):
    assert [render("{{ 1 }}"), render("{{ 1 }}"), render("{{ 2 }}")] == [("1", True), ("1", False), ("2", True)]
    [kept] = (tmp_path / "__pycache__").iterdir()
    kept.write_bytes(kept.read_bytes()[:20])
    assert render("{{ 2 }}") == ("2", True)


def test_a_template_renders_where_nothing_can_be_kept(render, tmp_path):
    (tmp_path / "__pycache__").touch()
    assert render("{{ 1 }}") == ("1", True)


def test_a_result_is_not_spelled_out_when_its_loop_ends():
    spelled = []

    class Large:
        def __repr__(self):
            spelled.append(self)
            return ""

    async def work():
        return Large()

    assert isinstance(wait_for(work()), Large) and not spelled
