"""Many edits in one pull request, on the oldest and the newest Python that a target may use."""

import os
import subprocess
import sys
import textwrap

import pytest

from tests.coverage.edits import EDITS
from tests.support import tools
from tests.support.agents import CLIENT
from tests.support.fake_model import KEY, fake_model
from tests.support.project import clean_environment
from tests.support.suites import CASES, SUITE, cases, suite

HELPERS = r"""
    import re
    def beside(name):
        return open("edits/" + name, encoding="utf-8").read()
    def render(name, vip):
        branch = r"(?s)\{% if .*?%\}(.*?)(?:\{% else %\}(.*?))?\{% endif %\}"
        return re.sub(branch, lambda found: found[1 if vip else 2] or "", beside(name))
"""
APP = """
    from importlib import import_module
    MODULES = [import_module("edits." + name) for name in {names}]
    def answer(text):
        return {{"text": text, "more": [repr(module.run(text)) for module in MODULES]}}
"""


def on_path(version, tmp_path):
    """A PATH that leads to this Python, or with none to the tests' own."""
    if version is None:
        return clean_environment()["PATH"]
    python = tools.installed(f"python-{version}") / "bin" / "python"
    subprocess.run([python, "-m", "venv", "--without-pip", tmp_path / "venv"], check=True)
    return f"{tmp_path / 'venv' / 'bin'}{os.pathsep}{os.environ['PATH']}"


def compared(project, edits, path, *flags):
    fixed = {
        "client.py": textwrap.dedent(CLIENT) + textwrap.dedent(HELPERS),
        "app.py": APP.format(names=[edit.name for edit in edits]),
        SUITE: suite("proxy: true", scorers="[{type: equals, field: text}]"),
        CASES: cases(2),
    }
    project.commit(fixed | {name: text for edit in edits for name, text in edit.as_of("base").items()})
    project.branch({name: text for edit in edits for name, text in edit.as_of("head").items()})
    with fake_model(lambda call: "Fine") as model:
        return project.evalbot("compare", *flags, OPENAI_BASE_URL=f"{model.url}/v1", OPENAI_API_KEY=KEY, PATH=path)


@pytest.mark.parametrize("version", [None, *(pytest.param(each, marks=pytest.mark.slow) for each in ("3.8", "3.14"))])
def test_each_edit_gets_its_status(project, tmp_path, version):
    python = tuple(map(int, version.split("."))) if version else sys.version_info
    edits = [edit for edit in EDITS if edit.needs <= python]
    outcome = compared(project, edits, on_path(version, tmp_path))
    assert outcome.code == 0, outcome.text
    found = {
        edit.name: {hunk["status"] for hunk in outcome.suite["coverage"] if hunk["file"] in edit.as_of("head")}
        for edit in edits
    }
    assert found == {edit.name: {edit.status} - {None} for edit in edits}
