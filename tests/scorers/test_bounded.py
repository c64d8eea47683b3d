"""The time limits hold outside the main thread, where the Python API runs for a notebook."""

import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from evalbot.errors import Invalid, Unscorable
from evalbot.files import limits
from evalbot.files.yaml import scalar
from evalbot.process.bounded import bounded
from evalbot.targets.sandbox import Sandbox
from tests.scorers.support import score, scored


@pytest.fixture
def in_thread():
    with ThreadPoolExecutor(1) as thread:
        yield lambda *call, **options: thread.submit(*call, **options).result()


def test_a_pattern_is_stopped_and_the_next_is_checked(in_thread, monkeypatch):
    schema = {"type": "string", "pattern": "(a+)+$"}
    assert in_thread(score, "json_schema", scalar("1.50"), value=schema) == 0
    monkeypatch.setattr(limits, "PATTERN_SECONDS", 0.1)
    for kind, value in (("regex", schema["pattern"]), ("json_schema", schema)):
        with pytest.raises(Unscorable, match="took over"):
            in_thread(score, kind, "a" * 60 + "!", value=value)
        assert in_thread(score, kind, "aa", value=value) == 1
    assert in_thread(scored, "regex", "a7", value=r"\d", negate=True).note == "contains `7`"


def test_the_helper_ends_with_its_thread():
    with ThreadPoolExecutor(1) as thread:
        helper = thread.submit(bounded, os.getpid).result()
    with pytest.raises(ProcessLookupError):
        os.kill(helper, 0)


def test_a_template_is_stopped_and_the_next_is_rendered(in_thread, monkeypatch, tmp_path):
    loops = "{% for _ in range(input) %}{% for _ in range(input) %}{% endfor %}{% endfor %}done"
    render = in_thread(Sandbox(tmp_path).text, loops, "body")
    monkeypatch.setattr(limits, "TEMPLATE_SECONDS", 0.1)
    with pytest.raises(Invalid, match="took over"):
        in_thread(render, {"input": 99999})
    assert in_thread(render, {"input": 2}) == "done"
